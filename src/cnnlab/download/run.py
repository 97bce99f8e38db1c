"""The download stage: download a built-in dataset, or ingest a custom one."""

from collections.abc import Callable
from pathlib import Path

from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.integrity import write_checksums
from cnnlab.core.paths import get_state_directory
from cnnlab.core.schema import format_suggestion
from cnnlab.core.stage_settings import write_settings
from cnnlab.download.fetch import fetch_file
from cnnlab.download.ingest import ingest_images
from cnnlab.download.ingestion_history import assign_ingestion_batches, get_history_path
from cnnlab.download.manifest import Download, ManifestEntry
from cnnlab.download.readers.base import SourceFiles
from cnnlab.download.readers.registry import READERS
from cnnlab.download.source import is_built_in, load_source


def run_download(experiment: Experiment, log: Callable[[str], None] = print) -> None:
    name = experiment.config.data.name
    output_directory = experiment.get_output_directory("download")
    cache_directory = get_state_directory() / "downloads"
    entries = download_dataset(Path("data", name), cache_directory, output_directory)
    write_settings(experiment, "download")
    write_checksums(output_directory)
    log(f"{name}: {sum(entry.status == 'used' for entry in entries):,} images")


def download_dataset(
    data_path: Path, cache_directory: Path, output_directory: Path
) -> list[ManifestEntry]:
    """Write the manifest of `data_path`, which is data/NAME, to `output_directory`."""
    if not data_path.exists():
        valid_names = sorted(path.name for path in data_path.parent.glob("[!.]*"))
        raise UserError(
            f"data.name is {data_path.name!r}, but {data_path} does not exist. "
            f"{format_suggestion(data_path.name, valid_names)}"
        )
    if is_built_in(data_path):
        return download_source(data_path, cache_directory, output_directory)
    entries = ingest_images(data_path, output_directory)
    assign_ingestion_batches(entries, get_history_path(data_path.name))
    Download(output_directory).write_manifest(entries, data_path)
    return entries


def download_source(
    data_directory: Path, cache_directory: Path, output_directory: Path
) -> list[ManifestEntry]:
    def fetch_dataset_file(dataset_name: str, file_name: str) -> Path:
        dataset_source = load_source(data_directory.with_name(dataset_name))
        return fetch_file(dataset_name, dataset_source, file_name, cache_directory / dataset_name)

    source = load_source(data_directory)
    files = SourceFiles(
        data_directory=data_directory,
        paths=[fetch_dataset_file(data_directory.name, file_name) for file_name in source.files],
        settings=source,
        member_pattern=source.members,
        fetch_file=fetch_dataset_file,
    )
    reader = READERS[source.format]
    output_directory.mkdir(parents=True, exist_ok=True)
    entries = reader.read(files, output_directory)
    Download(output_directory).write_manifest(entries, packed=reader.packed)
    return entries
