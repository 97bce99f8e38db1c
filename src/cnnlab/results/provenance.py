"""The commit and the Python version that produced a study's committed results."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cnnlab.core.files import read_json, write_json
from cnnlab.core.paths import METRICS_DIRECTORY
from cnnlab.core.schema import Schema, parse_schema


class Provenance(Schema):
    version: Literal[1] = 1
    # None if the code was modified, or was not in the repository.
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")] | None
    python: Annotated[str, Field(pattern=r"^\d+\.\d+$")]
    results_digest: str  # of the results that this record describes


def get_provenance_path(study_name: str) -> Path:
    return METRICS_DIRECTORY / "provenance" / f"{study_name}.json"


def read_provenance(study_name: str, project: Path = Path()) -> Provenance | None:
    path = project / get_provenance_path(study_name)
    return parse_schema(Provenance, read_json(path), path) if path.exists() else None


def write_provenance(study_name: str, provenance: Provenance) -> None:
    write_json(get_provenance_path(study_name), provenance.model_dump())
