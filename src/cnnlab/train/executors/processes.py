"""Worker startup options. This module imports no PyTorch, so workers can start before it loads."""

import multiprocessing
import os
import signal
import sys
from importlib.util import find_spec
from typing import Any


def get_ray_address() -> str:
    return os.environ.get("CNNLAB_RAY_ADDRESS", "")


def get_worker_context(*preloaded_modules: str) -> Any:
    """CUDA and threads do not survive a fork, so workers fork from a server that uses neither.

    The first call starts the fork server, which imports `preloaded_modules` once for all workers.
    """
    for name in preloaded_modules:
        if find_spec(name) is None:  # the fork server would ignore the ImportError
            raise ModuleNotFoundError(f"Cannot preload {name!r}: no such module.", name=name)
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker

    # Optimizers import torch._dynamo on first use.
    forkserver.set_forkserver_preload([*preloaded_modules, "torch._dynamo"])
    resource_tracker.ensure_running()
    # The server inherits this signal mask, so Ctrl-C cannot interrupt its imports.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    forkserver.ensure_running()
    signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
    return multiprocessing.get_context("forkserver")
