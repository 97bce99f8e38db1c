import pytest
import torch

from cnnlab.core.errors import UserError
from cnnlab.models.device import count_cores, select_device


@pytest.mark.parametrize(
    ("has_cuda", "has_mps", "expected"),
    [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")],
)
def test_fastest_available_device_is_selected(monkeypatch, has_cuda, has_mps, expected):
    monkeypatch.delenv("CNNLAB_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.mps, "is_available", lambda: has_mps)
    assert select_device().type == expected


@pytest.mark.parametrize(
    ("variable", "read_variable"), [("CNNLAB_DEVICE", select_device), ("CNNLAB_CORES", count_cores)]
)
def test_invalid_environment_variable_is_named(monkeypatch, variable, read_variable):
    monkeypatch.setenv(variable, "many")
    with pytest.raises(UserError, match=variable):
        read_variable()
