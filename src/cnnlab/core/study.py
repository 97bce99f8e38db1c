"""Load the experiments of params.yaml and of the study files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cnnlab.core.config import Augment, Config, Data, Preprocess, Train
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.paths import STUDIES_PIPELINE
from cnnlab.core.schema import Schema, format_suggestion, parse_schema, read_yaml

FigureName = Literal[
    "curves", "confusion", "errors", "gradcam", "calibration", "histograms", "roc", "ways"
]


class StudyInput(Schema):
    study: str
    preprocess: Preprocess


class StudyExperiment(Schema):
    study: str
    input: str
    augment: Augment
    train: Train
    against: str = ""
    forest: str = ""
    scaled_down: bool = False


class StudyHeader(Schema):
    title: str
    data: Data
    about: str = ""
    scaled_down: bool = False
    figures: list[FigureName] = ["histograms", "confusion"]  # committed for each experiment
    headline: str = ""  # the claim that represents the study in the results table
    field: list[str] = []  # compared with the classical baselines, on the first entry's input
    claims: dict[str, Any] = {}  # validated in compare/claims.py, not a dependency of training


class StudyFile(Schema):
    """DVC merges these mappings over all study files, and generates its stages from them."""

    studies: dict[str, StudyHeader]
    inputs: dict[str, StudyInput]
    experiments: dict[str, StudyExperiment]

    def check_consistency(self) -> None:
        if len(self.studies) != 1:
            raise ValueError("studies should contain exactly one study.")
        [(study_name, header)] = self.studies.items()
        self._check_names(study_name)
        for name, entry in self.experiments.items():
            self._check_references(name, entry)
        self._check_field(header.field)
        used_inputs = {entry.input for entry in self.experiments.values()}
        if unused_inputs := self.inputs.keys() - used_inputs:
            raise ValueError(f"no experiment uses the input {min(unused_inputs)}. Remove it.")

    def _check_names(self, study_name: str) -> None:
        entries: list[tuple[str, Any]] = [*self.inputs.items(), *self.experiments.items()]
        pattern = rf"{re.escape(study_name)}/[\w-]+"
        for name, entry in entries:
            if entry.study != study_name or not re.fullmatch(pattern, name):
                raise ValueError(
                    f"{name} needs `study: {study_name}` and a name like {study_name}/NAME, "
                    "of letters, digits, - and _."
                )

    def _check_references(self, name: str, entry: StudyExperiment) -> None:
        if entry.input not in self.inputs:
            hint = format_suggestion(entry.input, list(self.inputs))
            raise ValueError(f"{name} has the unknown input {entry.input!r}. {hint}")
        baseline = self.experiments.get(entry.against)
        if entry.against and baseline is None:
            hint = format_suggestion(entry.against, list(self.experiments))
            raise ValueError(
                f"{name} has the unknown experiment {entry.against!r} in `against`. {hint}"
            )
        if entry.forest and not (
            baseline and sorted(baseline.train.seeds) == sorted(entry.train.seeds)
        ):
            raise ValueError(
                f"{name} sets `forest`, so `against` must name an experiment with the same seeds."
            )

    def _check_field(self, names: list[str]) -> None:
        classifiers = [
            name
            for name, entry in self.experiments.items()
            if not entry.train.task_spec.outputs_embeddings
        ]
        for name in names:
            if name not in classifiers:
                raise ValueError(
                    f"field lists {name!r}, which is not a classification experiment of this "
                    f"study. {format_suggestion(name, classifiers)}"
                )


@dataclass(frozen=True)
class Study:
    name: str
    path: Path
    header: StudyHeader
    experiments: dict[str, Experiment]


def get_study_path(name: str) -> Path:
    return STUDIES_PIPELINE.parent / f"{name}.yaml"


def list_studies() -> list[str]:
    entries = read_yaml(STUDIES_PIPELINE).get("vars") or []
    return [Path(entry).stem for entry in entries if isinstance(entry, str)]


def load_study(name: str, project_root: Path = Path()) -> Study:
    path = project_root / get_study_path(name)
    study_file = parse_schema(StudyFile, read_yaml(path), path)
    if name not in study_file.studies:
        raise UserError(f"{path}: the key under `studies` must be {name}, to match the file name.")
    header = study_file.studies[name]
    experiments = {}
    for key, entry in study_file.experiments.items():
        sections = {
            "data": header.data,
            "preprocess": study_file.inputs[entry.input].preprocess,
            "augment": entry.augment,
            "train": entry.train,
        }
        experiments[key] = Experiment(
            config=parse_schema(Config, sections, f"{path}: {key}"),
            name=key,
            input=entry.input,
            against=entry.against,
            forest=entry.forest,
            scaled_down=header.scaled_down or entry.scaled_down,
        )
    return Study(name, path, header, experiments)


def load_experiment(stage: str = "train", key: str | None = None) -> Experiment:
    """The workbench's experiment, or an experiment that uses the study stage `stage@key`.

    It validates the complete configuration, so an invalid value stops the first stage that runs.
    """
    if key is None:
        path = Path("params.yaml")
        return Experiment(parse_schema(Config, read_yaml(path), path))
    study = load_study(key.partition("/")[0])
    experiments_by_key = {
        experiment.get_stage_key(stage): experiment for experiment in study.experiments.values()
    }
    if key not in experiments_by_key:
        hint = format_suggestion(key, list(experiments_by_key))
        raise UserError(f"{study.path} has no {key!r}. {hint}")
    return experiments_by_key[key]
