"""Measure how often `augmentation/plain` stalls at chance, with and without the fast path.

The recipe is scaled down to a smaller input and its first epoch, which use the same kernels. Each
seed trains in both modes on one thread, with the same initial weights and batches. A run has
stalled if its prediction is almost the same for all test images.
"""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.work import WORK_DIRECTORY, fetch_dataset
from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.study import load_study
from cnnlab.models.device import configure_training_process
from cnnlab.models.model import Model
from cnnlab.preprocess.run import build_dataset
from cnnlab.report.markdown import format_table
from cnnlab.stats.intervals import Estimate, estimate_accuracy, estimate_difference
from cnnlab.train.acceleration.capture import FALLBACK_WARNING
from cnnlab.train.acceleration.plan import ExecutionMode
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.record import ModelRecord

MODES: tuple[ExecutionMode, ...] = ("eager", "rewritten_convolutions")
MAX_STALLED_SPREAD = 0.01  # the predicted probability then varies by a quarter of a point
TEST_IMAGE_STRIDE = 4


def create_scaled_job(size: int, epoch_count: int) -> Job:
    config = load_study("augmentation").experiments["augmentation/plain"].config
    fetch_dataset(config.data.name)
    dataset = build_dataset(
        WORK_DIRECTORY / config.data.name,
        config.preprocess.model_copy(update={"size": size}),
        WORK_DIRECTORY / "stalls-images",
    )
    return Job(dataset, config.train.model_copy(update={"epochs": epoch_count, "watch": []}))


def measure_logit_spread(job: Job, seed: int, mode: ExecutionMode) -> float:
    """Train, and return the standard deviation of the log-odds over test images."""
    with TemporaryDirectory() as temporary_path:
        record = ModelRecord(Path(temporary_path, "model"))
        train_model(job, seed, record.directory, mode=mode)
        model = Model.load(record.model_file)
    logits = model.compute_logits(job.dataset.get_images("test")[::TEST_IMAGE_STRIDE])
    return float(logits.diff().std())


def format_estimate(estimate: Estimate, format_spec: str) -> str:
    mean, low, high = (format(value, format_spec) for value in estimate)
    return f"{mean} ({low} to {high})"


def summarize_stalls(spreads: np.ndarray) -> str:
    """`spreads` has shape (seed, mode). The seeds are the samples of each 95% interval."""
    eager, fast = stalls = (spreads.T[:, None] < MAX_STALLED_SPREAD).astype(float)
    rows = [
        [
            mode,
            f"{flags.sum():.0f} of {flags.size}",
            format_estimate(estimate_accuracy(flags), ".1%"),
        ]
        for mode, flags in zip(MODES, stalls, strict=True)
    ]
    discordant_counts = f"{(fast > eager).sum()} only fast, {(fast < eager).sum()} only eager"
    difference = format_estimate(estimate_difference(eager, fast, same_seeds=True), "+.1%")
    rows.append(["Paired difference", discordant_counts, difference])
    return format_table(["Mode", "Stalled seeds", "Stall rate"], rows)


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(2), default=150, show_default=True)
@click.option("--size", type=click.IntRange(26), default=32, show_default=True)
@click.option("--epochs", type=click.IntRange(1), default=1, show_default=True)
@exit_on_user_error()
def main(seeds, size, epochs):
    warnings.filterwarnings("error", FALLBACK_WARNING)  # it would compare eager mode with itself
    job, spreads = create_scaled_job(size, epochs), []
    configure_training_process(1)
    for seed in range(seeds):
        spreads.append([measure_logit_spread(job, seed, mode) for mode in MODES])
        click.echo(f"Seed {seed}: {spreads[-1]}", err=True)
    click.echo(summarize_stalls(np.array(spreads)))


if __name__ == "__main__":
    main()
