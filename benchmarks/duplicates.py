"""Count the missed copies and false merges of cnnlab and its peers, and time whole processes."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.duplicate_cases import CASES
from benchmarks.duplicate_tools import TOOLS
from benchmarks.work import WORK_DIRECTORY
from cnnlab.core.errors import exit_on_user_error
from cnnlab.preprocess.components import find_components
from cnnlab.report.markdown import format_table

CASES_DIRECTORY = WORK_DIRECTORY / "duplicates"


def write_case(name):
    """Return the identity and variant of each file. A file's stem is its row index."""
    (generate_images, suffix), rows = CASES[name], []
    for index, (identity, variant, image) in enumerate(generate_images()):
        path = CASES_DIRECTORY / name / "ab"[identity % 2] / f"{index}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, quality=90)
        rows.append((identity, variant))
    return pd.DataFrame(rows, columns=["identity", "variant"])


def run_tool(tool_name, case_name, file_count):
    """Return the group id of each file, and the wall time in seconds."""
    output_file, start_time = CASES_DIRECTORY / "sets.json", time.perf_counter()
    command = [sys.executable, "-m", "benchmarks.duplicate_tools", tool_name]
    subprocess.run(
        [*command, CASES_DIRECTORY / case_name, output_file], check=True, stdout=sys.stderr
    )
    seconds = time.perf_counter() - start_time
    sets = [
        [int(Path(path).stem) for path in paths] for paths in json.loads(output_file.read_text())
    ]
    links = [np.stack([indices, np.roll(indices, 1)], 1) for indices in sets]
    return find_components(file_count, links), seconds


def count_misses(files):
    """By variant, the copies that are not in the group of their original."""
    is_missed = files["group"] != files.groupby("identity")["group"].transform("first")
    return is_missed.groupby(files["variant"], sort=False).sum().drop("original")


def count_false_merges(files):
    """A group with n identities has n - 1 false merges."""
    return (files.groupby("group")["identity"].nunique() - 1).sum()


@click.command(help=__doc__)
@click.option("--tool", "tool_names", multiple=True, type=click.Choice(TOOLS), help="Default: all.")
@exit_on_user_error()
def main(tool_names):
    shutil.rmtree(CASES_DIRECTORY, ignore_errors=True)
    cases = {name: write_case(name) for name in CASES}
    misses, false_merges, seconds = {}, {}, {}
    for tool in tool_names or TOOLS:
        false_merges[tool], seconds[tool] = [], []
        for case_name, files in cases.items():
            files["group"], case_seconds = run_tool(tool, case_name, len(files))
            false_merges[tool].append(count_false_merges(files))
            seconds[tool].append(f"{case_seconds:.1f}")
        counts = count_misses(cases["photos"])
        misses[tool] = [*counts, counts.sum()]

    copy_counts = cases["photos"].groupby("variant", sort=False).size().drop("original")
    variants = [f"{name} ({count})" for name, count in copy_counts.items()]
    case_names = [f"{name} ({files['identity'].nunique():,})" for name, files in cases.items()]
    for header, rows in [
        (["Misses", *variants, f"all ({copy_counts.sum():,})"], misses),
        (["False merges", *case_names], false_merges),
        (["Seconds", *cases], seconds),
    ]:
        click.echo(format_table(header, [[tool, *row] for tool, row in rows.items()]) + "\n")
    shutil.rmtree(CASES_DIRECTORY)


if __name__ == "__main__":
    main()
