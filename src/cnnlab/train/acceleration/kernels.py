"""Decompositions of ATen operators, from which Inductor generates faster CPU code.

Library kernels vectorize over channels and expect large matrices. A small network has 1, 6 or 16
channels and batches of 8, so most SIMD lanes are idle. The decompositions avoid that in two ways:

- With the batch as the innermost axis, each lane holds a different image.
- Written as one reduction per filter, a convolution fuses into a single loop that loads each
  pixel once and keeps an accumulator per filter in a register.

A decomposition returns NotImplemented to fall back to the library kernel.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._inductor.inductor_prims import force_stride_order
from torch.nn import functional as F

MAX_ACCUMULATORS = 16  # that one loop can keep in registers


def move_batch_last(feature_maps: Tensor) -> Tensor:
    return feature_maps.permute(1, 2, 3, 0).contiguous()


def move_batch_first(feature_maps: Tensor) -> Tensor:
    return feature_maps.permute(3, 0, 1, 2)


def materialize_tensor(tensor: Tensor) -> Tensor:
    """Force a buffer, or Inductor would recompute `tensor` for every window that reads it."""
    tensor = tensor.contiguous()
    return force_stride_order(tensor, tensor.stride())


def unfold_windows(feature_maps: Tensor, height: int, width: int) -> Tensor:
    """A view of (channel, y, x, image) as (y, x, image, channel, dy, dx)."""
    windows = materialize_tensor(feature_maps).unfold(1, height, 1).unfold(2, width, 1)
    return windows.permute(1, 2, 3, 0, 4, 5)


def correlate_filters(feature_maps: Tensor, filters: Tensor) -> Tensor:
    windows = unfold_windows(feature_maps, *filters.shape[2:])
    return torch.stack([(windows * weights).sum((3, 4, 5)) for weights in filters])


def is_supported_convolution(
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    _output_padding: Any,
    groups: int,
) -> bool:
    is_unit_2d = len(stride) == 2 and {*stride, *dilation, groups} == {1}
    return is_unit_2d and not any(padding) and not transposed


def decompose_convolution(
    inputs: Tensor, filters: Tensor, bias: Tensor | None, *geometry: Any
) -> Any:
    if bias is None or not is_supported_convolution(*geometry):
        return NotImplemented
    if inputs.shape[2:] == filters.shape[2:]:  # a single window is a linear layer
        return F.linear(inputs.flatten(1), filters.flatten(1), bias)[:, :, None, None]
    if max(filters.shape[:2]) > MAX_ACCUMULATORS:
        return NotImplemented
    outputs = correlate_filters(move_batch_last(inputs), filters)
    return move_batch_first(outputs + bias[:, None, None, None])


def decompose_convolution_backward(
    grad: Tensor, inputs: Tensor, filters: Tensor, _bias_sizes: Any, *options: Any
) -> Any:
    *geometry, (needs_input_grad, *_) = options
    if not is_supported_convolution(*geometry):
        return NotImplemented
    if inputs.shape[2:] == filters.shape[2:]:
        grad = grad.flatten(1)
        input_grad, filter_grad = grad @ filters.flatten(1), grad.T @ inputs.flatten(1)
        return input_grad.view_as(inputs), filter_grad.view_as(filters), grad.sum(0)
    if max(filters.shape[:2]) > MAX_ACCUMULATORS:
        return NotImplemented

    height, width = filters.shape[2:]
    grad = materialize_tensor(move_batch_last(grad))
    # Reduced row by row, so that a row stays in the L1 cache.
    rows = unfold_windows(move_batch_last(inputs), height, width).permute(0, 3, 4, 5, 1, 2)
    row_sums = torch.stack(
        [(rows * channel_grad[:, None, None, None]).sum((4, 5)) for channel_grad in grad]
    )
    filter_grad, bias_grad = row_sums.sum(1), grad.sum((2, 3)).sum(1)
    if not needs_input_grad:
        return None, filter_grad, bias_grad
    padded_grad = F.pad(grad, (0, 0, width - 1, width - 1, height - 1, height - 1))
    flipped_filters = materialize_tensor(filters.flip(2, 3).transpose(0, 1))
    return move_batch_first(correlate_filters(padded_grad, flipped_filters)), filter_grad, bias_grad


def is_2x2_pool(
    inputs: Tensor, kernel_size: list[int], stride: Any = (), padding: Any = (), *options: Any
) -> bool:
    """`options` are the remaining arguments of avg_pool2d, of which the third is its divisor."""
    has_even_size = inputs.shape[2] % 2 == inputs.shape[3] % 2 == 0
    is_2x2 = {*kernel_size, *stride} == {2}
    return has_even_size and is_2x2 and not any(padding) and not any(options[2:])


def decompose_average_pool(inputs: Tensor, *geometry: Any) -> Any:
    if not is_2x2_pool(inputs, *geometry):
        return NotImplemented
    inputs = move_batch_last(inputs)
    top, bottom = inputs[:, ::2], inputs[:, 1::2]
    return move_batch_first(
        (top[:, :, ::2] + top[:, :, 1::2] + bottom[:, :, ::2] + bottom[:, :, 1::2]) / 4
    )


def decompose_average_pool_backward(grad: Tensor, inputs: Tensor, *geometry: Any) -> Any:
    if not is_2x2_pool(inputs, *geometry):
        return NotImplemented
    pixel_grad = move_batch_last(grad)[:, :, None, :, None] / 4
    return move_batch_first(pixel_grad.expand(-1, -1, 2, -1, 2, -1).flatten(3, 4).flatten(1, 2))


def split_pool_windows(feature_maps: Tensor) -> list[Tensor]:
    """The four pixels of each 2 x 2 window in row-major order, with the batch last."""
    feature_maps = move_batch_last(feature_maps)
    return [feature_maps[:, y::2, x::2] for y in (0, 1) for x in (0, 1)]


def decompose_max_pool(
    inputs: Tensor,
    kernel_size: list[int],
    stride: Any = (),
    padding: Any = (),
    dilation: Any = (1,),
    *_: Any,
) -> Any:
    if not is_2x2_pool(inputs, kernel_size, stride, padding) or {*dilation} != {1}:
        return NotImplemented
    top_left, top_right, bottom_left, bottom_right = split_pool_windows(inputs)
    top, bottom = top_left.maximum(top_right), bottom_left.maximum(bottom_right)
    maxima = move_batch_first(top.maximum(bottom))
    # The backward decomposition recomputes the argmax, so the indices are placeholders.
    return maxima, maxima.new_zeros(maxima.shape, dtype=torch.int64)


def decompose_max_pool_backward(
    grad: Tensor,
    inputs: Tensor,
    kernel_size: list[int],
    stride: Any,
    padding: Any,
    dilation: Any,
    *_: Any,
) -> Any:
    """As in PyTorch, a tie goes to the first pixel."""
    if not is_2x2_pool(inputs, kernel_size, stride, padding) or {*dilation} != {1}:
        return NotImplemented
    top_left, top_right, bottom_left, bottom_right = split_pool_windows(inputs)
    grad = move_batch_last(grad)
    top, bottom = top_left.maximum(top_right), bottom_left.maximum(bottom_right)
    top_grad, bottom_grad = grad * (top >= bottom), grad * (top < bottom)
    rows = [
        [top_grad * (top_left >= top_right), top_grad * (top_left < top_right)],
        [bottom_grad * (bottom_left >= bottom_right), bottom_grad * (bottom_left < bottom_right)],
    ]
    windows = torch.stack([torch.stack(row, 3) for row in rows], 2)
    return move_batch_first(windows.flatten(3, 4).flatten(1, 2))


def decompose_mm(left: Tensor, right: Tensor) -> Any:
    row_count, inner_size = left.shape
    if inner_size <= MAX_ACCUMULATORS:  # a small batch's weight gradient; it fuses with the update
        left, right = materialize_tensor(left.T), materialize_tensor(right)
        return sum(left[k, :, None] * right[k] for k in range(inner_size))
    if row_count > MAX_ACCUMULATORS:
        return NotImplemented
    if right.shape[1] <= MAX_ACCUMULATORS:  # too small to amortize a buffer per row
        return (materialize_tensor(left)[:, None] * right.T).sum(2)
    return torch.stack([(right.T * row).sum(1) for row in materialize_tensor(left)])


def decompose_addmm(bias: Tensor, left: Tensor, right: Tensor, **scale_factors: float) -> Any:
    if scale_factors or len(left) > MAX_ACCUMULATORS:
        return NotImplemented
    return decompose_mm(left, right) + bias


def decompose_tanh(inputs: Tensor) -> Tensor:
    """Several times faster than the library's tanh, with an absolute error under 2e-7."""
    return 2 * torch.sigmoid(2 * inputs) - 1


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.convolution.default: decompose_convolution,
    torch.ops.aten.convolution_backward.default: decompose_convolution_backward,
    torch.ops.aten.avg_pool2d.default: decompose_average_pool,
    torch.ops.aten.avg_pool2d_backward.default: decompose_average_pool_backward,
    torch.ops.aten.max_pool2d_with_indices.default: decompose_max_pool,
    torch.ops.aten.max_pool2d_with_indices_backward.default: decompose_max_pool_backward,
    torch.ops.aten.mm.default: decompose_mm,
    torch.ops.aten.addmm.default: decompose_addmm,
    torch.ops.aten.tanh.default: decompose_tanh,
}
