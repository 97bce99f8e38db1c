"""Numba kernels for pooled.py, on channels-last arrays.

Indices are unsigned, because Numba's check for negative indices prevents vectorization.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import njit, prange
from numba import uint64 as unsigned

NO_GRADIENT = 4  # the argmax index of a window that the ReLU zeroes; the others are 2 * dy + dx


@njit(parallel=True)
def apply_pool_and_relu(inputs: np.ndarray, pooled: np.ndarray, argmax_indices: np.ndarray) -> None:
    """As in PyTorch, a tie goes to the first pixel, and NaN propagates."""
    batch_size, height, width, channel_count = pooled.shape
    for row in prange(batch_size * height):
        n, y = row // height, row % height
        for x in range(width):
            for c in range(channel_count):
                p0, p1 = inputs[n, 2 * y, 2 * x, c], inputs[n, 2 * y, 2 * x + 1, c]
                p2, p3 = inputs[n, 2 * y + 1, 2 * x, c], inputs[n, 2 * y + 1, 2 * x + 1, c]
                top, bottom, total = max(p0, p1), max(p2, p3), p0 + p1 + p2 + p3
                maximum = max(top, bottom, np.float32(0))
                argmax = (3 if p3 > p2 else 2) if bottom > top else (1 if p1 > p0 else 0)
                pooled[n, y, x, c] = total if np.isnan(total) else maximum
                argmax_indices[n, y, x, c] = argmax if maximum > 0 else NO_GRADIENT


@njit(fastmath={"reassoc"})
def sum_prefix(values: np.ndarray, count: int) -> np.float32:
    total = np.float32(0)
    for i in range(count):
        total += values[i]
    return total


@cache
def build_gradient_kernel(
    kernel_size: int, in_channels: int, packed_size: int
) -> Callable[..., None]:
    """Specialized per filter shape, because constant loop bounds let LLVM unroll.

    A convolution window is `kernel_size` contiguous segments. If `packed_size` is not 0, the column
    below each pixel is first copied to that many values, which makes a window a single segment.
    """
    segment_count, pixel_stride = (1, packed_size) if packed_size else (kernel_size, in_channels)
    segment_size = kernel_size * pixel_stride

    @njit
    def pack_columns(image: np.ndarray, top: int, packed_rows: np.ndarray) -> None:
        for row in range(2):
            for x in range(image.shape[1]):
                start = unsigned((row * image.shape[1] + x) * pixel_stride)
                for dy in range(kernel_size):
                    y = unsigned(top + row + dy)
                    for c in range(in_channels):
                        packed_rows[start + unsigned(dy * in_channels + c)] = image[y, x, c]

    @njit(fastmath={"contract"})
    def accumulate_filter_grad(
        sums: np.ndarray,
        pixels: np.ndarray,
        row_stride: int,
        offsets: np.ndarray,
        grads: np.ndarray,
        count: int,
    ) -> None:
        for segment in range(segment_count):
            segment_offset = unsigned(segment * row_stride)
            for i in range(0, count, 4):  # four windows per pass over `sums`
                o0, o1 = segment_offset + offsets[i], segment_offset + offsets[i + 1]
                o2, o3 = segment_offset + offsets[i + 2], segment_offset + offsets[i + 3]
                g0, g1, g2, g3 = grads[i], grads[i + 1], grads[i + 2], grads[i + 3]
                for j in range(unsigned(segment_size)):
                    sums[segment, j] += (
                        g0 * pixels[o0 + j]
                        + g1 * pixels[o1 + j]
                        + g2 * pixels[o2 + j]
                        + g3 * pixels[o3 + j]
                    )

    @njit(fastmath={"contract"})
    def accumulate_input_grad(
        sums: np.ndarray,
        weights: np.ndarray,
        row_stride: int,
        offsets: np.ndarray,
        grads: np.ndarray,
        count: int,
    ) -> None:
        for i in range(count):
            for segment in range(segment_count):
                start, grad = offsets[i] + unsigned(segment * row_stride), grads[i]
                for j in range(unsigned(segment_size)):
                    sums[start + j] += grad * weights[segment, j]

    @njit
    def gather_nonzero_grads(
        row_grad: np.ndarray,
        row_argmax: np.ndarray,
        row_stride: int,
        offsets: np.ndarray,
        grads: np.ndarray,
    ) -> int:
        """Fill `offsets` and `grads` from one row of one channel, without branching."""
        count = 0
        for x in range(len(row_grad)):
            argmax, index = row_argmax[x], unsigned(count)
            offsets[index] = (argmax >> 1 & 1) * row_stride + (2 * x + (argmax & 1)) * pixel_stride
            grads[index] = row_grad[x]
            count += (argmax != NO_GRADIENT) & (row_grad[x] != 0)
        for padding in range(4):  # accumulate_filter_grad reads in groups of four
            grads[count + padding] = 0
        return count

    @njit(parallel=True)
    def accumulate_gradients(
        output_grad: np.ndarray,
        argmax_indices: np.ndarray,
        inputs: np.ndarray,
        filters: np.ndarray,
        packing_buffers: np.ndarray,
        filter_sums: np.ndarray,
        bias_sums: np.ndarray,
        input_grad: np.ndarray,
    ) -> None:
        """The buffers and sums have a row per thread. An empty `input_grad` is skipped."""
        batch_size, height, width, out_channels = output_grad.shape
        row_stride, thread_count = inputs.shape[2] * pixel_stride, len(packing_buffers)
        for thread in prange(thread_count):
            offsets, grads = np.zeros(width + 4, np.uint64), np.zeros(width + 4, np.float32)
            for n in range(np.int64(thread), batch_size, thread_count):
                for y in range(height):
                    pixels = packing_buffers[thread] if packed_size else inputs[n, 2 * y :].ravel()
                    if packed_size:
                        pack_columns(inputs[n], 2 * y, pixels)
                    for k in range(out_channels):
                        row_grad, row_argmax = output_grad[n, y, :, k], argmax_indices[n, y, :, k]
                        count = gather_nonzero_grads(
                            row_grad, row_argmax, row_stride, offsets, grads
                        )
                        bias_sums[thread, k] += sum_prefix(grads, count)
                        accumulate_filter_grad(
                            filter_sums[thread, k], pixels, row_stride, offsets, grads, count
                        )
                        if input_grad.size:
                            pixel_grads = input_grad[n, 2 * y :].ravel()
                            accumulate_input_grad(
                                pixel_grads, filters[k], row_stride, offsets, grads, count
                            )

    return accumulate_gradients
