"""Load outcomes by name or path, and store the baseline."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json, write_json
from cnnlab.core.paths import METRICS_DIRECTORY, find_project_root
from cnnlab.core.schema import parse_schema
from cnnlab.core.stage_settings import list_changed_keys
from cnnlab.core.study import get_study_path, load_study
from cnnlab.results.outcome import Outcome
from cnnlab.results.staleness import (
    SOURCE_DIRECTORY,
    STAGES_TO_OUTCOME,
    list_changed_data,
    list_changed_inputs,
    raise_if_stale,
)

BASELINE_FILE = METRICS_DIRECTORY / "baseline.json"
WORKSPACE_FILE = METRICS_DIRECTORY / "outcome.json"


def read_outcome(path: Path) -> Outcome:
    return parse_schema(Outcome, read_json(path), path)


def copy_outcome_to_metrics(experiment: Experiment) -> None:
    write_json(experiment.committed_outcome_file, read_json(experiment.outcome_file))


def set_baseline(workbench: Experiment) -> Outcome:
    outcome = read_outcome(workbench.outcome_file)
    changed_data = list_changed_data(outcome, Path.cwd(), STAGES_TO_OUTCOME)
    raise_if_stale("the workspace", list_changed_inputs(outcome, Path()) + changed_data)
    write_json(BASELINE_FILE, outcome.to_stored_dict())
    return outcome


def load_result(name: str | Path) -> Outcome:
    """Load `workspace`, `baseline`, STUDY/EXPERIMENT, a DVC experiment or a git revision, from the
    project that contains the working directory. A Path, or a string that ends in .json, is the
    path of an outcome file, and needs no project. A stale result is an error.
    """
    if isinstance(name, Path) or name.endswith(".json"):
        if not Path(name).is_file():
            raise UserError(f"{name} is not a file. Give an outcome, such as {WORKSPACE_FILE}.")
        return read_outcome(Path(name))
    project_root = find_project_root()
    paths = _list_named_outcomes(project_root)
    if name not in paths:
        return _load_revision(name, project_root, list(paths))
    outcome = read_outcome(paths[name])
    if name == "workspace":
        changed_data = list_changed_data(outcome, project_root, [*STAGES_TO_OUTCOME, "compare"])
        raise_if_stale("the workspace", list_changed_inputs(outcome, project_root) + changed_data)
    study_name = name.rpartition("/")[0]
    has_study = study_name and (project_root / get_study_path(study_name)).exists()
    if has_study and (experiment := load_study(study_name, project_root).experiments.get(name)):
        changed = list_changed_keys(outcome.settings, experiment.config.to_flat_dict())
        raise_if_stale(name, changed, f"Run `{experiment.format_command('compare')}` first.")
    return outcome


def _load_revision(revision: str, project_root: Path, other_names: list[str]) -> Outcome:
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    try:
        # Without the leading slash, DVC resolves the path against the working directory.
        file_system = DVCFileSystem(str(project_root), rev=revision)
        content = file_system.read_bytes(f"/{WORKSPACE_FILE.as_posix()}")
    except DvcException, FileNotFoundError:
        raise UserError(
            f"No result is called {revision!r}. Give a finished DVC experiment (see `dvc exp "
            f"list`), a git revision that holds {WORKSPACE_FILE}, the path of an outcome's .json "
            f"file, or one of: {', '.join(other_names)}."
        ) from None
    outcome = parse_schema(Outcome, json.loads(content), f"{revision}:{WORKSPACE_FILE}")
    with TemporaryDirectory() as directory:
        git_files = file_system.repo.fs
        for name in "params.yaml", "models", SOURCE_DIRECTORY.as_posix():
            if git_files.exists(path := git_files.join(file_system.repo.root_dir, name)):
                git_files.get(path, f"{directory}/{name}", recursive=True)
        changed = list_changed_inputs(outcome, Path(directory))
    changed += list_changed_data(outcome, project_root, [*STAGES_TO_OUTCOME, "compare"], revision)
    raise_if_stale(revision, changed, "Check it out, run `dvc repro`, and commit the result.")
    return outcome


def _list_named_outcomes(project_root: Path) -> dict[str, Path]:
    study_paths = sorted((project_root / METRICS_DIRECTORY / "outcomes").glob("*/*.json"))
    return {
        "workspace": project_root / WORKSPACE_FILE,
        "baseline": project_root / BASELINE_FILE,
        **{f"{path.parent.name}/{path.stem}": path for path in study_paths},
    }
