"""Deterministic CUDA backward kernels, for operators whose own use atomic additions.

In deterministic mode PyTorch raises an error for these, and timm and custom models use them.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
INTERPOLATIONS = [
    "upsample_bilinear2d",
    "upsample_bicubic2d",
    "_upsample_bilinear2d_aa",
    "_upsample_bicubic2d_aa",
]


def backpropagate_separable(
    gradient: Tensor, input_shape: Sequence[int], resample: Callable[[Tensor, int, int], Tensor]
) -> Tensor:
    """The backward pass of an operator that is linear along the height and along the width.

    `resample(values, size, axis)` resizes the last dimension as the operator does along `axis`.
    Applied to an identity matrix, it gives that axis's matrix.
    """
    dtype = torch.promote_types(gradient.dtype, torch.float32)
    rows, columns = (
        resample(
            torch.eye(input_shape[axis], dtype=dtype, device=gradient.device)[:, None, None],
            gradient.shape[axis],
            axis,
        ).flatten(1)
        for axis in (-2, -1)
    )
    return (rows @ gradient.to(dtype) @ columns.T).to(gradient.dtype)


def backpropagate_average_pool(gradient: Tensor, inputs: Tensor) -> Tensor:
    return backpropagate_separable(
        gradient, inputs.shape, lambda values, size, _: aten._adaptive_avg_pool2d(values, [1, size])
    )


def backpropagate_interpolation(
    name: str,
    gradient: Tensor,
    output_size: Sequence[int],
    input_shape: Sequence[int],
    align_corners: bool,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Tensor:
    def resample(values: Tensor, size: int, axis: int) -> Tensor:
        scale = (scales_h, scales_w)[axis]
        return getattr(aten, name).default(values, [1, size], align_corners, None, scale)

    return backpropagate_separable(gradient, input_shape, resample)


def backpropagate_max_pool(gradient: Tensor, inputs: Tensor, indices: Tensor) -> Tensor:
    sums = gradient.new_zeros(inputs.shape).flatten(-2)
    return sums.scatter_add_(-1, indices.flatten(-2), gradient.flatten(-2)).view(inputs.shape)


def backpropagate_grid_sample(gradient: Tensor, inputs: Tensor, grid: Tensor, *options: Any) -> Any:
    """On the CPU, whose kernel is deterministic."""
    tensors = (tensor.cpu().float() for tensor in (gradient, inputs, grid))
    results = aten.grid_sampler_2d_backward(*tensors, *options)
    return tuple(None if result is None else result.to(gradient) for result in results)


BACKWARD_KERNELS: dict[str, Callable[..., Any]] = {
    "_adaptive_avg_pool2d_backward": backpropagate_average_pool,
    "adaptive_max_pool2d_backward": backpropagate_max_pool,
    "grid_sampler_2d_backward": backpropagate_grid_sample,
    **{f"{name}_backward": partial(backpropagate_interpolation, name) for name in INTERPOLATIONS},
}


@cache  # the registrations last as long as the returned library
def register_cuda_kernels() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):  # about overriding a kernel
        for name, kernel in BACKWARD_KERNELS.items():
            library.impl(name, kernel, "CUDA")
    return library
