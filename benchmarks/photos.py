"""Time preprocess and predict against reference scripts, and measure each stage's peak memory."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import click
import cv2
import numpy as np
import torch

from benchmarks.work import WORK_DIRECTORY, fetch_dataset, write_synthetic_images
from cnnlab.core.config import Train
from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.files import write_text
from cnnlab.download.manifest import Download
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Inputs
from cnnlab.report.markdown import format_table

ROOT = Path.cwd()
PROJECT_DIRECTORY = (WORK_DIRECTORY / "project").resolve()
DATA_DIRECTORY = PROJECT_DIRECTORY / "data"
STAGES = ["download", "preprocess", "augment", "train", "evaluate"]
REFERENCE_SCRIPT = ["-m", "benchmarks.plain_photos"]


def write_photos(large_count):
    """Extract cats-dogs to data/photos, and upscale some images, with noise, to data/large."""
    for index, entry in enumerate(fetch_dataset("cats-dogs")):
        content = Download(WORK_DIRECTORY / "cats-dogs").read_unpacked(entry.offset, entry.size)
        (path := DATA_DIRECTORY / "photos" / entry.path).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if index < large_count:
            pixels = cv2.resize(cv2.imread(str(path)), (4000, 3000))
            noise = np.random.default_rng(index).integers(0, 12, (300, 400, 3), np.uint8)
            large_path = DATA_DIRECTORY / "large" / entry.label / path.name
            large_path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(large_path), cv2.add(pixels, np.tile(noise, (10, 10, 1))))


def run_python(*arguments):
    """The wall time in seconds and the output of a Python process."""
    variables = {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'src'}", "CNNLAB_DEVICE": "cpu"}
    command, start_time = [sys.executable, *map(str, arguments)], time.perf_counter()
    output = subprocess.check_output(
        command, cwd=PROJECT_DIRECTORY, env=os.environ | variables, text=True
    )
    return time.perf_counter() - start_time, output


def run_stage(stage, dataset_name, size=224, copies="near", wrapper=()):
    shutil.rmtree(PROJECT_DIRECTORY / "artifacts" / stage, ignore_errors=True)  # as DVC does
    write_text(
        PROJECT_DIRECTORY / "params.yaml",
        f"data: {{name: {dataset_name}}}\n"
        f"preprocess: {{size: {size}, copies: {copies}}}\n"
        "train: {epochs: 1, seeds: [0]}\n",
    )
    return run_python(*wrapper, "-m", f"stages.{stage}")


def summarize_timings(name, cnnlab_seconds, reference_seconds):
    speedups = np.divide(reference_seconds, cnnlab_seconds)
    speedup = f"{np.median(speedups):.1f}x ({speedups.min():.1f} to {speedups.max():.1f})"
    click.echo(f"{name}: {speedup}", err=True)
    medians = map(statistics.median, (cnnlab_seconds, reference_seconds))
    return [name, *(f"{median:.1f}" for median in medians), speedup]


def time_preprocess(dataset_name, round_count):
    download_seconds, _ = run_stage("download", dataset_name)
    reference = [*REFERENCE_SCRIPT, "preprocess", DATA_DIRECTORY / dataset_name, "reference.npy"]
    near_seconds, exact_seconds, reference_seconds = [], [], []
    for _ in range(round_count):
        near_seconds.append(run_stage("preprocess", dataset_name)[0])
        exact_seconds.append(run_stage("preprocess", dataset_name, copies="exact")[0])
        reference_seconds.append(run_python(*reference)[0])
    name = f"preprocess {dataset_name}"
    yield summarize_timings(name, near_seconds, reference_seconds)
    yield summarize_timings(f"{name}, exact duplicates only", exact_seconds, reference_seconds)
    yield [f"download {dataset_name}", f"{download_seconds:.1f}", "", ""]


def time_predict(model_name, round_count):
    inputs = Inputs(
        classes=["cats", "dogs"],
        channels=3,
        size=224,
        resize="smooth",
        offset=[0.0] * 3,
        divisor=[255.0] * 3,
    )
    torch.manual_seed(0)
    model_file = PROJECT_DIRECTORY / "model.safetensors"
    Model.create(inputs, Train(model=model_name), torch.device("cpu")).save(model_file)
    directory, cnnlab_seconds, reference_seconds = DATA_DIRECTORY / "photos/test_set", [], []
    cli = ["-c", "from cnnlab.cli import main; main()"]
    for _ in range(round_count):
        seconds, actual = run_python(*cli, "predict", directory, "--model", model_file)
        cnnlab_seconds.append(seconds)
        seconds, expected = run_python(*REFERENCE_SCRIPT, "predict", directory, model_file)
        reference_seconds.append(seconds)
        paths_and_labels = {line.rsplit(",", 2)[0] for line in actual.splitlines()[1:]}
        assert paths_and_labels == set(expected.splitlines())
    return summarize_timings(f"predict, {model_name}", cnnlab_seconds, reference_seconds)


def measure_stages(image_count):
    """A table row with the seconds and peak memory of each stage."""
    dataset_name, row = f"synthetic{image_count}", [f"{image_count:,}"]
    write_synthetic_images(DATA_DIRECTORY / dataset_name, image_count)
    for stage in STAGES:
        seconds, output = run_stage(stage, dataset_name, 64, wrapper=["-m", "benchmarks.peak"])
        row.append(f"{seconds:.0f} s, {output.splitlines()[-1]}")
    return row


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(["preprocess", "predict", "memory"]))
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@exit_on_user_error()
def main(names, rounds):
    shutil.rmtree(PROJECT_DIRECTORY, ignore_errors=True)
    rows = []
    if not names or "preprocess" in names:
        write_photos(large_count=200)
        rows += [*time_preprocess("photos", rounds), *time_preprocess("large", rounds)]
    if not names or "predict" in names:
        write_photos(large_count=0)
        rows += [time_predict(model, rounds) for model in ("convnet", "timm/resnet18.a1_in1k")]
    if rows:
        click.echo(format_table(["Work", "cnnlab, s", "Reference script, s", "Ratio"], rows) + "\n")
    if not names or "memory" in names:
        rows = [measure_stages(image_count) for image_count in (10_000, 100_000)]
        click.echo(format_table(["Images", *STAGES], rows))
    shutil.rmtree(PROJECT_DIRECTORY)


if __name__ == "__main__":
    main()
