import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from cnnlab.train.acceleration.fourier import FourierConvolution


@given(st.integers(1, 7), st.integers(1, 9), st.integers(1, 9), st.integers(1, 3))
def test_outputs_and_gradients_match_pytorch(kernel_size, extra_rows, extra_columns, batch_size):
    torch.manual_seed(0)
    reference = nn.Sequential(nn.Conv2d(3, 4, kernel_size), nn.MaxPool2d(2), nn.ReLU())
    height, width = kernel_size + extra_rows, kernel_size + extra_columns
    inputs = torch.randn(batch_size, 3, height, width, requires_grad=True)

    def compute_outputs_and_gradients(module):
        outputs = module(inputs)
        return outputs, torch.autograd.grad(outputs.square().sum(), [inputs, *module.parameters()])

    actual = compute_outputs_and_gradients(FourierConvolution(reference[0]))
    expected = compute_outputs_and_gradients(reference)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
