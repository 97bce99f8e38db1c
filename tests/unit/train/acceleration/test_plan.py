import pytest
import torch

from cnnlab.core.config import Train
from cnnlab.train.acceleration.plan import ExecutionPlan, select_execution_plan
from cnnlab.train.executors.distributed import Ranks
from cnnlab.train.job import Job
from cnnlab.train.loop import iterate_epochs

LONG_RUN = {"epochs": 300}  # 270,000 samples of `digits`
LONG_CONVNET_RUN = LONG_RUN | {"model": "convnet", "batch_size": 128}


@pytest.mark.parametrize(
    ("options", "device", "expected_mode"),
    [
        ({}, "cpu", "eager"),
        (LONG_RUN, "cpu", "compiled"),
        (LONG_RUN | {"steps": 2}, "cpu", "eager"),
        (LONG_RUN | {"precision": "bfloat16"}, "cpu", "eager"),
        (LONG_RUN | {"optimizer": "sgd", "schedule": "koch"}, "cpu", "eager"),
        (LONG_CONVNET_RUN, "cpu", "rewritten_convolutions"),
        ({}, "cuda", "cuda_graph"),
        ({"batch_size": 8192}, "cuda", "eager"),
        (LONG_RUN, "mps", "eager"),
    ],
)
def test_mode_depends_on_recipe_and_device(digits, options, device, expected_mode):
    job = Job(digits, Train(**options), device=torch.device(device))
    plan = select_execution_plan(job)
    assert (plan.mode, plan.thread_count) == (expected_mode, 1)


@pytest.mark.parametrize(
    ("options", "device"), [(LONG_RUN, "cpu"), (LONG_CONVNET_RUN, "cpu"), ({}, "cuda")]
)
def test_fast_path_false_selects_eager_mode(digits, options, device):
    def select_mode(fast_path):
        job = Job(digits, Train(**options, fast_path=fast_path), device=torch.device(device))
        return select_execution_plan(job).mode

    assert select_mode(fast_path=False) == "eager" != select_mode(fast_path=True)


def test_fast_path_false_trains_identically_to_eager_mode(digits, tmp_path):
    disabled = Job(digits, Train(**LONG_RUN, model="mlp", fast_path=False))
    enabled = Job(digits, Train(**LONG_RUN, model="mlp"))
    actual = next(iterate_epochs(disabled, 0, tmp_path / "disabled"))
    expected = next(iterate_epochs(enabled, 0, tmp_path / "forced", mode="eager"))
    assert actual.metrics == expected.metrics


def test_torchrun_selects_distributed_mode_without_fast_path(digits):
    plan = select_execution_plan(Job(digits, Train(fast_path=False), ranks=Ranks(0, 2)))
    assert (plan.mode, plan.shares_device) == ("distributed", False)


@pytest.mark.parametrize("options", [{"all_cores": True}, {"batch_size": 8192}])
def test_exclusive_job_uses_all_cores(digits, monkeypatch, options):
    monkeypatch.setattr("cnnlab.train.acceleration.plan.count_cores", lambda: 8)
    plan = select_execution_plan(Job(digits, Train(**options)))
    assert plan == ExecutionPlan("eager", thread_count=8, shares_device=False)
