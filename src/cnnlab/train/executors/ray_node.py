"""The Ray task that trains a model on a cluster node."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from filelock import FileLock

from cnnlab.core.errors import UserError
from cnnlab.core.files import atomic_write
from cnnlab.core.versions import get_library_versions
from cnnlab.models.device import configure_training_process
from cnnlab.preprocess.dataset import Dataset
from cnnlab.train.job import Job
from cnnlab.train.loop import iterate_epochs
from cnnlab.train.record import EpochResult, ModelRecord


class RemoteDataset(NamedTuple):
    """A dataset's files in Ray's object store."""

    key: str
    chunk_refs: dict[str, list[Any]]  # by file name


class TrainingRequest(NamedTuple):
    job: Job
    seed: int
    directory_name: str  # of the model's outputs
    thread_count: int
    dataset: RemoteDataset
    library_versions: dict[str, str]  # of the driver


def train_on_node(
    request: TrainingRequest, checkpoint: bytes | None
) -> Iterator[tuple[EpochResult, dict[str, bytes]]]:
    """Yield each epoch's result, and the files that it wrote."""
    check_library_versions(request.library_versions)
    configure_training_process(request.thread_count)
    dataset_directory, source = fetch_dataset(request.dataset), request.job.dataset
    features = source.features and dataset_directory / "images.npy"
    job = replace(request.job, dataset=Dataset(dataset_directory, source.fold, features))
    with TemporaryDirectory() as temporary_path:
        record = ModelRecord(Path(temporary_path, request.directory_name))
        if checkpoint:
            record.checkpoint_file.write_bytes(checkpoint)
        for epoch in iterate_epochs(job, request.seed, record.directory):
            yield epoch, pop_files(Path(temporary_path))


def check_library_versions(expected_versions: dict[str, str]) -> None:
    for library, version in get_library_versions().items():
        if version != expected_versions[library]:
            raise UserError(
                f"A Ray node has {library} {version}, but this machine has "
                f"{expected_versions[library]}. Install the same uv.lock on both."
            )


def fetch_dataset(dataset: RemoteDataset) -> Path:
    """Write the files once per node, under the runtime working_dir, which Ray garbage-collects."""
    import ray

    directory = Path("data", dataset.key).resolve()
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        for name, chunk_refs in dataset.chunk_refs.items():
            if not (directory / name).exists():
                with (
                    atomic_write(directory / name) as temporary_path,
                    temporary_path.open("wb") as file,
                ):
                    file.writelines(map(ray.get, chunk_refs))
    return directory


def pop_files(directory: Path) -> dict[str, bytes]:
    """Read and delete every file under `directory`."""
    files = {}
    for path in [path for path in directory.rglob("*") if path.is_file()]:
        files[path.relative_to(directory).as_posix()] = path.read_bytes()
        path.unlink()
    return files
