"""A network with its class names and preprocessing, stored in one safetensors file."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional as F

from cnnlab.core.config import Train
from cnnlab.models.build import build_network
from cnnlab.models.device import copy_to_device
from cnnlab.models.heads import DIHEDRAL_COUNT, apply_dihedral_transform
from cnnlab.models.model_file import ModelFile, read_model_file, write_model_file
from cnnlab.preprocess.dataset import ArrayView, Inputs

PIXELS_PER_CHUNK = 2**20  # that inference reads and normalizes together


@dataclass(frozen=True)
class Model:
    network: nn.Sequential
    inputs: Inputs
    train_config: Train

    @classmethod
    def create(cls, inputs: Inputs, train_config: Train, device: torch.device) -> Self:
        """A newly initialized model. A backbone has its pretrained weights, if configured."""
        if train_config.model_spec.has_backbone:  # it normalizes pixels in [0, 1] itself
            scaling = {"offset": [0.0] * inputs.channels, "divisor": [255.0] * inputs.channels}
            inputs = inputs.model_copy(update=scaling)
        network = build_network(inputs, train_config, train_config.pretrained)
        return cls(network.to(device), inputs, train_config)

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> Self:
        inputs, train_config, weights, _ = model_file = read_model_file(path)
        network = build_network(inputs, train_config, model_file=model_file)
        network.load_state_dict(weights)
        return cls(network.to(device).eval(), inputs, train_config)

    def save(self, path: Path) -> None:
        has_backbone, weights = self.train_config.model_spec.has_backbone, self.network.state_dict()
        first_block: Any = self.network[0]
        hub_config = first_block[0].hub_config if has_backbone else None
        write_model_file(path, ModelFile(self.inputs, self.train_config, weights, hub_config))

    def get_head(self) -> HeadModel:
        return HeadModel(self.network[1:], self.inputs, self.train_config)

    @property
    def output_layer(self) -> Any:
        return self.network.get_submodule("output")[-1]  # type: ignore[index]

    @cached_property
    def trunk(self) -> nn.Sequential:
        """The network without `output_layer`."""
        *blocks, output_block = self.network
        return nn.Sequential(*blocks, *list(output_block.children())[:-1])

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def inference_batch_size(self) -> int:
        """On a CPU, small enough that the first layer's feature maps stay in the cache."""
        return max(8, (64 if self.device.type == "cpu" else 1024) * 32**2 // self.inputs.size**2)

    def prepare_batch(self, images: np.ndarray | Tensor) -> Tensor:
        """From resized uint8 images with shape (N, H, W, C) to the network's input."""
        batch = self.normalize_pixels(copy_to_device(images, self.device)).permute(0, 3, 1, 2)
        if self.inputs.channels > 1:  # convolutions are faster in the channels-last memory format
            return batch
        # With one channel, `contiguous` would keep the channels-last strides.
        return batch.flatten().view(batch.shape)

    def normalize_pixels(self, images: Tensor) -> Tensor:
        pixels = images.float()
        pixels -= copy_to_device(np.array(self.inputs.offset, np.float32), pixels.device)
        pixels /= copy_to_device(np.array(self.inputs.divisor, np.float32), pixels.device)
        return pixels

    @torch.no_grad()
    def compute_outputs(
        self, images: np.ndarray | ArrayView, forward: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Run `forward` in evaluation mode: the network, a part of it, or its compiled form."""
        self.network.eval()
        batch_size, outputs = self.inference_batch_size, torch.empty(0, 1)
        chunk_size = batch_size * max(1, PIXELS_PER_CHUNK // (batch_size * self.inputs.size**2))
        for start in range(0, len(images), chunk_size):
            batches = self.prepare_batch(images[start : start + chunk_size]).split(batch_size)
            chunk_outputs = torch.cat([forward(batch) for batch in batches])
            if not start:  # small tensors kept between the large buffers would fragment the heap
                outputs = chunk_outputs.new_empty(len(images), chunk_outputs.shape[1])
            outputs[start : start + chunk_size] = chunk_outputs
        return outputs.cpu()

    def compute_logits(self, images: np.ndarray | ArrayView) -> Tensor:
        return self.compute_outputs(images, self.network)

    def compute_embeddings(self, images: np.ndarray | ArrayView) -> Tensor:
        """A classifier's embedding is its L2-normalized features.

        With train.turns, the embeddings of all dihedral transforms are concatenated.
        """

        def embed_batch(batch: Tensor) -> Tensor:
            if self.train_config.turns:
                views = (apply_dihedral_transform(batch, index) for index in range(DIHEDRAL_COUNT))
                return F.normalize(torch.cat([self.network(view) for view in views], 1))
            if self.train_config.task_spec.outputs_embeddings:
                return self.network(batch)
            return F.normalize(self.trunk(batch))

        return self.compute_outputs(images, embed_batch)


class HeadModel(Model):
    """The layers after a frozen backbone. Their inputs are its cached features, not images."""

    @property
    def inference_batch_size(self) -> int:
        return 256

    def prepare_batch(self, images: np.ndarray | Tensor) -> Tensor:
        return copy_to_device(images, self.device)


def compute_weights_digest(network: nn.Module) -> str:
    return hashlib.sha256(save(network.state_dict())).hexdigest()
