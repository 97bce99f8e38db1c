import pytest

from cnnlab.train.executors.processes import get_worker_context


@pytest.mark.parametrize("name", ["cnnlab.train.workers", "cnnlab.training.local"])
def test_unknown_preloaded_module_raises(name):
    with pytest.raises(ModuleNotFoundError, match=r"cnnlab\.train"):
        get_worker_context("cnnlab", name)
