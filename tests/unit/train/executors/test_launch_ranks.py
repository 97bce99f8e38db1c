import os

import pytest
import torch

from cnnlab.core.errors import UserError
from cnnlab.train.executors import torchrun


@pytest.mark.parametrize(
    ("environment", "rank_count", "expected_thread_count"),
    [
        ({}, 2, "8"),
        ({}, 5, "3"),
        ({}, 32, "1"),
        ({"CNNLAB_CORES": "6"}, 2, "3"),
        ({"OMP_NUM_THREADS": "1"}, 2, "1"),
        ({"OMP_NUM_THREADS": "5", "CNNLAB_CORES": "6"}, 2, "5"),
    ],
)
def test_ranks_share_the_cores_unless_the_thread_count_is_set(
    monkeypatch, environment, rank_count, expected_thread_count
):
    launches = []
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    monkeypatch.setattr(
        torchrun.torchrun, "elastic_launch", lambda **_: lambda *_: launches.append({**os.environ})
    )
    torchrun.launch_ranks(f"--standalone --nproc-per-node {rank_count}", ["-m", "stages.train"])
    [inherited] = launches
    assert inherited["OMP_NUM_THREADS"] == inherited["CNNLAB_CORES"] == expected_thread_count


@pytest.mark.parametrize("value", ["0", "two"])
def test_invalid_rank_count_is_rejected(value):
    with pytest.raises(UserError, match=r"CNNLAB_TORCHRUN .*--nproc-per-node"):
        torchrun.launch_ranks(f"--nproc-per-node {value}", ["-m", "stages.train"])
