import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from cnnlab.train.acceleration.kernels import DECOMPOSITIONS


class DecompositionMode(TorchDispatchMode):
    """Applies DECOMPOSITIONS as make_fx does, without the cost of building a graph."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator in DECOMPOSITIONS:
            with self:
                result = DECOMPOSITIONS[operator](*args, **kwargs or {})
            if result is not NotImplemented:
                return result
        return operator(*args, **kwargs or {})


@pytest.mark.slow
@given(st.data())
def test_decompositions_match_pytorch_for_any_shape(data):
    def draw_integer(low, high):
        return data.draw(st.integers(low, high))

    torch.manual_seed(0)
    kernel_size = draw_integer(1, 4), draw_integer(1, 4)
    in_channels, out_channels = draw_integer(1, 3), draw_integer(1, 18)
    batch_size = draw_integer(1, 18)
    input_size = [size + draw_integer(0, 5) for size in kernel_size]
    convolution_options = data.draw(st.sampled_from([{}, {}, {"stride": 2}, {"padding": 1}]))
    pool_options = data.draw(st.sampled_from([{}, {}, {"stride": 1}, {"divisor_override": 3}]))
    is_average_pool = data.draw(st.booleans())
    shapes = (
        (batch_size, in_channels, *input_size),
        (out_channels, in_channels, *kernel_size),
        (out_channels,),
    )
    operands = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]

    def apply_pool(feature_maps):
        if is_average_pool:
            return F.avg_pool2d(feature_maps, 2, **pool_options)
        # The values of a ReLU create ties, and the identity gradient shows how they are broken.
        with_ties = feature_maps + (feature_maps.relu() - feature_maps).detach()
        return F.max_pool2d(with_ties, 2, pool_options.get("stride"))

    def compute_loss_and_gradients():
        feature_maps = F.conv2d(*operands, **convolution_options).tanh()
        if min(feature_maps.shape[2:]) > 1:
            feature_maps = apply_pool(feature_maps)
        features = feature_maps.flatten(1)
        loss = F.linear(features, features.sin(), features[:, 0]).square().sum()
        return loss, *torch.autograd.grad(loss, operands)

    with DecompositionMode():
        actual = compute_loss_and_gradients()
    torch.testing.assert_close(actual, compute_loss_and_gradients())
