"""Histograms of each block's weights and activations, recorded after every epoch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import ArrayView

BIN_COUNT = 40
MAX_WEIGHT_COUNT = 2**22  # a larger block is subsampled with a fixed stride


def compute_histogram(tensor: Tensor) -> dict[str, Any]:
    values = tensor.flatten().cpu().double().numpy()
    counts, edges = np.histogram(values, BIN_COUNT)
    return {"low": edges[0], "high": edges[-1], "sd": values.std(), "counts": counts.tolist()}


@torch.no_grad()
def compute_block_histograms(model: Model, images: ArrayView) -> dict[str, Any]:
    """The activations are those of a strided sample of `images`."""
    model.network.eval()
    weight_histograms, activation_histograms = {}, {}
    image_stride = max(1, len(images) // (4 * model.inference_batch_size))
    activations = model.prepare_batch(images[::image_stride])
    for name, block in model.network.named_children():
        activations = block(activations)
        activation_histograms[name] = compute_histogram(activations)
        if layer_weights := [p.flatten() for p in block.parameters() if p.ndim > 1]:
            weights = torch.cat(layer_weights)
            weight_stride = 1 + len(weights) // MAX_WEIGHT_COUNT
            weight_histograms[name] = compute_histogram(weights[::weight_stride])
    return {"weights": weight_histograms, "features": activation_histograms}
