"""The download stage's output: a manifest with one row per file, and the images' location."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from cnnlab.core.csv_io import read_csv, write_csv
from cnnlab.core.files import read_json, write_json

# The concatenated images of archives, so that no member name is ever used as a file system path.
UNPACKED_FILE = "unpacked.bin"
TRIAL_COLUMNS = ["run", "support", "query"]

# table, litter: not an image. broken: an unreadable or missing image. rejected: an excluded image.
ExcludedStatus = Literal["table", "litter", "broken", "rejected"]


@dataclass(slots=True)
class ManifestEntry:
    """The fields are the columns of manifest.csv."""

    path: str
    label: str = ""
    split: str = ""  # empty unless the dataset predefines it
    group: str = ""
    hash: str = ""
    arrival: int = 0  # the index of its ingestion batch; see ingestion_history.py
    offset: int = -1  # in UNPACKED_FILE, for an archive member
    size: int = 0
    status: Literal["used", ExcludedStatus] = "used"
    reason: str = ""

    def exclude_entry(self, status: ExcludedStatus, reason: str) -> None:
        self.status, self.reason = status, reason


class Origin(NamedTuple):
    directory: str | None  # of the images that are not in UNPACKED_FILE
    packed: bool  # see readers/mnist.py


@dataclass(frozen=True)
class Download:
    directory: Path

    def write_manifest(
        self,
        entries: list[ManifestEntry],
        source_directory: Path | None = None,
        packed: bool = False,
    ) -> None:
        columns = {
            name: [getattr(entry, name) for entry in entries] for name in ManifestEntry.__slots__
        }
        write_csv(self.directory / "manifest.csv", pd.DataFrame(columns))
        origin = {"folder": source_directory and source_directory.as_posix(), "packed": packed}
        write_json(self.directory / "origin.json", origin)

    def read_manifest(self) -> pd.DataFrame:
        text_columns = ["path", "label", "split", "group", "hash", "status", "reason"]
        return read_csv(self.directory / "manifest.csv", text_columns)

    def read_origin(self) -> Origin:
        origin = read_json(self.directory / "origin.json")
        return Origin(origin["folder"], origin["packed"])

    def write_official_trials(self, trials: list[tuple[str, str, str]]) -> None:
        write_csv(self.directory / "runs.csv", pd.DataFrame(trials, columns=TRIAL_COLUMNS))

    def read_official_trials(self) -> pd.DataFrame | None:
        """Return the predefined one-shot trials, if any: episode, support path and query path."""
        path = self.directory / "runs.csv"
        return read_csv(path, TRIAL_COLUMNS) if path.exists() else None

    def read_unpacked(self, offset: int, size: int) -> bytes:
        with (self.directory / UNPACKED_FILE).open("rb") as file:
            file.seek(offset)
            return file.read(size)
