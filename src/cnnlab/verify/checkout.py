"""A temporary clone with the inputs of a revision, the code of a commit, and no results."""

import os
import shutil
from pathlib import Path

from ruamel.yaml import YAML

from cnnlab.core.errors import UserError
from cnnlab.core.git import run_git
from cnnlab.core.paths import METRICS_DIRECTORY, STUDIES_PIPELINE, get_state_directory
from cnnlab.core.schema import read_yaml
from cnnlab.core.study import get_study_path
from cnnlab.preprocess.splits.history import SPLITS_DIRECTORY
from cnnlab.results.outcome_files import BASELINE_FILE

RESULT_PATHS = [METRICS_DIRECTORY, Path("dvc.lock"), STUDIES_PIPELINE.with_suffix(".lock")]
DATA_PATHS = [Path("data"), Path("data.dvc"), Path("models")]
# These are inputs, although they are in metrics/. Their histories determine the splits.
METRICS_INPUT_PATHS = [METRICS_DIRECTORY / "arrivals", SPLITS_DIRECTORY, BASELINE_FILE]


def find_commit(revision: str) -> str | None:
    try:
        return run_git(
            Path(), "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
    except UserError:
        return None


def resolve_revision(revision: str) -> str:
    if commit := find_commit(revision):
        return commit
    raise UserError(f"{revision!r} is not a git revision. See `git tag` or `git log`.")


def extract_results(commit: str, clone: Path, extracted: Path) -> None:
    """Create `clone` at `commit`, and move its results to `extracted`."""
    run_git(Path(), "clone", "--quiet", "--no-checkout", ".", clone)
    run_git(clone, "checkout", "--quiet", commit)
    move_paths(RESULT_PATHS, clone, extracted)


def check_out_code(commit: str, study_name: str | None, clone: Path, extracted: Path) -> None:
    """After `extract_results`, switch `clone` to `commit`, but keep its inputs."""
    input_paths = [*DATA_PATHS, get_study_path(study_name) if study_name else Path("params.yaml")]
    move_paths(input_paths, clone, extracted)
    run_git(clone, "checkout", "--quiet", "--force", commit)
    for path in [*RESULT_PATHS, *input_paths]:
        delete_path(clone / path)
    move_paths([*input_paths, *METRICS_INPUT_PATHS], extracted, clone)
    if study_name:
        add_study_to_pipeline(clone, study_name)
    symlink_data(clone)


def move_paths(paths: list[Path], source: Path, destination: Path) -> None:
    for path in paths:
        if os.path.lexists(source / path):
            (destination / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).rename(destination / path)


def delete_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def add_study_to_pipeline(clone: Path, study_name: str) -> None:
    """The commit that supplies the pipeline may be older than the study."""
    pipeline, file_name = read_yaml(clone / STUDIES_PIPELINE), get_study_path(study_name).name
    if file_name not in (entries := pipeline.get("vars") or []):
        YAML().dump(pipeline | {"vars": [*entries, file_name]}, clone / STUDIES_PIPELINE)


def symlink_data(clone: Path) -> None:
    """Link what git does not track: the user's datasets, and downloads, which have checksums."""
    (clone / "data").mkdir(exist_ok=True)
    for dataset in Path("data").glob("[!.]*"):
        if not os.path.lexists(clone / dataset):
            (clone / dataset).symlink_to(dataset.resolve())
    (downloads := get_state_directory() / "downloads").mkdir(parents=True, exist_ok=True)
    (clone / ".cnnlab").mkdir()
    (clone / ".cnnlab/downloads").symlink_to(downloads)
