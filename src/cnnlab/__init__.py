"""Does this change to an image model help?"""

import atexit
import faulthandler
import gc
import os
import sys
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cnnlab.compare.difference import compare_results
    from cnnlab.core.errors import UserError
    from cnnlab.gallery.gallery import Gallery
    from cnnlab.results.outcome_files import load_result
    from cnnlab.use.classifier import Classifier

__all__ = ["Classifier", "Gallery", "UserError", "compare_results", "load_result"]

# Imported on first access, because most of them load PyTorch or NumPy.
_EXPORT_MODULES = {
    "Classifier": "cnnlab.use.classifier",
    "Gallery": "cnnlab.gallery.gallery",
    "UserError": "cnnlab.core.errors",
    "compare_results": "cnnlab.compare.difference",
    "load_result": "cnnlab.results.outcome_files",
}

START_TIME_NS = time.time_ns()  # before any other module of the package is imported
PACKAGE = Path(__file__).parent
INSTALLED = (PACKAGE / "template").is_dir()  # from a wheel, and not run from a checkout
TEMPLATE = PACKAGE / "template" if INSTALLED else PACKAGE.parents[1]  # a project's files

# These libraries send telemetry or check for updates unless these are set before their import.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'cnnlab' has no attribute {name!r}")
    return resolve_name(f"{_EXPORT_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def start_quickly() -> None:
    """Reduce garbage collection during imports and at exit, which takes a third of a short stage.

    It changes global state, so call it only in a process that cnnlab started.
    """
    from tqdm import tqdm

    # Its daemon thread is woken at exit but not joined, so it would run during finalization.
    tqdm.monitor_interval = 0
    enable_crash_tracebacks()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    atexit.register(suppress_triton_leak_report)


def enable_crash_tracebacks() -> None:
    """On a fatal signal, this process and its Python subprocesses print each thread's stack."""
    os.environ["PYTHONFAULTHANDLER"] = "1"
    if not faulthandler.is_enabled():
        faulthandler.enable(2)


def suppress_triton_leak_report() -> None:
    """Redirect file descriptor 2 to the null device at exit, and keep `sys.stderr` on a duplicate.

    PyTorch imports Triton, whose nanobind bindings report the objects that `gc.freeze` keeps
    alive as leaks. They write to descriptor 2 after finalization, with no option to disable it.
    """
    if "triton" in sys.modules:
        sys.stderr.flush()
        sys.stderr = os.fdopen(os.dup(2), "w", 1, errors="backslashreplace", closefd=False)
        faulthandler.enable(sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
