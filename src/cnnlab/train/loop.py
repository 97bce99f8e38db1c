"""The training loop, for one model with any objective."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from cnnlab.core.config import Split, Train
from cnnlab.core.errors import UserError
from cnnlab.models.custom import wrap_custom_model_errors
from cnnlab.models.device import set_precision
from cnnlab.models.model import Model
from cnnlab.train.acceleration.capture import Step
from cnnlab.train.acceleration.modes import EXECUTION_MODES, EagerStep
from cnnlab.train.acceleration.plan import ExecutionMode, select_execution_mode
from cnnlab.train.batches import ImageSource, load_batches, stage_images
from cnnlab.train.checkpoint import Checkpoint
from cnnlab.train.ema import create_ema, use_ema_weights
from cnnlab.train.histograms import compute_block_histograms
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import Forward, Objective, resolve_objective
from cnnlab.train.optimizers import create_optimizer
from cnnlab.train.record import EpochMetrics, EpochResult, ModelRecord, find_best_epoch
from cnnlab.train.schedules import create_scheduler


def train_model(
    job: Job,
    seed: int,
    directory: Path,
    on_epoch: Callable[[EpochMetrics], None] = lambda metrics: None,
    mode: ExecutionMode | None = None,
) -> None:
    """Train to the end in this process."""
    for epoch in iterate_epochs(job, seed, directory, mode):
        on_epoch(epoch.metrics)


def iterate_epochs(
    job: Job, seed: int, directory: Path, mode: ExecutionMode | None = None
) -> Generator[EpochResult]:
    """Train one seed of one fold into `directory`. An epoch is on disk before it is yielded.

    The epochs of an existing checkpoint are yielded first. `mode` overrides the execution plan.
    """
    with wrap_custom_model_errors(job.train_config.model):
        try:
            yield from run_epochs(job, seed, directory, mode or select_execution_mode(job))
        except torch.OutOfMemoryError:
            raise UserError(
                "The GPU ran out of memory. Lower train.batch_size or preprocess.size, or set "
                "train.precision to bfloat16. With CNNLAB_CORES=1, one seed at a time uses it."
            ) from None


def run_epochs(job: Job, seed: int, directory: Path, mode: ExecutionMode) -> Iterator[EpochResult]:
    train_config, record = job.train_config, ModelRecord(directory)
    set_precision(train_config.precision)
    torch.manual_seed(seed)
    full_model = Model.create(job.dataset.inputs, train_config, job.device)
    model = full_model.get_head() if job.dataset.features else full_model
    objective = resolve_objective(train_config)(job, model, seed)
    blocks = OrderedDict(model.network.named_children())
    trainable = nn.Sequential(blocks | {"criterion": objective.criterion})
    optimizer = create_optimizer(trainable, train_config)
    scheduler = create_scheduler(optimizer, train_config, objective.steps_per_epoch)
    ema = create_ema(trainable, train_config.moving_average)

    components = [part for part in (trainable, optimizer, scheduler, ema) if part is not None]
    checkpoint = Checkpoint(record.checkpoint_file, components)
    history, seconds = checkpoint.restore(job.ranks.broadcast_from_rank_zero(checkpoint.read))
    yield from (EpochResult(metrics, seconds) for metrics in history)
    if is_finished(history, train_config):
        return

    step, forward = EXECUTION_MODES[mode](EagerStep(job, objective, trainable, optimizer))
    if scheduler:
        step = append_action(step, scheduler.step)
    if ema:
        step = append_action(step, partial(ema.update_parameters, trainable))
    images = stage_images(objective.images, job)

    while not is_finished(history, train_config):
        start_time, epoch = time.perf_counter(), len(history) + 1
        metrics = {"epoch": epoch} | train_epoch(job, objective, images, step, seed, epoch)
        with use_ema_weights(ema, trainable):
            scores = evaluate_splits(objective, forward)
            history.append(metrics := metrics | average_scores(scores))
            if not all(map(math.isfinite, metrics.values())):
                raise_divergence_error(train_config, seed, epoch)
            if job.ranks.is_rank_zero:
                histograms = compute_block_histograms(objective.model, objective.images)
                record.write_epoch(history, scores, histograms)
                if epoch == select_saved_epoch(history, train_config):
                    full_model.save(record.model_file)
        seconds += time.perf_counter() - start_time
        if job.ranks.is_rank_zero:
            checkpoint.save(history, seconds)
        yield EpochResult(metrics, seconds)


def append_action(step: Step, action: Callable[[], None]) -> Step:
    def step_and_act(images: Tensor, targets: Tensor) -> Tensor:
        totals = step(images, targets)
        action()
        return totals

    return step_and_act


def select_saved_epoch(history: list[EpochMetrics], train_config: Train) -> int:
    return find_best_epoch(history) if train_config.patience else train_config.epochs


def is_finished(history: list[EpochMetrics], train_config: Train) -> bool:
    """After train.epochs, or by early stopping."""
    patience = train_config.patience
    if history and patience and len(history) - find_best_epoch(history) >= patience:
        return True
    return len(history) == train_config.epochs


def train_epoch(
    job: Job, objective: Objective, images: ImageSource, step: Step, seed: int, epoch: int
) -> EpochMetrics:
    # Seeded per epoch, so that a checkpoint needs no RNG state.
    rank_seeds = np.random.SeedSequence([seed, epoch]).generate_state(job.ranks.world_size)
    torch.manual_seed(int(rank_seeds[job.ranks.rank]))
    network, totals = objective.model.network.train(), []
    for chunk in objective.iterate_chunks(seed, epoch):
        batches = load_batches(chunk, images, objective.model, job, seed, epoch)
        totals.append(torch.stack([step(*batch) for batch in batches]).sum(0))
        if totals[-1].is_cpu and not totals[-1][0].isfinite():  # on a GPU this would synchronize
            raise_divergence_error(job.train_config, seed, epoch)
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise_divergence_error(job.train_config, seed, epoch)
    sums = torch.stack(totals).cpu().double().numpy().sum(0)
    loss, accuracy = (sums / objective.samples_per_epoch).tolist()
    return {"running_loss": loss, "running_accuracy": accuracy}


def evaluate_splits(objective: Objective, forward: Forward) -> dict[Split, np.ndarray]:
    """Per-sample loss and correctness, for each non-empty split in train.watch."""
    train_config = objective.train_config
    by_split = {split: objective.evaluate_split(split, forward) for split in train_config.watch}
    if train_config.patience and by_split["validation"] is None:
        raise UserError("train.patience has no validation images. Raise preprocess.validation.")
    return {split: scores for split, scores in by_split.items() if scores is not None}


def average_scores(scores_by_split: dict[Split, np.ndarray]) -> EpochMetrics:
    metrics: EpochMetrics = {}
    for split, scores in scores_by_split.items():
        loss, accuracy = torch.from_numpy(scores).double().mean(1).tolist()
        metrics |= {f"{split}_loss": loss, f"{split}_accuracy": accuracy}
    return metrics


def raise_divergence_error(train_config: Train, seed: int, epoch: int) -> NoReturn:
    raise UserError(
        f"The loss of seed {seed} is not finite in epoch {epoch}. "
        f"Lower train.lr (now {train_config.lr:g}) by a factor of ten or more."
    )
