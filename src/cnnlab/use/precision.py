"""Run inference in float32, as the evaluate stage does, inside the caller's process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import backends

FLOAT32 = "ieee"
# Each has an `fp32_precision` flag. An unset flag reads as its parent's, so parents come first.
# The legacy `allow_tf32` flags are not used: reading them raises if the caller has set these.
PRECISION_SCOPES: tuple[Any, ...] = (
    backends,
    backends.cudnn,
    backends.cudnn.conv,  # type: ignore[attr-defined]
    backends.cudnn.rnn,
    backends.cuda.matmul,
    backends.mkldnn.conv,  # type: ignore[attr-defined]
    backends.mkldnn.rnn,  # type: ignore[attr-defined]
    backends.mkldnn.matmul,  # type: ignore[attr-defined]
)


class Float32Override:
    """A reference-counted override: the flags are global, and a server calls from many threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0
        self._saved_flags: list[tuple[Any, str]] = []

    def __enter__(self) -> None:
        with self._lock:
            for scope in PRECISION_SCOPES:
                # An inherited value is never written, so that the flag still inherits afterwards.
                if scope.fp32_precision != FLOAT32:
                    self._saved_flags.append((scope, scope.fp32_precision))
                    scope.fp32_precision = FLOAT32
            self._reference_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._reference_count -= 1
            while self._saved_flags and not self._reference_count:
                scope, precision = self._saved_flags.pop()
                scope.fp32_precision = precision


_OVERRIDE = Float32Override()


@contextmanager
def use_float32(device: torch.device) -> Iterator[None]:
    """Disable TF32, which cuDNN uses by default, and autocast. Both are restored on exit."""
    with _OVERRIDE, torch.autocast(device.type, enabled=False):
        yield
