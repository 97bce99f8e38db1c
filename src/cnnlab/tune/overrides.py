"""Express a configuration as the overrides of `dvc exp run -S`."""

import json
import re
import shlex
from typing import Any

from cnnlab.core.config import Config

OVERRIDE_KEY_PATTERN = re.compile(r"[a-zA-Z_][\w-]*|\d+", re.ASCII)  # the keys that -S can parse
UNQUOTED_VALUE_PATTERN = re.compile(r"[a-zA-Z][\w./-]*", re.ASCII)


def format_override_value(value: Any) -> str:
    """Hydra's syntax: JSON, but keys and simple strings are unquoted."""
    if isinstance(value, dict):
        items = (f"{key}: {format_override_value(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_override_value, value)) + "]"
    if isinstance(value, str) and UNQUOTED_VALUE_PATTERN.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)


def format_dvc_command(config: Config, base_config: Config, params: dict[str, Any]) -> str:
    """`params` is the content of params.yaml. The prefix `++` adds a key, and `~` removes one."""
    overrides = []
    for key, value in config.get_changes_from(base_config).items():
        if needs_manual_edit(value):
            continue
        section, name = key.split(".")
        is_in_params = name in params.get(section, {})
        if isinstance(value, dict):
            if is_in_params:  # otherwise DVC would merge the two mappings
                overrides.append(f"~{key}")
            overrides += [f"++{assignment}" for assignment in list_leaf_assignments(key, value)]
        else:
            overrides.append(f"{'' if is_in_params else '++'}{key}={format_override_value(value)}")
    arguments = [argument for override in overrides for argument in ("-S", override)]
    return shlex.join(["dvc", "exp", "run", *arguments])


def list_manual_edits(config: Config, base_config: Config) -> list[str]:
    """Instructions for the changes that `format_dvc_command` omits."""
    return [
        f"Set {key} to {json.dumps(value, ensure_ascii=False)} in params.yaml."
        for key, value in config.get_changes_from(base_config).items()
        if needs_manual_edit(value)
    ]


def needs_manual_edit(value: Any) -> bool:
    """Whether `value` has a key that -S cannot parse, such as a class name with a space."""
    return isinstance(value, dict) and not all(map(OVERRIDE_KEY_PATTERN.fullmatch, value))


def list_leaf_assignments(key: str, value: Any) -> list[str]:
    if isinstance(value, dict) and value:
        return [
            assignment
            for name, item in value.items()
            for assignment in list_leaf_assignments(f"{key}.{name}", item)
        ]
    return [] if value is None else [f"{key}={format_override_value(value)}"]
