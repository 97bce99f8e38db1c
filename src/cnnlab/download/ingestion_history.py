"""Read the order in which version 1.0.0 first saw each image, which determined its splits."""

from pathlib import Path
from typing import Literal

from cnnlab.core.files import read_json
from cnnlab.core.paths import METRICS_DIRECTORY, get_state_directory
from cnnlab.core.schema import Schema, parse_schema
from cnnlab.download.manifest import ManifestEntry

HASH_PREFIX_LENGTH = 12


class IngestionHistory(Schema):
    version: Literal[1] = 1
    batches: list[str] = []  # space-separated hash prefixes


def get_history_path(dataset_name: str) -> Path:
    """Return a path in the original project, also for a queued experiment that runs in a copy."""
    return get_state_directory().parent / METRICS_DIRECTORY / "arrivals" / f"{dataset_name}.json"


def assign_ingestion_batches(entries: list[ManifestEntry], history_path: Path) -> None:
    """Set each entry's `arrival` to the index of its batch, or to -1 if it is in none."""
    batches = []
    if history_path.exists():
        batches = parse_schema(IngestionHistory, read_json(history_path), history_path).batches
    batch_indices = {
        prefix: index for index, batch in enumerate(batches) for prefix in batch.split()
    }
    for entry in entries:
        entry.arrival = batch_indices.get(entry.hash[:HASH_PREFIX_LENGTH], -1)
