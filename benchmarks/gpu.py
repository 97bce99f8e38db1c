"""Time training on a GPU against plain PyTorch on the same device, and check it against the CPU.

The images are random, so it needs no dataset, and neither DVC, MLflow nor albumentations.
"""

import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import numpy as np
import torch
from torch.nn import functional as F

from cnnlab.augment.policy import Policy
from cnnlab.core.config import Train
from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.files import compute_file_digest, write_json
from cnnlab.models.build import build_network
from cnnlab.models.device import configure_training_process, select_device
from cnnlab.preprocess.dataset import Dataset
from cnnlab.report.markdown import format_table
from cnnlab.train.executors.dispatch import train_seeds
from cnnlab.train.job import Job
from cnnlab.train.loop import iterate_epochs, train_model

DISTORT = Policy([{"Distort": {"rotation": 10, "shift": 0.1}}])
REGULARIZED = {"batchnorm": True, "dropout": 0.2, "schedule": "cosine", "seeds": [0, 1, 2, 3]}
TIMM = {"model": "timm/resnet18.a1_in1k", "pretrained": False, "frozen": False}
# name: image size, channel count, steps per epoch, train settings, and an optional policy
RECIPES = {
    "mlp": (20, 1, 2000, {"model": "mlp", "optimizer": "sgd", "batch_size": 8}),
    "lenet5": (32, 1, 900, {}),
    "lenet5, four seeds": (32, 1, 900, {"seeds": [0, 1, 2, 3]}),
    "lenet5, 20 seeds": (32, 1, 900, {"seeds": list(range(20))}),
    "lenet5, remedies": (32, 1, 900, REGULARIZED, DISTORT),
    "convnet": (224, 3, 50, {"model": "convnet", "batch_size": 32}),
    "resnet": (128, 3, 50, {"model": "resnet"}),
    "resnet, bfloat16": (128, 3, 50, {"model": "resnet", "precision": "bfloat16"}),
    "capsules, tf32": (28, 1, 100, {"model": "capsules", "batch_size": 120, "precision": "tf32"}),
    "timm resnet18": (128, 3, 50, TIMM),
}


def write_random_dataset(directory, image_count, size, channels):
    rng, shape = np.random.default_rng(0), (image_count, size, size, channels)
    directory.mkdir()
    np.save(directory / "images.npy", rng.integers(0, 256, shape, np.uint8))
    np.save(directory / "labels.npy", rng.integers(0, 10, image_count))
    np.save(directory / "splits.npy", np.zeros((1, image_count), np.int8))
    inputs = {"classes": [*"0123456789"], "channels": channels, "size": size, "resize": "smooth"}
    inputs |= {"offset": [0] * channels, "divisor": [255] * channels}
    digests = dict.fromkeys(["images_digest", "digest", "test_digest"], "")
    write_json(directory / "dataset.json", {"inputs": [inputs]} | digests)
    return Dataset(directory)


def measure_pytorch_rate(job):
    """With PyTorch's defaults, the images on the device, no augmentation, and one seed."""
    train_config, device, end_times = job.train_config, job.device, []
    images = torch.from_numpy(job.dataset.get_images()[:]).to(device)
    images = (images.permute(0, 3, 1, 2) / 255).contiguous()
    labels = torch.from_numpy(job.dataset.get_labels("train")).to(device)
    network = build_network(job.dataset.inputs, train_config).to(device)
    optimizer_class = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[train_config.optimizer]
    optimizer = optimizer_class(network.parameters(), train_config.lr)
    for _ in range(train_config.epochs):
        for batch in torch.randperm(len(images), device=device).split(train_config.batch_size):
            optimizer.zero_grad()
            (loss := F.cross_entropy(network(images[batch]), labels[batch])).backward()
            optimizer.step()
        loss.item()
        end_times.append(time.perf_counter())
    return len(images) / median(end - start for start, end in pairwise(end_times))


def measure_cnnlab_rate(job, directory):
    """Over all seeds, from the end of the first epoch that any seed finishes."""
    end_times = []
    train_seeds(job, directory, lambda seed, metrics: end_times.append(time.perf_counter()))
    # The first epochs of the other seeds overlap the untimed one, so they are not counted.
    epoch_count = len(end_times) - len(job.train_config.seeds)
    return epoch_count * job.dataset.count_images("train") / (end_times[-1] - end_times[0])


def run_checks(job, directory):
    """The relative difference from the CPU's loss, and whether a resumed run is identical."""
    short_config = job.train_config.model_copy(update={"epochs": 2, "steps": 3})
    job = replace(job, train_config=short_config)
    cpu_job = replace(job, device=torch.device("cpu"))
    expected = next(iterate_epochs(cpu_job, 0, directory / "cpu")).metrics["running_loss"]
    actual = next(iterate_epochs(job, 0, directory / "resumed")).metrics["running_loss"]
    digests = set()
    for name in "resumed", "uninterrupted":
        train_model(job, 0, directory / name)
        digests.add(compute_file_digest(directory / name / "model.safetensors"))
    return [f"{abs(actual / expected - 1):.0e}", "yes" if len(digests) == 1 else "NO"]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(RECIPES)))
@exit_on_user_error()
def main(names):
    device, jobs, rows = select_device(), {}, {}
    with TemporaryDirectory() as temporary_path:
        for name in names or RECIPES:  # the peer runs before this process is made deterministic
            size, channels, step_count, settings, *policy = RECIPES[name]
            train_config = Train(**{"epochs": 4, "seeds": [0], "watch": []} | settings)
            image_count = step_count * train_config.batch_size
            dataset = write_random_dataset(Path(temporary_path, name), image_count, size, channels)
            jobs[name] = job = Job(dataset, train_config, *policy, device=device)
            peer_rate = measure_pytorch_rate(job)
            rate = measure_cnnlab_rate(job, dataset.directory / "timed")
            rows[name] = [name, f"{rate:,.0f}", f"{peer_rate:,.0f}", f"{rate / peer_rate:.1f}x"]
            click.echo(rows[name], err=True)
        configure_training_process(torch.get_num_threads())
        for name, job in jobs.items():
            rows[name] += run_checks(job, job.dataset.directory)
    device_name = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    header = ["Recipe", "cnnlab", "PyTorch", "Ratio", "Loss against the CPU's", "Resumes exactly"]
    click.echo(f"{device_name}, torch {torch.__version__}; images per second")
    click.echo(format_table(header, rows.values()))


if __name__ == "__main__":
    main()
