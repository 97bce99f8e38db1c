"""Each stage's output records the settings that made it, so a later stage can check them."""

from pathlib import Path
from typing import Any

from cnnlab.core.config import fill_defaults
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json, write_json

SETTINGS_FILE = "settings.json"
SECTIONS = ["data", "preprocess", "augment", "train"]
STAGE_SECTIONS = {  # a stage's own section, and those of the stages before it
    "download": SECTIONS[:1],
    "preprocess": SECTIONS[:2],
    "augment": SECTIONS[:3],
    "train": SECTIONS,
    "evaluate": SECTIONS,
    "compare": SECTIONS,
}


def get_stage_settings(experiment: Experiment, stage: str) -> dict[str, Any]:
    settings = experiment.config.to_flat_dict()
    return {key: settings[key] for key in settings if key.split(".")[0] in STAGE_SECTIONS[stage]}


def write_settings(experiment: Experiment, stage: str, directory: Path | None = None) -> None:
    directory = directory or experiment.get_output_directory(stage)
    write_json(directory / SETTINGS_FILE, get_stage_settings(experiment, stage))


def verify_settings(experiment: Experiment, stage: str) -> None:
    stored = read_json(experiment.get_output_directory(stage) / SETTINGS_FILE)
    if keys := list_changed_keys(stored, get_stage_settings(experiment, stage)):
        raise_stale_output(experiment, stage, f"another {', '.join(keys)}")


def list_changed_keys(stored: dict[str, Any], current: dict[str, Any]) -> list[str]:
    stored = fill_defaults(stored)
    return [key for key, value in current.items() if stored[key] != value]


def raise_stale_output(experiment: Experiment, stage: str, cause: str) -> None:
    raise UserError(
        f"{experiment.get_output_directory(stage)} is stale: it was made with {cause}. "
        f"Run `dvc repro`; if this error recurs, `{experiment.format_command(stage)} --force`."
    )
