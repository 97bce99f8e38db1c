"""Fail a stage whose inputs are stale, or change while it runs.

DVC reads a stage's parameters and dependencies after the stage ends, and would record the output
under their new values.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cnnlab import START_TIME_NS, TEMPLATE
from cnnlab.core.code_digest import list_source_files
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import compute_file_digest
from cnnlab.core.schema import read_yaml
from cnnlab.core.stage_settings import get_stage_settings, verify_settings
from cnnlab.core.study import load_experiment, load_study
from cnnlab.download.signatures import compute_signature
from cnnlab.pipeline.cache_repair import verify_checksums
from cnnlab.pipeline.stage_digests import is_code_dependency, locate_dependency

INPUT_STAGES = {
    "download": [],
    "preprocess": ["download"],
    "augment": ["preprocess"],
    "train": ["preprocess", "augment"],
    "evaluate": ["preprocess", "train"],
    "compare": ["preprocess", "train", "evaluate"],
}


def load_experiments(stage: str, key: str | None) -> list[Experiment]:
    """A study's compare stage reads all its experiments, and any other stage reads one."""
    if key and stage == "compare":
        return list(load_study(key).experiments.values())
    return [load_experiment(stage, key)]


@contextmanager
def guard_stage(stage: str, key: str | None) -> Iterator[tuple[Experiment, Callable[[], None]]]:
    """Yield the stage's experiment, and the check that runs when the block ends."""
    experiments = load_experiments(stage, key)
    dependencies = read_yaml(TEMPLATE / "dvc.yaml")["stages"][stage]["deps"]
    initial = describe_inputs(stage, experiments, dependencies)
    inputs = [(experiment, name) for experiment in experiments for name in INPUT_STAGES[stage]]
    verify_checksums(*dict.fromkeys(each.get_output_directory(name) for each, name in inputs))
    for experiment, name in inputs:
        verify_settings(experiment, name)

    def verify_unchanged() -> None:
        final = describe_inputs(stage, load_experiments(stage, key), dependencies)
        raise_if_changed(stage, [n for n in initial | final if initial.get(n) != final.get(n)])

    # These modules may have been imported before their digests were taken.
    raise_if_changed(stage, [str(path) for path in list_code(dependencies) if is_recent(path)])
    yield experiments[0], verify_unchanged
    verify_unchanged()


def describe_inputs(
    stage: str, experiments: list[Experiment], dependencies: list[str]
) -> dict[str, Any]:
    """Values that change with the stage's settings, code and data, by the name to report."""
    source_files = list_code(dependencies)
    if "models" in dependencies:
        source_files += Path("models").glob("**/[!.]*.py")
    inputs: dict[str, Any] = {str(path): compute_file_digest(path) for path in source_files}
    paths = [
        each.get_output_directory(name) for each in experiments for name in INPUT_STAGES[stage]
    ]
    if stage == "download":
        paths.append(Path("data", experiments[0].config.data.name))
    inputs |= {str(path): compute_signature(path) for path in set(paths)}
    settings = [get_stage_settings(experiment, stage) for experiment in experiments]
    return inputs | {key: [values[key] for values in settings] for key in settings[0]}


def list_code(dependencies: list[str]) -> list[Path]:
    paths = map(locate_dependency, filter(is_code_dependency, dependencies))
    return [file for path in paths for file in list_source_files(path)]


def is_recent(path: Path) -> bool:
    return START_TIME_NS < path.stat().st_mtime_ns <= time.time_ns()


def raise_if_changed(stage: str, names: list[str]) -> None:
    if names:
        raise UserError(
            f"{', '.join(names[:5])} changed while the {stage} stage ran, so its result is not "
            "recorded. Run the command again. To edit during a run, use `dvc exp run --temp`."
        )
