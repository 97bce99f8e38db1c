"""Start the ranks of a data-parallel run. See distributed.py for what they do."""

import os
import shlex

from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from cnnlab.core.errors import UserError
from cnnlab.models.device import count_cores


def launch_ranks(options: str, command: list[str]) -> None:
    """Run `torchrun OPTIONS COMMAND` in this process, and wait for the ranks to exit."""
    arguments = torchrun.parse_args([*shlex.split(options), *command])
    try:
        rank_count = torchrun.determine_local_world_size(arguments.nproc_per_node)
    except ValueError as error:
        raise UserError(f"CNNLAB_TORCHRUN has an invalid --nproc-per-node: {error}") from None
    if rank_count < 1:
        raise UserError(f"CNNLAB_TORCHRUN has --nproc-per-node {rank_count}. Set it to 1 or more.")
    # torchrun would default to one thread, which a rank cannot tell from a user's setting.
    thread_count = str(count_threads_per_rank(rank_count))
    os.environ["OMP_NUM_THREADS"] = os.environ["CNNLAB_CORES"] = thread_count
    try:
        torchrun.run(arguments)
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        raise UserError(
            f"Rank {rank} of torchrun exited with status {failure.exitcode}. "
            "Fix the error that it printed, and run again to resume."
        ) from None


def count_threads_per_rank(rank_count: int) -> int:
    """OMP_NUM_THREADS if it is set, and otherwise an equal share of this machine's cores."""
    if (value := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(value))
    return max(1, count_cores() // rank_count)
