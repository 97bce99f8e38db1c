"""A rewritten network must have the outputs and gradients of the original."""

import numba
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from cnnlab.core.config import Train
from cnnlab.core.files import read_json
from cnnlab.train.acceleration.capture import FALLBACK_WARNING
from cnnlab.train.acceleration.convolutions import WideLinear, rewrite_convolutions
from cnnlab.train.acceleration.fourier import FourierConvolution
from cnnlab.train.acceleration.pooled import PooledConvolution
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from support.projects import read_directory_bytes

pytestmark = [
    pytest.mark.xdist_group("numba"),  # so that each kernel is compiled once
    pytest.mark.filterwarnings(f"error:{FALLBACK_WARNING}"),
]


@pytest.fixture
def two_threads():
    """The Numba kernels keep partial sums per thread."""
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def build_pooled_network(*convolutions):
    blocks = [nn.Sequential(layer, nn.MaxPool2d(2), nn.ReLU()) for layer in convolutions]
    return nn.Sequential(*blocks)


def assign_integer_weights(network):
    """Sums are then exact in any order, and many pooling windows have ties."""
    for parameter in network.parameters():
        parameter.data.random_(-1, 2)
    return network


def assert_rewrite_is_equivalent(network, images):
    def compute_outputs_and_gradients(module):
        outputs = module(images)
        output_grad = torch.arange(outputs.numel()).view(outputs.shape) % 3 - 1.0
        return outputs, torch.autograd.grad(outputs, [*module.parameters()], output_grad)

    torch.testing.assert_close(
        compute_outputs_and_gradients(rewrite_convolutions(network)),
        compute_outputs_and_gradients(network),
    )


@pytest.mark.slow
def test_grayscale_gradients_match_pytorch_for_any_shape(two_threads):
    @given(st.integers(1, 5), st.integers(26, 45), st.integers(26, 45), st.integers(0, 1000))
    def check_shape(batch_size, height, width, seed):
        torch.manual_seed(seed)
        # The filter shapes of convnet's first two layers, and a narrow layer that is not rewritten.
        network = build_pooled_network(nn.Conv2d(1, 32, 7), nn.Conv2d(32, 5, 5), nn.Conv2d(5, 3, 2))
        layer_types = [type(block[0]) for block in rewrite_convolutions(network)]
        assert layer_types == [PooledConvolution, PooledConvolution, nn.Conv2d]
        assign_integer_weights(network)
        images = (torch.rand(batch_size, 1, height, width) < 0.1).float()
        assert_rewrite_is_equivalent(network, images)

    check_shape()


@pytest.mark.slow
def test_rgb_gradients_match_pytorch(two_threads):
    torch.manual_seed(0)
    network = build_pooled_network(nn.Conv2d(3, 32, 7))
    images = torch.randint(-3, 4, (3, 210, 201, 3)).float().permute(0, 3, 1, 2)
    assert_rewrite_is_equivalent(assign_integer_weights(network), images)


@pytest.mark.slow
def test_nan_propagates(two_threads):
    network, images = build_pooled_network(nn.Conv2d(1, 32, 7)), torch.rand(1, 1, 30, 30)
    images[0, 0, 10, 11] = torch.nan
    actual = rewrite_convolutions(network)(images)
    torch.testing.assert_close(actual, network(images), equal_nan=True)


@pytest.mark.slow
def test_training_is_deterministic_and_close_to_eager_mode(digits, tmp_path, two_threads):
    train_config = Train(
        model="convnet", batchnorm=True, optimizer="sgd", lr=0.003, epochs=1, steps=6
    )
    modes = dict.fromkeys(["first", "second"], "rewritten_convolutions") | {"eager": "eager"}
    for name, mode in modes.items():
        train_model(Job(digits, train_config), 0, tmp_path / name, mode=mode)
    files = {name: read_directory_bytes(tmp_path / name) for name in modes}
    assert files["first"] == files["second"] != files["eager"]
    [expected], [actual] = (read_json(tmp_path / n / "history.json") for n in ("eager", "first"))
    for key in "running_loss", "validation_loss":
        assert actual[key] == pytest.approx(expected[key], rel=2e-3)


def test_large_filter_uses_the_fourier_convolution():
    network = build_pooled_network(nn.Conv2d(64, 2, 7))
    assert isinstance(rewrite_convolutions(network)[0][0], FourierConvolution)


def test_wide_linear_gradients_match_pytorch():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Sequential(nn.Flatten(), nn.Linear(4096, 1024), nn.ReLU()))
    assert isinstance(rewrite_convolutions(network)[0][1], WideLinear)
    images = torch.randint(-3, 4, (5, 2, 32, 64)).float()
    assert_rewrite_is_equivalent(assign_integer_weights(network), images)


def test_numba_thread_count_can_rise_in_a_reused_worker(two_threads):
    numba.set_num_threads(1)
    PooledConvolution(nn.Conv2d(3, 32, 7), packs_columns=True)
    assert numba.get_num_threads() == min(2, numba.config.NUMBA_NUM_THREADS)
