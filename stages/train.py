"""Train every seed. An interrupted run resumes from its checkpoints."""

import os
import sys

import click

from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.study import load_experiment
from cnnlab.pipeline.guard import guard_stage
from cnnlab.train.executors.processes import get_ray_address, get_worker_context

# `stages` comes first, because it puts the project's copy of cnnlab on sys.path.
PRELOADED_MODULES = ("stages", "cnnlab.train.executors.local")


@click.command(help=__doc__)
@click.argument("key", required=False)
@exit_on_user_error()
def main(key: str | None) -> None:
    load_experiment("train", key)  # report an invalid setting before any process starts
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        if torchrun_options := os.environ.get("CNNLAB_TORCHRUN"):
            from cnnlab.train.executors.torchrun import launch_ranks

            launch_ranks(torchrun_options, ["-m", "stages.train", *sys.argv[1:]])
            return
        if not get_ray_address():  # the fork server imports PyTorch concurrently with this process
            get_worker_context(*PRELOADED_MODULES)
    with guard_stage("train", key) as (experiment, verify_unchanged):
        from cnnlab.tracking.live import LiveRuns
        from cnnlab.train.run import run_train

        run_train(experiment, click.echo, LiveRuns, verify_unchanged)


if __name__ == "__main__":
    main()
