"""Find a network's spatial activations, in any layout: (C, H, W), (H, W, C) or tokens."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from torch import Size, Tensor, nn

COMMON_PREFIX_COUNTS = (0, 1, 2)  # no class token, a class token, and a distillation token too


class LayerOutput(NamedTuple):
    layer: nn.Module
    tensor: Tensor


class FeatureMaps(NamedTuple):
    activations: Tensor
    to_channels_first: Callable[[Tensor], Tensor]  # for `activations`, or for their gradient


def record_layer_outputs(network: nn.Module, batch: Tensor) -> tuple[Tensor, list[LayerOutput]]:
    """The network's output, and the 3-D and 4-D outputs of its layers in execution order."""
    outputs = []

    def record_output(layer: nn.Module, inputs: object, output: object) -> None:
        # Another first dimension is a batch of windows, or is not the batch at all.
        if isinstance(output, Tensor) and output.ndim in (3, 4) and len(output) == len(batch):
            outputs.append(LayerOutput(layer, output))

    hooks = [layer.register_forward_hook(record_output) for layer in network.modules()]
    try:
        return network(batch), outputs
    finally:
        for hook in hooks:
            hook.remove()


def list_feature_maps(network: nn.Module, outputs: list[LayerOutput]) -> list[FeatureMaps]:
    """The outputs that cover the image with a square grid, in execution order."""
    declared_counts = [getattr(layer, "num_prefix_tokens", 0) for layer in network.modules()]
    layouts = Layouts(find_channels_last_shapes(outputs), max(declared_counts))
    return [
        FeatureMaps(tensor, conversion)
        for _, tensor in outputs
        if tensor.requires_grad and (conversion := layouts.get_conversion(tensor.shape))
    ]


def find_channels_last_shapes(outputs: list[LayerOutput]) -> set[Size]:
    """A shape does not show its layout, but a linear layer or a layer norm acts on the channels."""
    shapes, convolution_channels = set(), 0
    for layer, tensor in outputs:
        if isinstance(layer, nn.Conv2d):
            convolution_channels = layer.out_channels
        acts_on_last_axis = isinstance(layer, nn.Linear) or (
            isinstance(layer, nn.LayerNorm) and layer.normalized_shape == tensor.shape[-1:]
        )
        # After Flatten(2), the last axis holds the positions.
        if acts_on_last_axis and tensor.shape[1:-1] != (convolution_channels,):
            shapes.add(tensor.shape)
    return shapes


@dataclass(frozen=True)
class Layouts:
    channels_last_shapes: set[Size]
    declared_prefix_count: int  # timm's count of class and register tokens

    def get_conversion(self, shape: Size) -> Callable[[Tensor], Tensor] | None:
        """The function from a tensor of `shape` to (N, C, H, W), or None if it is not spatial."""
        is_channels_last = shape in self.channels_last_shapes
        if len(shape) == 3:
            side = self._get_grid_side(shape[1]) if is_channels_last else None
            return partial(convert_tokens, side=side) if side else None
        if is_channels_last:
            return convert_channels_last if shape[1] == shape[2] > 1 else None
        token_counts = {other[1] for other in self.channels_last_shapes if len(other) == 3}
        is_attention_matrix = shape[2] in token_counts
        return nn.Identity() if shape[2] == shape[3] > 1 and not is_attention_matrix else None

    def _get_grid_side(self, token_count: int) -> int | None:
        for prefix_count in self.declared_prefix_count, *COMMON_PREFIX_COUNTS:
            patch_count = token_count - prefix_count
            if patch_count > 1 and math.isqrt(patch_count) ** 2 == patch_count:
                return math.isqrt(patch_count)
        return None


def convert_channels_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 3, 1, 2)


def convert_tokens(tokens: Tensor, side: int) -> Tensor:
    """The patch tokens follow the prefix tokens, in row-major order."""
    return convert_channels_last(tokens[:, -(side**2) :].unflatten(1, (side, side)))
