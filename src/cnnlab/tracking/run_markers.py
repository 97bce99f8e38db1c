"""Detect the runs that a killed process left in the state RUNNING.

A process writes a marker file for its runs, and locks it while it is alive. The runs of an
unlocked marker are orphaned. Runs of other projects on a shared server have no marker here.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cnnlab.core.files import compute_digest, write_text
from cnnlab.core.paths import get_state_directory


def get_run_marker_directory() -> Path:
    store_digest = compute_digest(os.environ.get("MLFLOW_TRACKING_URI", ""))
    return get_state_directory() / "open" / store_digest[:16]


@contextmanager
def lock_run_marker(key: str, experiment_id: str) -> Iterator[None]:
    """The marker is left for the next process, since an error may have left the runs RUNNING."""
    marker_file = get_run_marker_directory() / f"{key}.run"
    marker_file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(marker_file.with_suffix(".lock")):
        write_text(marker_file, experiment_id)
        yield


def find_orphaned_runs() -> Iterator[tuple[str, str]]:
    """Yield (key, experiment_id) with the marker locked, and delete the marker afterward."""
    for marker_file in sorted(get_run_marker_directory().glob("[!.]*.run")):
        lock = FileLock(marker_file.with_suffix(".lock"), timeout=0)
        with suppress(Timeout, FileNotFoundError), lock:
            yield marker_file.stem, marker_file.read_text(encoding="utf-8")
            marker_file.unlink()
