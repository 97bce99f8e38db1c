"""Unfinished runs are kept outside the stage's output directory, which DVC deletes before a run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from cnnlab import PACKAGE
from cnnlab.core.code_digest import compute_code_digest
from cnnlab.core.files import atomic_write, compute_digest
from cnnlab.core.integrity import write_checksums
from cnnlab.core.versions import get_library_versions
from cnnlab.models.custom import compute_custom_model_digest
from cnnlab.train.acceleration.plan import select_execution_plan
from cnnlab.train.causes import TRAINING_PACKAGES
from cnnlab.train.executors.processes import get_ray_address
from cnnlab.train.job import Job


def compute_resume_key(job: Job, settings: object) -> str:
    """A digest of everything that affects the weights. Checkpoints are looked up by it."""
    code = [
        compute_code_digest(PACKAGE / name for name in TRAINING_PACKAGES),
        compute_custom_model_digest(job.train_config.model),
    ]
    thread_count = select_execution_plan(job).thread_count
    machine = [job.device.type, thread_count, job.ranks.world_size, bool(get_ray_address())]
    # The name of the cached features identifies the device that extracted them.
    data = [job.dataset.metadata.digest, job.dataset.features and job.dataset.features.name]
    return compute_digest(settings, data, machine, code, get_library_versions())


@contextmanager
def lock_work_directory(work_directory: Path) -> Iterator[None]:
    """The directory is kept after a failure, and removed after a success."""
    work_directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(work_directory.with_suffix(".lock")):
        yield
        # Renamed first, because a partly deleted directory would look like an unfinished run.
        with TemporaryDirectory(dir=work_directory.parent) as trash:
            work_directory.rename(Path(trash) / "finished")


def collect_outputs(work_directory: Path, output_directory: Path) -> None:
    """Copy the finished models, without checkpoints and temporary files."""
    staging_directory = output_directory.with_name(f".0.{output_directory.name}")
    shutil.rmtree(staging_directory, ignore_errors=True)
    for file in work_directory.rglob("[!.]*"):
        if file.is_file() and file.suffix != ".checkpoint":
            with atomic_write(staging_directory / file.relative_to(work_directory)) as destination:
                shutil.copyfile(file, destination)
    write_checksums(staging_directory)
    shutil.rmtree(output_directory, ignore_errors=True)
    staging_directory.rename(output_directory)
