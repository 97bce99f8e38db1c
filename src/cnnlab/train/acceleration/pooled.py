"""A fused convolution, 2 x 2 max pool and ReLU, with a sparse backward pass.

Only the argmax of each pooling window has a gradient, and the ReLU zeroes about half of those.
Library kernels also multiply the zeros, which is most of their work.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cnnlab.train.acceleration.sparse_kernels import apply_pool_and_relu, build_gradient_kernel

SIMD_WIDTH = 8  # a packed column is padded to a multiple of this
VALUES_PER_CHUNK = 2**22  # of unpooled output, so that it stays in the CPU cache


def to_channels_last(feature_maps: Tensor) -> np.ndarray:
    return feature_maps.detach().permute(0, 2, 3, 1).contiguous().numpy()


class PooledConvolution(nn.Module):
    """With `packs_columns` (see `build_gradient_kernel`), the input can have no gradient."""

    def __init__(self, convolution: nn.Conv2d, packs_columns: bool) -> None:
        super().__init__()
        self.convolution, self.packs_columns = convolution, packs_columns
        thread_count = torch.get_num_threads()
        numba.set_num_threads(min(thread_count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        torch.set_num_threads(thread_count)  # Numba may have reset a shared OpenMP runtime

    def forward(self, inputs: Tensor) -> Tensor:
        filters, bias = self.convolution.weight, self.convolution.bias
        return PooledConvolutionFunction.apply(inputs, filters, bias, self.packs_columns)


class PooledConvolutionFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, filters: Tensor, bias: Tensor, packs_columns: bool
    ) -> Tensor:
        output_size = [(inputs.shape[axis] - filters.shape[axis] + 1) // 2 for axis in (2, 3)]
        pooled = torch.empty(len(inputs), *output_size, len(filters))
        argmax_indices = np.empty(pooled.shape, np.uint8)
        chunk_size = max(torch.get_num_threads(), VALUES_PER_CHUNK // (4 * pooled[0].numel()))
        for start in range(0, len(inputs), chunk_size):
            chunk = slice(start, start + chunk_size)
            convolved = to_channels_last(F.conv2d(inputs[chunk], filters, bias))
            apply_pool_and_relu(convolved, pooled[chunk].numpy(), argmax_indices[chunk])
        ctx.save_for_backward(inputs, filters)
        ctx.argmax_indices, ctx.packs_columns = argmax_indices, packs_columns
        return pooled.permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        inputs, filters = ctx.saved_tensors
        out_channels, in_channels, kernel_size, _ = filters.shape
        row_size, needs_input_grad = kernel_size * in_channels, ctx.needs_input_grad[0]
        packed_size = -(-row_size // SIMD_WIDTH) * SIMD_WIDTH if ctx.packs_columns else 0
        assert not (packed_size and needs_input_grad)
        window_shape = (1, kernel_size * packed_size) if packed_size else (kernel_size, row_size)
        # Allocated by PyTorch, which aligns memory for SIMD.
        thread_count = torch.get_num_threads()
        packing_buffers = torch.zeros(thread_count, 2 * inputs.shape[3] * packed_size)
        filter_sums = torch.zeros(thread_count, out_channels, *window_shape)
        bias_sums = torch.zeros(thread_count, out_channels)
        input_grad = torch.zeros(len(inputs) * needs_input_grad, *inputs.shape[2:], in_channels)
        build_gradient_kernel(kernel_size, in_channels, packed_size)(
            to_channels_last(grad),
            ctx.argmax_indices,
            to_channels_last(inputs),
            to_channels_last(filters).reshape(out_channels, kernel_size, -1),
            *(tensor.numpy() for tensor in (packing_buffers, filter_sums, bias_sums, input_grad)),
        )
        filter_grad = filter_sums.sum(0).view(out_channels, kernel_size, -1)[..., :row_size]
        filter_grad = filter_grad.unflatten(2, (kernel_size, in_channels))
        return (
            input_grad.permute(0, 3, 1, 2) if needs_input_grad else None,
            # Packed windows have x before y.
            filter_grad.permute(0, 3, 2, 1) if packed_size else filter_grad.permute(0, 3, 1, 2),
            bias_sums.sum(0),
            None,
        )
