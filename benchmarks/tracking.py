"""Time every call to MLflow, including its import, in a long run of LeNet-5 on MNIST."""

import contextlib
import time
from collections import Counter

import click

from benchmarks.pipeline import clone_repository, time_command
from cnnlab.core.files import write_json
from cnnlab.core.paths import get_state_directory
from cnnlab.core.schema import read_yaml
from cnnlab.core.study import load_experiment
from cnnlab.report.markdown import format_table
from cnnlab.tracking.live import LiveRuns
from cnnlab.tracking.publish import publish_experiment
from cnnlab.train.run import run_train

SECONDS_BY_CALL = Counter()


def add_timer(name, function):
    def call_with_timer(*arguments):
        start_time = time.perf_counter()
        function(*arguments)
        SECONDS_BY_CALL[name] += time.perf_counter() - start_time

    return call_with_timer


class TimedRuns(LiveRuns):
    connect = add_timer("connect", LiveRuns.connect)
    log_epoch = add_timer("log", LiveRuns.log_epoch)
    finish_run = add_timer("finish", LiveRuns.finish_run)


@click.command(help=__doc__)
@click.option("--epochs", type=click.IntRange(1), default=20, show_default=True)
def main(epochs):
    download_cache = get_state_directory() / "downloads"
    with clone_repository() as clone, contextlib.chdir(clone):
        if download_cache.exists():
            get_state_directory().mkdir(exist_ok=True)
            (get_state_directory() / "downloads").symlink_to(download_cache)
        settings = read_yaml(params_file := clone / "params.yaml")
        settings["data"]["name"], settings["train"]["epochs"] = "mnist", epochs
        write_json(params_file, settings)  # JSON is valid YAML
        time_command("dvc repro augment", clone)
        start_time = time.perf_counter()
        run_train(experiment := load_experiment(), click.echo, TimedRuns)
        time_command("python -m stages.evaluate", clone)
        add_timer("publish", publish_experiment)(experiment)
        total_seconds = time.perf_counter() - start_time
    # In the pipeline, the compare stage publishes from a new process, which connects again.
    SECONDS_BY_CALL["publish"] += SECONDS_BY_CALL["connect"]
    row = [f"{seconds:.1f}" for seconds in [*SECONDS_BY_CALL.values(), total_seconds]]
    row.append(f"{SECONDS_BY_CALL.total() / total_seconds:.1%}")
    click.echo(format_table([*SECONDS_BY_CALL, "Total, s", "MLflow's fraction"], [row]))


if __name__ == "__main__":
    main()
