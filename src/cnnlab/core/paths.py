"""Paths in a project."""

import os
from pathlib import Path

from cnnlab.core.errors import UserError

ARTIFACTS_DIRECTORY = Path("artifacts")
METRICS_DIRECTORY = Path("metrics")
STUDIES_PIPELINE = Path("studies/dvc.yaml")


def get_state_directory() -> Path:
    """Machine-local state: checkpoints, timings, downloads and MLflow's store.

    A queued experiment runs in a temporary copy of the project; DVC_ROOT is then the original.
    """
    return Path(os.environ.get("DVC_ROOT", ".")).resolve() / ".cnnlab"


def find_project_root() -> Path:
    for directory in (Path.cwd(), *Path.cwd().parents):
        if (directory / "params.yaml").is_file() and (directory / "dvc.yaml").is_file():
            return directory
    raise UserError(
        f"Neither {Path.cwd()} nor a parent directory contains dvc.yaml and params.yaml. "
        "Run the command inside a cnnlab project."
    )
