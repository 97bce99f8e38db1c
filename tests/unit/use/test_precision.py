from contextlib import ExitStack

import pytest
import torch
from torch import backends

from cnnlab.use.precision import PRECISION_SCOPES, Float32Override, use_float32

CPU = torch.device("cpu")


def read_flags():
    return [scope.fp32_precision for scope in PRECISION_SCOPES]


@pytest.fixture(autouse=True)
def enable_tf32_convolutions(monkeypatch):
    """This is PyTorch's default, which an earlier test's `set_precision` may have changed."""
    monkeypatch.setattr(backends.cudnn, "allow_tf32", True)


def test_tf32_is_disabled_and_then_restored():
    expected_flags = read_flags()
    assert backends.cudnn.conv.fp32_precision == "tf32"
    with use_float32(CPU):
        assert set(read_flags()) == {"ieee"}
    assert read_flags() == expected_flags
    assert backends.cudnn.allow_tf32


def test_flags_are_restored_after_an_exception():
    expected_flags = read_flags()
    with pytest.raises(ZeroDivisionError), use_float32(CPU):
        raise ZeroDivisionError
    assert read_flags() == expected_flags


def test_inherited_flags_still_inherit_afterwards():
    expected_flags = read_flags()
    with backends.flags("tf32"), use_float32(CPU):
        assert set(read_flags()) == {"ieee"}
    assert read_flags() == expected_flags


def test_overlapping_calls_restore_the_flags_when_the_last_exits():
    expected_flags, override = read_flags(), Float32Override()
    with ExitStack() as first_call, ExitStack() as second_call:
        first_call.enter_context(override)
        second_call.enter_context(override)
        first_call.close()
        assert set(read_flags()) == {"ieee"}
    assert read_flags() == expected_flags


def test_autocast_is_disabled_and_then_restored():
    matrix = torch.ones(2, 2)
    with torch.autocast("cpu"):
        with use_float32(CPU):
            assert (matrix @ matrix).dtype == torch.float32
        assert (matrix @ matrix).dtype == torch.bfloat16
