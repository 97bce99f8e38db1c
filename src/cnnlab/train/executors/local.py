"""Train in worker processes on this machine."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from cnnlab.core.errors import UserError
from cnnlab.models.device import configure_training_process, count_cores
from cnnlab.train.acceleration.plan import MODELS_PER_GPU, select_execution_plan
from cnnlab.train.executors.processes import get_worker_context
from cnnlab.train.job import Job
from cnnlab.train.loop import iterate_epochs
from cnnlab.train.record import EpochResult

# `loop.iterate_epochs`, on any executor. Closing the generator stops the training.
EpochIterator = Callable[[Job, int, Path], Generator[EpochResult]]


@contextmanager
def start_local_workers(job: Job, unit_count: int) -> Iterator[tuple[int, EpochIterator]]:
    plan, context = select_execution_plan(job), get_worker_context()
    capacities = {"cpu": count_cores(), "cuda": min(count_cores(), MODELS_PER_GPU), "mps": 1}
    worker_count = min(unit_count, capacities[job.device.type]) if plan.shares_device else 1
    # Workers exit on EOF from shutdown_reader, which also occurs if the parent process is killed.
    shutdown_reader, shutdown_writer = context.Pipe(duplex=False)
    with (
        ProcessPoolExecutor(worker_count, context, initialize_worker, (shutdown_reader,)) as pool,
        shutdown_writer,
    ):
        try:
            yield worker_count, partial(receive_epochs, pool)
        except BrokenProcessPool:
            remedy = "set CNNLAB_CORES=1" if worker_count > 1 else "lower train.batch_size"
            raise UserError(
                f"A training process was killed. Run again to resume; if memory ran out, {remedy}."
            ) from None
        pool.shutdown()  # before shutdown_writer closes, so that the workers exit normally


def receive_epochs(
    pool: ProcessPoolExecutor, job: Job, seed: int, directory: Path
) -> Generator[EpochResult]:
    connection, worker_connection = multiprocessing.Pipe()
    future = pool.submit(send_epochs, job, seed, directory, worker_connection)
    try:
        while not future.done():
            if connection.poll(0.02):
                yield connection.recv()
                connection.send("continue")
    finally:
        connection.close()
        wait([future])
    future.result()


def send_epochs(job: Job, seed: int, directory: Path, connection: Connection) -> None:
    configure_training_process(select_execution_plan(job).thread_count)  # a search's trials differ
    with suppress(EOFError):
        for epoch in iterate_epochs(job, seed, directory):
            connection.send(epoch)
            connection.recv()


def initialize_worker(shutdown_reader: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=exit_on_eof, args=(shutdown_reader,), daemon=True).start()
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"


def exit_on_eof(shutdown_reader: Connection) -> None:
    shutdown_reader.poll(None)
    os._exit(0)
