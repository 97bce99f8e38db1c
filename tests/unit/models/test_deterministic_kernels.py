from functools import partial

import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from cnnlab.models.deterministic_kernels import BACKWARD_KERNELS
from cnnlab.models.device import make_deterministic


def sample_grid(inputs):
    grid = torch.rand(len(inputs), 5, 4, 2, generator=torch.Generator().manual_seed(0))
    return F.grid_sample(inputs, grid.to(inputs.device) * 2 - 1, align_corners=False)


OPERATORS = {
    "average pool": partial(F.adaptive_avg_pool2d, output_size=(3, 4)),
    "average pool, larger output": partial(F.adaptive_avg_pool2d, output_size=13),
    "max pool": partial(F.adaptive_max_pool2d, output_size=(3, 4)),
    "bilinear": partial(F.interpolate, scale_factor=(1.7, 2.3), mode="bilinear"),
    "bilinear, corners": partial(F.interpolate, size=(9, 20), mode="bilinear", align_corners=True),
    "bilinear, antialiased": partial(F.interpolate, size=(3, 4), mode="bilinear", antialias=True),
    "bicubic": partial(F.interpolate, size=(12, 5), mode="bicubic"),
    "bicubic, antialiased": partial(F.interpolate, size=(4, 14), mode="bicubic", antialias=True),
    "grid sample": sample_grid,
}


class SubstituteKernels(TorchDispatchMode):
    call_count = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        name = function.overloadpacket.__name__
        self.call_count += name in BACKWARD_KERNELS
        return BACKWARD_KERNELS.get(name, function)(*arguments, **keywords or {})


def compute_gradient(operator, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(2, 3, 7, 10, generator=generator).to(device).requires_grad_()
    outputs = operator(inputs)
    outputs.backward(torch.randn(outputs.shape, generator=generator).to(device))
    return inputs.grad.cpu()


@pytest.mark.parametrize("name", OPERATORS)
def test_kernel_matches_pytorch(name):
    with SubstituteKernels() as mode:
        actual = compute_gradient(OPERATORS[name])
    assert mode.call_count == 1
    torch.testing.assert_close(actual, compute_gradient(OPERATORS[name]))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", OPERATORS)
def test_cuda_gradient_is_deterministic(name):
    make_deterministic()
    first, second = (compute_gradient(OPERATORS[name], "cuda") for _ in range(2))
    assert torch.equal(first, second)
    torch.testing.assert_close(first, compute_gradient(OPERATORS[name]))
