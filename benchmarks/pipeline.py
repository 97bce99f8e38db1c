"""Measure the wall time of the user-facing commands, in a new clone of this commit."""

import os
import shlex
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from cnnlab.report.markdown import Markup, format_table

STAGES = ["download", "preprocess", "augment", "train", "evaluate", "compare"]
# With one batch and one seed, a stage's time is mostly startup and tracking.
SINGLE_BATCH = "-S train.epochs=1 -S train.steps=1 -S train.seeds=[0]"
# The timed command, followed by any untimed setup commands.
COMMANDS = {
    "`dvc repro`, cold": ["dvc repro"],
    "`dvc repro`, up to date": ["dvc repro"],
    "`dvc repro`, from the cache": ["dvc repro", "git clean -qdfx artifacts"],
    "`dvc exp run -S train.batchnorm=true`": ["dvc exp run -S train.batchnorm=true"],
    "`cnnlab compare baseline`": ["cnnlab compare baseline"],
    "`cnnlab predict`, one image": ["cnnlab predict artifacts/augment.png"],
    "`cnnlab export`": ["cnnlab export"],
    "`cnnlab tune --trials 4`": ["cnnlab tune --trials 4"],
} | {
    f"{stage}, on one batch": [f"python -m stages.{stage}"]
    + [f"dvc exp run {SINGLE_BATCH} download"] * (stage == "download")
    for stage in STAGES
}


def time_command(command, directory):
    environment = os.environ | {"PYTHONPATH": str(directory / "src")}
    start_time = time.perf_counter()
    subprocess.run(
        shlex.split(command), cwd=directory, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - start_time


@contextmanager
def clone_repository():
    with TemporaryDirectory() as temporary_path:
        clone = Path(temporary_path, "clone")
        subprocess.run(["git", "clone", "-q", ".", clone], check=True)
        for key in "name", "email":  # DVC commits each experiment
            time_command(f"git config user.{key} benchmark", clone)
        yield clone


@click.command(help=__doc__)
def main():
    rows = []
    with clone_repository() as clone:
        for name, (command, *setup_commands) in COMMANDS.items():
            for setup_command in setup_commands:
                time_command(setup_command, clone)
            rows.append([Markup(name), f"{time_command(command, clone):.1f}"])
    click.echo(format_table(["Command", "Seconds"], rows))


if __name__ == "__main__":
    main()
