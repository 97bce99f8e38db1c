"""Time the batchnorm study, from raw data to its report, against the article's implementation.

The article uses a torchvision dataset that resizes on every access, and trains seeds sequentially.
That would take hours, so its time is extrapolated from the first epochs of each experiment.
"""

import gzip
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from benchmarks.work import WORK_DIRECTORY, fetch_dataset
from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.study import load_study
from cnnlab.models.build import build_network
from cnnlab.preprocess.dataset import Inputs
from cnnlab.report.markdown import format_table

MNIST_INPUTS = Inputs(
    classes=list("0123456789"), channels=1, size=32, resize="antialiased", offset=[0], divisor=[255]
)
OUTPUT_LAYERS = {"cross_entropy": [], "double_softmax": [torch.nn.Softmax(1)]}  # by train.loss


def create_loaders(root):
    fetch_dataset("mnist")
    (raw_directory := root / "MNIST/raw").mkdir(parents=True)
    for file in (WORK_DIRECTORY / "mnist").glob("*.gz"):
        (raw_directory / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    transform = transforms.Compose([transforms.ToTensor(), transforms.Resize((32, 32))])
    return [
        DataLoader(datasets.MNIST(root, is_train, transform), 64, shuffle=is_train)
        for is_train in (True, False)
    ]


def time_epoch(train_config, train_loader, test_loader, epoch_count):
    network = build_network(MNIST_INPUTS, train_config)
    network.extend(OUTPUT_LAYERS[train_config.loss])
    optimizer, start_time = (
        torch.optim.Adam(network.parameters(), train_config.lr),
        time.perf_counter(),
    )
    for _ in range(epoch_count):
        network.train()
        for images, labels in train_loader:
            optimizer.zero_grad()
            F.cross_entropy(network(images), labels).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            for loader in train_loader, test_loader:
                correct_count = sum((network(x).argmax(1) == y).sum() for x, y in loader)
        accuracy = correct_count / len(test_loader.dataset)
        click.echo(f"Test accuracy of the article's implementation: {accuracy:.1%}", err=True)
    return (time.perf_counter() - start_time) / epoch_count


@click.command(help=__doc__)
@click.option("--epochs", type=click.IntRange(1, 10), default=1, show_default=True)
@exit_on_user_error()
def main(epochs):
    experiments = load_study("batchnorm").experiments.values()
    train_configs = [experiment.config.train for experiment in experiments]
    with TemporaryDirectory() as temporary_path:
        loaders = create_loaders(Path(temporary_path))
        article_seconds = sum(
            time_epoch(config, *loaders, epochs) * config.epochs * len(config.seeds)
            for config in train_configs
        )
    start_time = time.perf_counter()
    subprocess.run(["cnnlab", "verify", "--study", "batchnorm", "--code", "HEAD"], check=True)
    cnnlab_seconds = time.perf_counter() - start_time
    speedup = article_seconds / cnnlab_seconds
    row = [f"{cnnlab_seconds / 60:.1f}", f"{article_seconds / 60:.0f}", f"{speedup:.1f}x"]
    click.echo(format_table(["cnnlab, minutes", "Article, extrapolated", "Ratio"], [row]))


if __name__ == "__main__":
    main()
