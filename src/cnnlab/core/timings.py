"""Timings by result id. They differ in every run, so they are stored outside DVC's outputs."""

from pathlib import Path
from typing import Any

from cnnlab.core.files import read_json, write_json
from cnnlab.core.paths import get_state_directory


def get_timings_path(result_id: str) -> Path:
    return get_state_directory() / "timings" / f"{result_id}.json"


def read_timings(result_id: str) -> dict[str, Any]:
    """Empty for a result that was computed on another machine."""
    path = get_timings_path(result_id)
    return read_json(path) if path.exists() else {}


def add_timings(result_id: str, **values: object) -> None:
    write_json(get_timings_path(result_id), read_timings(result_id) | values)
