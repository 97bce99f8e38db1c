"""Measure the time to 99% accuracy on MNIST, and the overhead of augmentation for LeNet-5."""

import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import click
import torch
from torch import nn

from benchmarks.with_pytorch import to_channels_first
from benchmarks.work import WORK_DIRECTORY, fetch_dataset, scale_pixels
from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.study import load_study
from cnnlab.models.device import configure_training_process
from cnnlab.preprocess.run import build_dataset
from cnnlab.report.markdown import format_table
from cnnlab.train.acceleration.plan import select_execution_plan
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model

SEEDS = range(5)


def load_standardized_images(dataset, split):
    return to_channels_first((scale_pixels(dataset.get_images(split)[:]) - 0.1307) / 0.3081)


def train_published_recipe(dataset, seed):
    """The seconds and test accuracy of tuomaso/train_mnist_fast, excluding data loading."""
    images, test_images = (load_standardized_images(dataset, split) for split in ("train", "test"))
    labels, test_labels = torch.from_numpy(dataset.get_labels("train")), dataset.get_labels("test")
    start_time = time.perf_counter()
    torch.manual_seed(seed)
    network = nn.Sequential(
        *(nn.Conv2d(1, 24, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(24, 32, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(800, 256), nn.ReLU(), nn.Linear(256, 10)),
    )
    batches = torch.randperm(len(images)).split(256)
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.7, 0.9))
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.01, len(batches), cycle_momentum=False
    )
    for indices in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images[indices]), labels[indices]).backward()
        optimizer.step()
        scheduler.step()
    with torch.no_grad():
        predictions = torch.cat([network(batch).argmax(1) for batch in test_images.split(250)])
    return time.perf_counter() - start_time, (predictions.numpy() == test_labels).mean()


def time_epochs(job, seed):
    """Each epoch's cumulative seconds and metrics."""
    configure_training_process(select_execution_plan(job).thread_count)
    epochs, start_time = [], time.perf_counter()

    def record_epoch(metrics):
        epochs.append((time.perf_counter() - start_time, metrics))

    with tempfile.TemporaryDirectory() as directory:
        train_model(job, seed, Path(directory, "seed"), record_epoch)
    return epochs


def prepare_experiment(name):
    """The dataset and train section of an experiment in the study `modern`."""
    config = load_study("modern").experiments[f"modern/{name}"].config
    fetch_dataset("mnist")
    output_directory = WORK_DIRECTORY / f"{name}-images"
    dataset = build_dataset(WORK_DIRECTORY / "mnist", config.preprocess, output_directory)
    return dataset, config.train


def create_worker():
    return ProcessPoolExecutor(1, get_context("spawn"))


def measure_time_to_accuracy():
    """The two recipes alternate, after one warm-up run each."""
    dataset, train_config = prepare_experiment("quick")
    job = Job(dataset, train_config.model_copy(update={"watch": ["test"]}))
    runs = {"Published": [], "cnnlab": []}
    with create_worker() as published_worker, create_worker() as cnnlab_worker:
        for seed in [0, *SEEDS]:
            future = published_worker.submit(train_published_recipe, dataset, seed)
            runs["Published"].append(future.result())
            [(seconds, metrics)] = cnnlab_worker.submit(time_epochs, job, seed).result()
            runs["cnnlab"].append((seconds, metrics["test_accuracy"]))
    rows = []
    for name, (_, *timed_runs) in runs.items():
        seconds, accuracies = zip(*timed_runs, strict=True)
        mean_seconds, mean_accuracy = statistics.fmean(seconds), statistics.fmean(accuracies)
        rows.append([name, f"{mean_seconds:.2f}", f"{mean_accuracy:.2%}", f"{min(accuracies):.2%}"])
    click.echo(format_table(["Recipe", "Mean seconds", "Mean accuracy", "Worst seed"], rows))


def measure_augmentation_overhead():
    """The median epoch duration over two rounds, excluding each first epoch."""
    dataset, train_config = prepare_experiment("lenet5")
    train_config = train_config.model_copy(update={"epochs": 4})
    durations = {"none": [], "affine": []}
    for policy_name in [*durations] * 2:
        epochs = time_epochs(Job(dataset, train_config, Policy(resolve_policy(policy_name))), 0)
        durations[policy_name] += [end - start for (start, _), (end, _) in pairwise(epochs)]
    baseline, augmented = map(statistics.median, durations.values())
    row = [f"{baseline:.2f}", f"{augmented:.2f}", f"{augmented / baseline:.2f}x"]
    click.echo(format_table(["Unaugmented epoch, s", "Augmented, s", "Ratio"], [row]))


BENCHMARKS = {"race": measure_time_to_accuracy, "augment": measure_augmentation_overhead}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@exit_on_user_error()
def main(names):
    for name in names or BENCHMARKS:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
