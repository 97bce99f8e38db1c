"""A real Ray cluster of two nodes, on loopback."""

import contextlib
import os
import shutil
import signal
from collections import Counter

import psutil
import pytest

from cnnlab.core.config import Config, Train
from cnnlab.core.errors import UserError
from cnnlab.core.files import write_text
from cnnlab.preprocess.dataset import Dataset
from cnnlab.train.executors.dispatch import run_concurrently, start_executor, train_seeds
from cnnlab.train.executors.distributed import Ranks
from cnnlab.train.executors.ray_node import train_on_node
from cnnlab.train.job import Job, create_job
from cnnlab.train.loop import train_model
from cnnlab.train.resume import compute_resume_key
from support.projects import read_directory_bytes

pytestmark = pytest.mark.xdist_group("ray")

THREAD_REPORTING_MODEL = """
import torch

class Network(torch.nn.Flatten):
    def forward(self, images):
        if self.training:
            raise ValueError(f"thread count {torch.get_num_threads()}")
        return super().forward(images)

def build(inputs, settings):
    return Network()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Without this file, Ray's head queries cloud metadata endpoints, even with usage stats off.
    home_directory = tmp_path_factory.mktemp("home")
    (home_directory / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # binds Ray to 127.0.0.1
        patch.setenv("RAY_worker_niceness", "0")  # other tests would starve niced workers
        patch.setenv("HOME", str(home_directory))
        from ray._private.ray_constants import ENABLE_RAY_CLUSTER
        from ray.cluster_utils import Cluster

        assert not ENABLE_RAY_CLUSTER, "Ray was imported before it was restricted to loopback"
        nodes = Cluster()
        for _ in range(2):
            nodes.add_node(num_cpus=1, include_dashboard=False, object_store_memory=2**27)
        yield nodes
        nodes.shutdown()


def list_training_workers():
    workers = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if train_on_node.__name__ in " ".join(child.cmdline()):
                workers.append(child)
    return workers


def test_results_match_local_training_after_a_worker_is_killed(
    cluster, digits, tmp_path, monkeypatch
):
    train_config = Train(model="mlp", dropout=0.2, batch_size=4, epochs=5, seeds=[0, 1, 2])
    for seed in train_config.seeds:
        train_model(Job(digits, train_config), seed, tmp_path / f"local/seed-{seed}")

    monkeypatch.setenv("CNNLAB_RAY_ADDRESS", cluster.address)
    dataset = Dataset(shutil.copytree(digits.directory, tmp_path / "dataset"))
    images_file, epoch_counts, raylet_pids = dataset.directory / "images.npy", Counter(), set()

    def record_epoch(seed, metrics):
        epoch_counts[seed, metrics["epoch"]] += 1
        if images_file.exists():  # deleting it proves that no node reads the driver's copy
            os.kill(list_training_workers()[0].pid, signal.SIGKILL)
            images_file.unlink()
        raylet_pids.update(worker.ppid() for worker in list_training_workers())

    train_seeds(Job(dataset, train_config), tmp_path / "ray", record_epoch)
    assert epoch_counts == Counter((seed, epoch) for seed in range(3) for epoch in range(1, 6))
    assert len(raylet_pids) == 2, "both nodes train"
    for seed in range(3):
        local, remote = (
            read_directory_bytes(tmp_path / f"{executor}/seed-{seed}")
            for executor in ("local", "ray")
        )
        assert local == remote


def test_pruning_frees_a_node_and_a_failure_cancels_other_tasks(
    cluster, digits, tmp_path, monkeypatch
):
    monkeypatch.setenv("CNNLAB_RAY_ADDRESS", cluster.address)
    train_config = Train(model="mlp", optimizer="sgd", epochs=10_000, fast_path=False)
    long_job = Job(digits, train_config)
    diverging_job = Job(digits, train_config.model_copy(update={"lr": 1e20}))

    def prune_then_fail(executor):
        yield next(executor(long_job, 0, tmp_path / "pruned")).metrics
        yield from executor(diverging_job, 0, tmp_path / "failed")  # reuses the pruned task's node

    units = [lambda executor: executor(long_job, 1, tmp_path / "long"), prune_then_fail]
    with (
        pytest.raises(UserError, match=r"^The loss of seed 0"),
        run_concurrently(long_job, units) as results,
    ):
        list(results)


def test_each_job_gets_its_thread_count_and_is_keyed_by_the_clusters_device(
    cluster, digits, working_directory, monkeypatch
):
    from cnnlab.train.executors.ray_cluster import select_cluster_device  # see `cluster`

    def compute_key(device_name):
        monkeypatch.setenv("CNNLAB_DEVICE", device_name)
        select_cluster_device.cache_clear()
        job = create_job(Config(), digits, [], print, Ranks())
        return job.device.type, compute_resume_key(job, {})

    monkeypatch.setenv("CNNLAB_RAY_ADDRESS", cluster.address)
    monkeypatch.setenv("CNNLAB_CORES", "2")
    write_text(working_directory / "models/threads.py", THREAD_REPORTING_MODEL)
    base_job = Job(digits, Train(model="models/threads.py", fast_path=False))
    large_job = Job(digits, Train(model="models/threads.py", fast_path=False, all_cores=True))
    # The GPU is only declared, and no task uses it.
    node = cluster.add_node(num_cpus=2, num_gpus=1, object_store_memory=2**27)
    try:
        (device_type, gpu_key), (_, cpu_key) = compute_key(""), compute_key("cpu")
        assert device_type == "cuda" and gpu_key != cpu_key
        with start_executor(base_job, 1) as (_, executor):
            with pytest.raises(UserError, match="thread count 2"):
                next(executor(large_job, 0, working_directory / "model"))
            monkeypatch.setenv("CNNLAB_CORES", "3")
            with pytest.raises(UserError, match="No node of the Ray cluster has the 3 cores"):
                next(executor(large_job, 0, working_directory / "model"))
    finally:
        cluster.remove_node(node)
