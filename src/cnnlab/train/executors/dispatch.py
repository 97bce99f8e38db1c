"""Train many models: in local workers, on a Ray cluster, or sequentially under torchrun."""

import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cnnlab.models.device import configure_training_process
from cnnlab.train.acceleration.plan import select_execution_plan
from cnnlab.train.executors.local import EpochIterator, start_local_workers
from cnnlab.train.executors.processes import get_ray_address
from cnnlab.train.job import Job
from cnnlab.train.loop import iterate_epochs
from cnnlab.train.record import EpochMetrics, EpochResult, average_metrics, list_seed_records

# Trains one model through the executor's EpochIterator, and yields results as they arrive.
type WorkUnit[T] = Callable[[EpochIterator], Iterator[T]]


def train_seeds(
    job: Job,
    directory: Path,
    on_epoch: Callable[[int, EpochMetrics], None],
    on_start: Callable[[], object] = lambda: None,
) -> dict[int, float]:
    """Train every (seed, fold) into `directory`. Returns each seed's training time in seconds.

    `on_epoch` gets a seed's mean over folds. `on_start` runs while the workers start.
    """

    def train_unit(
        seed: int, fold: int, executor: EpochIterator
    ) -> Iterator[tuple[int, int, EpochResult]]:
        fold_job = replace(job, dataset=folds[fold])
        for epoch in executor(fold_job, seed, records[seed].folds[fold].directory):
            yield seed, fold, epoch

    folds = job.dataset.folds
    records = list_seed_records(directory, job.train_config.seeds, len(folds))
    units = [partial(train_unit, seed, fold) for seed in records for fold in range(len(folds))]
    fold_metrics: dict[tuple[int, float], list[EpochMetrics]] = defaultdict(list)
    seconds = {seed: [0.0] * len(folds) for seed in records}
    with run_concurrently(job, units) as results:
        on_start()
        for seed, fold, epoch in results:
            seconds[seed][fold] = epoch.seconds
            (finished := fold_metrics[seed, epoch.metrics["epoch"]]).append(epoch.metrics)
            if len(finished) == len(folds):
                on_epoch(seed, average_metrics(finished))
    return {seed: sum(fold_seconds) for seed, fold_seconds in seconds.items()}


@contextmanager
def run_concurrently[T](job: Job, units: Sequence[WorkUnit[T]]) -> Iterator[Iterator[T]]:
    """The units' results in order of arrival. They are queued, so a slow reader blocks no unit."""
    if job.ranks.world_size > 1:
        configure_training_process(select_execution_plan(job).thread_count)
        yield (result for unit in units for result in unit(iterate_epochs))
        return
    # The executor stops first, which unblocks the threads after a failure.
    with (
        ThreadPoolExecutor(max(1, len(units))) as threads,
        start_executor(job, max(1, len(units))) as (slot_count, executor),
        merge_results(units, threads, slot_count, executor) as results,
    ):
        yield results


@contextmanager
def start_executor(job: Job, unit_count: int) -> Iterator[tuple[int, EpochIterator]]:
    """The number of models that train at once, and the function that trains one."""
    if address := get_ray_address():
        from cnnlab.train.executors.ray_cluster import connect_cluster  # Ray is optional

        with connect_cluster(address, job) as (slot_count, executor):
            yield min(slot_count, unit_count), executor
    else:
        with start_local_workers(job, unit_count) as (slot_count, executor):
            yield slot_count, executor


@contextmanager
def merge_results[T](
    units: Sequence[WorkUnit[T]],
    threads: ThreadPoolExecutor,
    slot_count: int,
    executor: EpochIterator,
) -> Iterator[Iterator[T]]:
    results: queue.SimpleQueue[T] = queue.SimpleQueue()
    pending_units, stop_event = iter(units), threading.Event()

    def run_pending_units() -> None:
        while not stop_event.is_set() and (unit := next(pending_units, None)):
            for result in unit(executor):
                results.put(result)

    def iterate_results() -> Iterator[T]:
        while futures or not results.empty():
            with suppress(queue.Empty):
                yield results.get(timeout=0.02)
            for future in [future for future in futures if future.done()]:
                futures.remove(future)
                future.result()  # raises, so one failure stops the other units

    futures = [threads.submit(run_pending_units) for _ in range(slot_count)]
    try:
        yield iterate_results()
    finally:
        stop_event.set()
