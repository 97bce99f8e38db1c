"""Rewritten convolutions are used only if they agree with eager execution."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from cnnlab.core.config import Train
from cnnlab.train.acceleration import convolutions
from cnnlab.train.acceleration.capture import FALLBACK_WARNING
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from support.projects import read_directory_bytes

pytestmark = pytest.mark.filterwarnings(f"error:{FALLBACK_WARNING}")

STEP_COUNT = 3
FAULTS = {
    "output": lambda outputs: outputs.flip(2),
    "gradient": lambda outputs: 2 * outputs - outputs.detach(),
    "nan": lambda outputs: outputs * torch.nan,
}


@pytest.fixture(scope="module")
def job(digits):
    options = {"optimizer": "sgd", "lr": 0.1, "momentum": 0.9, "dropout": 0.2, "batchnorm": True}
    return Job(
        digits,
        Train(model="convnet", epochs=1, steps=STEP_COUNT, batch_size=8, watch=[], **options),
    )


@pytest.fixture(scope="module")
def eager_files(job, tmp_path_factory):
    directory = tmp_path_factory.mktemp("eager") / "seed"
    train_model(job, 0, directory, mode="eager")
    return read_directory_bytes(directory)


def replace_fused_convolution(monkeypatch, transform_outputs):
    """Substitute PyTorch's operators for the fused ones. Returns the list of modules created."""
    modules = []

    class FakeFusedConvolution(nn.Module):
        def __init__(self, convolution):
            super().__init__()
            self.convolution, self.call_count = convolution, 0
            modules.append(self)

        def forward(self, inputs):
            self.call_count += 1
            return transform_outputs(F.max_pool2d(self.convolution(inputs), 2).relu())

    monkeypatch.setattr(convolutions, "fuse_convolution", FakeFusedConvolution)
    return modules


def test_correct_rewrite_is_used_and_validation_has_no_side_effect(
    job, eager_files, tmp_path, monkeypatch
):
    modules = replace_fused_convolution(monkeypatch, lambda outputs: outputs)
    train_model(job, 0, tmp_path / "seed", mode="rewritten_convolutions")
    assert modules[0].call_count > STEP_COUNT
    assert read_directory_bytes(tmp_path / "seed") == eager_files


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_rewrite_is_detected_and_not_used(job, eager_files, tmp_path, monkeypatch, fault):
    modules = replace_fused_convolution(monkeypatch, FAULTS[fault])
    with pytest.warns(UserWarning, match=f"{FALLBACK_WARNING}.*disagrees"):
        train_model(job, 0, tmp_path / "seed", mode="rewritten_convolutions")
    assert {module.call_count for module in modules} == {1}  # the validation step
    assert read_directory_bytes(tmp_path / "seed") == eager_files


def test_unexpected_fallback_fails_the_test(job, tmp_path, monkeypatch):
    replace_fused_convolution(monkeypatch, FAULTS["output"])
    with pytest.raises(UserWarning, match=FALLBACK_WARNING):
        train_model(job, 0, tmp_path / "seed", mode="rewritten_convolutions")
