"""Keys that a configuration sets, but that none of its components reads."""

from collections.abc import Mapping
from typing import Any

from cnnlab.core.config import (
    DEFAULT_SETTINGS,
    Config,
    fill_defaults,
)
from cnnlab.core.registry import (
    CONDITIONAL_KEYS,
    LOSSES,
    OPTIMIZERS,
    SCHEDULES,
    TASKS,
    get_model_spec,
)


def list_unread_keys(settings: Mapping[str, Any]) -> list[str]:
    """The keys that the model, loss, optimizer and schedule of flat `settings` do not read."""
    settings = fill_defaults(settings)
    model, loss = get_model_spec(settings["train.model"]), LOSSES[settings["train.loss"]]
    task = TASKS[loss.task]
    read_keys = {
        *model.config_keys,
        *loss.config_keys,
        *task.config_keys,
        *OPTIMIZERS[settings["train.optimizer"]].config_keys,
        *SCHEDULES[settings["train.schedule"]].config_keys,
    }
    if not (model.has_output_layer or task.outputs_embeddings):
        read_keys.update(model.linear_head_keys)
    return [key for key in CONDITIONAL_KEYS if key not in read_keys]


def list_ignored_settings(config: Config) -> dict[str, Any]:
    """The unread settings that differ from their defaults."""
    settings = config.to_flat_dict()
    return {
        key: settings[key]
        for key in list_unread_keys(settings)
        if settings[key] != DEFAULT_SETTINGS[key]
    }
