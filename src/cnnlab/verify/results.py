"""The results in a project's directory, and the machines that produced them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cnnlab.compare.run import DIFFERENCE_FILE
from cnnlab.core.config import Config
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json
from cnnlab.core.paths import METRICS_DIRECTORY
from cnnlab.core.schema import read_yaml
from cnnlab.results.outcome import Outcome
from cnnlab.results.outcome_files import read_outcome
from cnnlab.results.run_metadata import RunMetadata, read_run_metadata_file


@dataclass(frozen=True)
class ProjectResults:
    """The results of a study, or of the workbench if `study_name` is None."""

    directory: Path
    study_name: str | None

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """By experiment name, which is empty for the workbench."""
        names = [""]
        if self.study_name:
            study_directory = self.directory / METRICS_DIRECTORY / "outcomes" / self.study_name
            names = [f"{self.study_name}/{p.stem}" for p in sorted(study_directory.glob("*.json"))]
        paths = {name: self.directory / get_paths(name).committed_outcome_file for name in names}
        return {name: read_outcome(path) for name, path in paths.items() if path.exists()}

    @cached_property
    def run_metadata(self) -> dict[str, RunMetadata]:
        return {
            name: read_run_metadata_file(self.directory / get_paths(name).run_metadata_file)
            for name in self.outcomes
        }

    @cached_property
    def data_digests(self) -> dict[str, str]:
        """The digest of the dataset's directory in DVC's lock file, by path."""
        lock_file = self.directory / ("studies/dvc.lock" if self.study_name else "dvc.lock")
        stages = read_yaml(lock_file)["stages"] if lock_file.exists() else {}
        stage = stages.get(f"download@{self.study_name}" if self.study_name else "download", {})
        return {
            dependency["path"]: dependency["md5"]
            for dependency in stage.get("deps", [])
            if dependency["path"].startswith("data/")
        }

    def read_metrics(self, experiment_name: str) -> dict[str, Any]:
        files = [get_paths(experiment_name).metrics_file]
        if not experiment_name:
            files.append(DIFFERENCE_FILE)
        paths = [self.directory / file for file in files]
        return {k: v for path in paths if path.exists() for k, v in read_json(path).items()}


def get_paths(experiment_name: str) -> Experiment:
    """An Experiment for its paths only. The code that is verified parses the configuration."""
    return Experiment(Config(), experiment_name)


def find_same_machine_experiments(
    committed: ProjectResults, recomputed: ProjectResults
) -> set[str]:
    return {
        name
        for name, metadata in committed.run_metadata.items()
        if metadata.machine
        and name in recomputed.run_metadata
        and metadata.machine == recomputed.run_metadata[name].machine
    }


def list_machine_changes(committed: ProjectResults, recomputed: ProjectResults) -> list[str]:
    old_machines, new_machines = (
        [metadata.machine for metadata in results.run_metadata.values()]
        for results in (committed, recomputed)
    )
    changes = [
        f"{key}: {old_machine.get(key, 'unknown')} committed, {value} recomputed"
        for old_machine in filter(None, old_machines)
        for new_machine in new_machines
        for key, value in new_machine.items()
        if old_machine.get(key) != value
    ]
    if not all([*old_machines, *new_machines]):
        changes.append("the machine of a result was not recorded")
    return list(dict.fromkeys(changes))
