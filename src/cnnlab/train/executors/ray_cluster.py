"""Train on a Ray cluster, without a shared file system.

The code is uploaded with the job, and the dataset once per node. Each epoch returns its files and
its checkpoint, so a task whose worker fails resumes on another worker.
"""

import logging
import os
import shutil
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from cnnlab import PACKAGE
from cnnlab.core.errors import UserError
from cnnlab.core.files import atomic_write, compute_digest
from cnnlab.core.registry import CUSTOM_PREFIX
from cnnlab.core.versions import get_library_versions
from cnnlab.preprocess.dataset import Dataset
from cnnlab.train.acceleration.plan import MODELS_PER_GPU, select_execution_plan
from cnnlab.train.executors.local import EpochIterator
from cnnlab.train.executors.ray_node import RemoteDataset, TrainingRequest, train_on_node
from cnnlab.train.job import Job
from cnnlab.train.record import EpochResult, ModelRecord

try:
    import ray
    from ray.exceptions import AuthenticationError, RayError, RayTaskError
except ImportError:
    raise UserError("CNNLAB_RAY_ADDRESS requires Ray. Install cnnlab[cluster].") from None

MAX_ATTEMPTS = 3  # consecutive failures without a new epoch
CHUNK_BYTES = 2**26


class TaskResources(NamedTuple):
    num_cpus: int  # also the task's thread count
    num_gpus: float


@contextmanager
def connect_driver(address: str, runtime_env: dict[str, str] | None = None) -> Iterator[None]:
    try:
        ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except AuthenticationError:
        raise UserError(
            f"The Ray cluster at CNNLAB_RAY_ADDRESS ({address}) needs the same authentication "
            "token as this machine, whose token is missing or differs. Copy ~/.ray/auth_token "
            "from the head node. RAY_AUTH_MODE must also be the same on both."
        ) from None
    except (ConnectionError, ValueError) as error:
        raise UserError(
            f"CNNLAB_RAY_ADDRESS is {address}, but connecting to it failed: {error!s:.300}"
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def list_node_resources() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


@cache
def select_cluster_device(address: str) -> torch.device:
    """Cached, so that all trials of a search get the device of its key, even if a node joins."""
    if os.environ.get("CNNLAB_DEVICE") == "cpu":
        return torch.device("cpu")
    with connect_driver(address):
        has_gpu = any("GPU" in resources for resources in list_node_resources())
    return torch.device("cuda" if has_gpu else "cpu")


def compute_task_resources(job: Job) -> TaskResources:
    plan = select_execution_plan(job)
    gpu_fraction = (job.device.type == "cuda") / (MODELS_PER_GPU if plan.shares_device else 1)
    return TaskResources(plan.thread_count, gpu_fraction)


def count_slots(task: TaskResources, nodes: list[dict[str, float]]) -> int:
    """The number of such tasks that fit on `nodes` at once. Ray would queue forever on none."""
    slot_count = 0
    for node in nodes:
        cpu_slots = node.get("CPU", 0) // task.num_cpus
        gpu_slots = node.get("GPU", 0) // task.num_gpus if task.num_gpus else cpu_slots
        slot_count += int(min(cpu_slots, gpu_slots))
    if not slot_count:
        gpu = " and the GPU" if task.num_gpus else ""
        raise UserError(
            f"No node of the Ray cluster has the {task.num_cpus} cores{gpu} that this model "
            "requires. Add such a node, or lower CNNLAB_CORES."
        )
    return slot_count


@contextmanager
def connect_cluster(address: str, job: Job) -> Iterator[tuple[int, EpochIterator]]:
    """The number of models like `job` that the cluster trains at once, and its EpochIterator."""
    with TemporaryDirectory() as code_directory:
        ignore_bytecode = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE, Path(code_directory, "cnnlab"), ignore=ignore_bytecode)
        if Path(CUSTOM_PREFIX).is_dir():
            shutil.copytree(CUSTOM_PREFIX, Path(code_directory, CUSTOM_PREFIX))
        with (
            connect_driver(address, {"working_dir": code_directory}),
            closing(Cluster()) as cluster,
        ):
            yield count_slots(compute_task_resources(job), cluster.nodes), cluster.iterate_epochs


