"""Grad-CAM (Selvaraju et al. 2017): the image regions that support the predicted class."""

import numpy as np
import torch
from matplotlib import colormaps
from torch.nn import functional as F

from cnnlab.evaluate.feature_maps import list_feature_maps, record_layer_outputs
from cnnlab.models.model import Model


def compute_grad_cam(model: Model, image: np.ndarray) -> np.ndarray | None:
    """A heatmap in [0, 1] from the last feature maps that affect the logits, or None if none do.

    With class-token pooling, those are the patch tokens in the last attention layer.
    """
    batch = model.prepare_batch(image[None]).requires_grad_()
    logits, outputs = record_layer_outputs(model.network.eval(), batch)
    # Subtracting the mean makes the heatmap invariant to a shift of all logits, as softmax is.
    score = logits.max() - logits.mean()
    for activations, to_channels_first in reversed(list_feature_maps(model.network, outputs)):
        [gradient] = torch.autograd.grad(
            score, activations, retain_graph=True, materialize_grads=True
        )
        if (gradient := to_channels_first(gradient)).any():
            # Attention weights each token differently, which the mean gradient would discard.
            # Under mean pooling the two are equal.
            is_tokens = activations.ndim == 3
            weights = gradient if is_tokens else gradient.mean((2, 3), keepdim=True)
            heatmap = (weights * to_channels_first(activations)).sum(1, keepdim=True).relu()
            heatmap = F.interpolate(heatmap.detach().cpu(), image.shape[:2], mode="bilinear")[0, 0]
            return (heatmap / heatmap.max().clamp(min=1e-30)).numpy()
    return None


def overlay_heatmap(image: np.ndarray, heatmap: np.ndarray) -> np.ndarray:
    grayscale = image.mean(2, keepdims=True)
    return (0.5 * grayscale + 0.5 * 255 * colormaps["inferno"](heatmap)[..., :3]).astype(np.uint8)
