"""Measure the training throughput of cnnlab and its peers, and print a Markdown table."""

import json
import os
import subprocess
import sys
import time
import timeit
from importlib.util import find_spec
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
import torch

from benchmarks.work import RECIPES, count_images_per_epoch, prepare_dataset
from cnnlab.core.errors import exit_on_user_error
from cnnlab.models.device import count_cores
from cnnlab.report.markdown import format_table
from cnnlab.train.acceleration.capture import FALLBACK_WARNING


class Contender(NamedTuple):
    module: str  # in this package
    function: str  # (recipe_name, seeds) -> each seed's (end time, accuracy) per epoch
    required_package: str


CONTENDERS = {
    "cnnlab": Contender("with_cnnlab", "train_recipe", "torch"),
    "cnnlab, all cores": Contender("with_cnnlab", "train_on_all_cores", "torch"),
    "PyTorch": Contender("with_pytorch", "train_recipe", "torch"),
    "PyTorch, a process per core": Contender("with_pytorch", "train_per_core", "torch"),
    "Keras, JAX": Contender("with_keras", "train_recipe", "jax"),
    "Keras, TensorFlow": Contender("with_keras", "train_recipe", "tensorflow"),
}
CNNLAB_CONTENDERS = ["cnnlab", "cnnlab, all cores"]
CONCURRENT_CONTENDERS = ["cnnlab", "PyTorch, a process per core"]
# Their throughput does not depend on the number of seeds, so they train only one.
SEQUENTIAL_PEERS = ["PyTorch", "Keras, JAX", "Keras, TensorFlow"]


def list_cases(recipe_name):
    """(seed_count, contender) pairs."""
    if not RECIPES[recipe_name].compares_parallelism:
        return [(1, name) for name in ("cnnlab", *SEQUENTIAL_PEERS)]
    single_seed_cases = [(1, name) for name in CNNLAB_CONTENDERS + SEQUENTIAL_PEERS]
    return single_seed_cases + [(4, name) for name in CONCURRENT_CONTENDERS]


def measure_contender(contender, recipe_name, seed_count):
    module, function, package = CONTENDERS[contender]
    arguments = [module, function, recipe_name, str(seed_count)]
    command = [sys.executable, "-m", "benchmarks.contender", *arguments]
    environment = os.environ | {"KERAS_BACKEND": package, "CUDA_VISIBLE_DEVICES": ""}
    start_time = time.perf_counter()
    process = subprocess.run(command, env=environment, text=True, capture_output=True)
    seconds = time.perf_counter() - start_time
    if process.returncode or FALLBACK_WARNING in process.stderr:
        click.echo(process.stderr, err=True)
    process.check_returncode()
    end_times, accuracies = np.array(json.loads(process.stdout.splitlines()[-1])).transpose(2, 0, 1)
    concurrency = min(seed_count, count_cores()) if contender in CONCURRENT_CONTENDERS else 1
    return {
        "throughput": concurrency * count_images_per_epoch(recipe_name) / np.diff(end_times).mean(),
        "seconds": seconds,
        "accuracy": accuracies[:, -1].mean(),
    }


def measure_peak_gflops(size=2048):
    """Of a float32 matrix product on all cores, which is an upper bound for a training step."""
    matrix = torch.rand(size, size)
    return 2 * size**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=10)) / 1e9


def summarize_runs(runs):
    """Speedups are computed per round, against the peer with the highest median throughput."""
    is_peer = ~runs.contender.isin(CNNLAB_CONTENDERS)
    for (recipe_name, seed_count), group in runs.groupby(["recipe", "seed_count"], sort=False):
        peer_runs = runs[is_peer & (runs.recipe == recipe_name) & (runs.seed_count <= seed_count)]
        peer_throughputs = peer_runs.pivot(index="round", columns="contender", values="throughput")
        fastest_peer = peer_throughputs[peer_throughputs.median().idxmax()]
        for contender, contender_runs in group.groupby("contender", sort=False):
            speedups = contender_runs.set_index("round").throughput / fastest_peer
            speedup = f"{speedups.median():.1f}x ({speedups.min():.1f} to {speedups.max():.1f})"
            yield [
                recipe_name,
                seed_count,
                contender,
                f"{contender_runs.throughput.median():,.0f}",
                speedup if contender in CNNLAB_CONTENDERS else "",
                f"{contender_runs.seconds.median():.0f}",
                f"{contender_runs.accuracy.median():.1%}",
            ]


def select_contenders(peers):
    missing = [name for name, spec in CONTENDERS.items() if not find_spec(spec.required_package)]
    if missing:
        click.echo(f"Skipping {missing}: not installed. `make benchmark` installs them.", err=True)
    return {*CNNLAB_CONTENDERS, *(peers or CONTENDERS)} - set(missing)


@click.command(help=__doc__)
@click.argument("recipes", nargs=-1, type=click.Choice(list(RECIPES)))
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option(
    "--peer", "peers", multiple=True, type=click.Choice(SEQUENTIAL_PEERS), help="Default: all."
)
@exit_on_user_error()
def main(recipes, rounds, peers):
    for recipe_name in recipes or RECIPES:
        prepare_dataset(recipe_name)
    contenders, runs = select_contenders(peers), []
    for round_index in range(rounds):
        for recipe_name in recipes or RECIPES:
            for seed_count, contender in list_cases(recipe_name):
                if contender not in contenders:
                    continue
                result = measure_contender(contender, recipe_name, seed_count)
                case = {"recipe": recipe_name, "seed_count": seed_count, "contender": contender}
                runs.append({"round": round_index} | case | result)
                throughput = f"{result['throughput']:,.0f}/s"
                click.echo(f"{recipe_name} x{seed_count}, {contender}: {throughput}", err=True)
    header = ["Recipe", "Seeds", "Contender", "Images/s", "Against the fastest peer"]
    header += ["Process wall time, s", "Accuracy"]
    click.echo(format_table(header, summarize_runs(pd.DataFrame(runs))))
    click.echo(f"\nA large matrix product reaches {measure_peak_gflops():.0f} GFLOP/s here.")


if __name__ == "__main__":
    main()
