"""Convolution in the frequency domain, whose cost does not grow with the kernel size.

The DFTs are per-image matrix products in channels-last layout. At these sizes that is faster than
`torch.fft`, whose results would need two transposes.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class FourierConvolution(nn.Module):
    """`convolution`, a 2 x 2 max pool and a ReLU."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, inputs: Tensor) -> Tensor:
        filters, bias = self.convolution.weight, self.convolution.bias
        assert bias is not None
        height, width = inputs.shape[2:]
        spectra = multiply_spectra(
            compute_dft(inputs, height, width), compute_dft(filters, height, width)
        )
        convolved = compute_inverse_dft(spectra, height, width, margin=filters.shape[2] - 1)
        return (F.max_pool2d(convolved, 2) + bias[:, None, None]).relu_()


def compute_dft(feature_maps: Tensor, height: int, width: int) -> Tensor:
    """Zero-pads to `height` x `width`. Returns (image, frequency, real or imaginary x channel)."""
    batch_size, channel_count, row_count, column_count = feature_maps.shape
    column_spectra = multiply_batch(
        get_vertical_dft_matrix(height)[:, :row_count],
        feature_maps.permute(0, 2, 3, 1).reshape(batch_size, row_count, -1),
    )
    spectra = multiply_batch(
        get_horizontal_dft_matrix(width)[..., :column_count].flatten(1),
        column_spectra.view(-1, 2 * column_count, channel_count),
    )
    return spectra.view(batch_size, -1, 2 * channel_count)


def multiply_spectra(input_spectra: Tensor, filter_spectra: Tensor) -> Tensor:
    """Multiply by the filters' conjugates, because Conv2d is a cross-correlation.

    Each frequency is a group of a 1 x 1 convolution, which is faster than a batched matmul.
    """
    batch_size, frequency_count, component_count = input_spectra.shape
    by_frequency = filter_spectra.transpose(0, 1)
    real, imaginary = by_frequency.chunk(2, 2)
    weights = torch.cat([by_frequency, torch.cat([-imaginary, real], 2)], 1)
    weights = weights.view(-1, component_count, 1, 1)
    column = input_spectra.view(1, batch_size, 1, -1).permute(0, 3, 1, 2)
    products = F.conv2d(column, weights, groups=frequency_count)
    return products.permute(0, 2, 3, 1).reshape(batch_size, frequency_count, -1)


def compute_inverse_dft(spectra: Tensor, height: int, width: int, margin: int) -> Tensor:
    """Omits the last `margin` rows and columns, where the circular convolution wraps around."""
    batch_size, channel_count = len(spectra), spectra.shape[2] // 2
    frequency_count = height // 2 + 1
    row_spectra = spectra.reshape(-1, 2 * width, channel_count)
    inverse_horizontal = get_horizontal_dft_matrix(width)[..., : width - margin].flatten(1).T
    column_spectra = multiply_batch(inverse_horizontal, row_spectra)
    # By Hermitian symmetry, every frequency except DC and Nyquist counts twice.
    is_self_conjugate = 2 * torch.arange(frequency_count) % height == 0
    scales = ((2 - is_self_conjugate.float()) / (height * width)).repeat_interleave(2)
    inverse_vertical = get_vertical_dft_matrix(height)[:, : height - margin].T * scales
    pixels = multiply_batch(
        inverse_vertical, column_spectra.view(batch_size, 2 * frequency_count, -1)
    )
    return pixels.view(batch_size, height - margin, -1, channel_count).permute(0, 3, 1, 2)


def multiply_batch(transform: Tensor, matrices: Tensor) -> Tensor:
    return transform.expand(len(matrices), -1, -1).bmm(matrices)


def compute_twiddle_factors(size: int) -> tuple[Tensor, Tensor]:
    """The cosines and sines of a DFT matrix."""
    indices = torch.arange(size, dtype=torch.float64)
    angles = 2 * math.pi / size * indices.outer(indices)
    return angles.cos().float(), angles.sin().float()


@cache
def get_vertical_dft_matrix(height: int) -> Tensor:
    """Maps y to (frequency, real or imaginary). Real input needs only half the frequencies."""
    cos, sin = compute_twiddle_factors(height)
    return torch.stack([cos, -sin], 1)[: height // 2 + 1].flatten(0, 1)


@cache
def get_horizontal_dft_matrix(width: int) -> Tensor:
    """Maps (real or imaginary, x) to (frequency, real or imaginary)."""
    cos, sin = compute_twiddle_factors(width)
    return torch.stack([cos, sin, -sin, cos], 1).view(2 * width, 2, width)