class Cluster:
    def __init__(self) -> None:
        self.nodes = list_node_resources()
        self._remote_datasets: dict[str, RemoteDataset] = {}
        self._active_tasks: set[Any] = set()
        self._condition, self._is_closed = threading.Condition(), False

    def close(self) -> None:
        """Cancel the active tasks and wait for their consumers, which must not outlive Ray."""
        with self._condition:
            self._is_closed = True
            for task in self._active_tasks:
                ray.cancel(task, force=True)
            self._condition.wait_for(lambda: not self._active_tasks)

    def iterate_epochs(self, job: Job, seed: int, directory: Path) -> Generator[EpochResult]:
        last_epoch, failure_count = 0.0, 0
        while True:
            try:
                with self._submit_task(job, seed, directory) as task:
                    for epoch, files in map(ray.get, task):
                        write_files(directory.parent, files)
                        if epoch.metrics["epoch"] > last_epoch:  # a retry replays its history
                            last_epoch, failure_count = epoch.metrics["epoch"], 0
                            yield epoch
                return
            except RayError as error:
                if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
                    raise error.cause from None  # raised by training, so a retry would fail too
                if (failure_count := failure_count + 1) == MAX_ATTEMPTS:
                    raise ConnectionError(
                        f"The Ray task of seed {seed} failed {MAX_ATTEMPTS} times in a row "
                        f"({type(error).__name__}). See `ray status`, and run again to resume."
                    ) from None

    @contextmanager
    def _submit_task(self, job: Job, seed: int, directory: Path) -> Iterator[Any]:
        checkpoint_file = ModelRecord(directory).checkpoint_file
        checkpoint = checkpoint_file.read_bytes() if checkpoint_file.exists() else None
        with self._condition:
            if self._is_closed:
                raise CancelledError
            resources = compute_task_resources(job)  # the trials of a search can differ in them
            count_slots(resources, self.nodes)
            remote_function = ray.remote(**resources._asdict(), max_retries=0)(train_on_node)
            request = TrainingRequest(
                job,
                seed,
                directory.name,
                resources.num_cpus,
                self._upload_dataset(job.dataset),
                get_library_versions(),
            )
            self._active_tasks.add(task := remote_function.remote(request, checkpoint))
        try:
            yield task
        finally:
            with self._condition:
                ray.cancel(task)
                self._active_tasks.remove(task)
                self._condition.notify()

    def _upload_dataset(self, dataset: Dataset) -> RemoteDataset:
        if (key := compute_dataset_key(dataset)) not in self._remote_datasets:
            paths = {path.name: path for path in dataset.directory.iterdir()}
            paths["images.npy"] = dataset.get_images().path  # the cached features, if any
            chunk_refs = {name: upload_file(path) for name, path in paths.items()}
            self._remote_datasets[key] = RemoteDataset(key, chunk_refs)
        return self._remote_datasets[key]


def compute_dataset_key(dataset: Dataset) -> str:
    return compute_digest(dataset.metadata.model_dump(), dataset.features and dataset.features.name)


def upload_file(path: Path) -> list[Any]:
    """Put the file in Ray's object store in chunks, and return their references."""
    with path.open("rb") as file:
        return [ray.put(chunk) for chunk in iter(lambda: file.read(CHUNK_BYTES), b"")]


def write_files(directory: Path, files: dict[str, bytes]) -> None:
    """The checkpoint is written last, because it marks the epoch's other files as complete."""
    for name in sorted(files, key=lambda name: name.endswith(".checkpoint")):
        with atomic_write(directory / name) as temporary_path:
            temporary_path.write_bytes(files[name])
