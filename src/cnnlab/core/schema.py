"""Parse YAML into typed objects, with errors that name the key and the valid values."""

import difflib
from pathlib import Path
from typing import Any, Literal, Self, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from ruamel.yaml import YAML, YAMLError

from cnnlab.core.errors import UserError

MAX_REPORTED_ERRORS = 5  # every experiment that inherits an invalid value repeats its error


class Schema(BaseModel):
    """Frozen and strict: no value is coerced to another type, and an unknown key is an error."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, values: Any) -> Any:
        valid_keys = list(cls.model_fields)
        if not isinstance(values, dict):
            return values
        values = dict(values)
        for key, value in values.items():
            if key not in valid_keys:
                raise ValueError(f"unknown key {key!r}. {format_suggestion(str(key), valid_keys)}")
            if isinstance(value, str) and get_origin(cls.model_fields[key].annotation) is Literal:
                values[key] = value.lower()  # choices are case-insensitive
        return values

    @model_validator(mode="after")
    def _check_consistency(self, info: ValidationInfo) -> Self:
        if not (info.context or {}).get("fields_only"):
            self.check_consistency()
        return self

    def check_consistency(self) -> None:
        """Raise ValueError if individually valid fields conflict."""


def format_suggestion(value: str, choices: list[str], max_count: int = 40) -> str:
    matches = difflib.get_close_matches(value, choices, n=1)
    suggestion = f"Did you mean {matches[0]!r}? " if matches else ""
    ending = ", ..." if len(choices) > max_count else "."
    return f"{suggestion}Valid: {', '.join(choices[:max_count])}{ending}"


def read_yaml(path: Path) -> Any:
    """YAML 1.2, as DVC reads it: `1e-5` is a number and `yes` is a string."""
    try:
        return YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML:\n{error}") from None


def parse_schema[S: Schema](
    schema: type[S], values: object, source: object, fields_only: bool = False
) -> S:
    """`fields_only` skips `check_consistency`, for stored values that older rules accepted."""
    try:
        return schema.model_validate(values, context={"fields_only": fields_only})
    except ValidationError as error:
        errors = error.errors()[:MAX_REPORTED_ERRORS]
        messages = [f"{source}: {_format_error(details)}" for details in errors]
        raise UserError("\n".join(messages)) from None


def _format_error(details: Any) -> str:
    key = ".".join(str(part) for part in details["loc"])
    match details["type"]:
        case "value_error":
            return f"{key}{': ' if key else ''}{details['ctx']['error']}"
        case "missing":
            return f"{key} is missing. Add it."
        case "bool_type":
            requirement = "should be true or false"
        case "model_type" | "dict_type":
            requirement = "should be a mapping of `key: value` lines"
        case "list_type":
            requirement = "should be a list, in [brackets]"
        case _:
            requirement = details["msg"].split(" ", 1)[1]
    return f"{key or 'the file'} is {details['input']!r:.60}, but {requirement}."
