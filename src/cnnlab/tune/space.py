"""The search space: validate tune.yaml, enumerate its points, and apply one to the settings."""

import copy
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import Field, ValidationError

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.core.config import Config
from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_digest
from cnnlab.core.schema import Schema, format_suggestion, parse_schema, read_yaml
from cnnlab.core.unread_keys import list_unread_keys
from cnnlab.tune.distributions import (
    Distribution,
    create_choice_distribution,
    decode_param,
    iterate_params,
)

# Trials that differ in these keys would be scored on different samples, or in a different way.
FIXED_KEYS = {
    "data.name",
    *(f"preprocess.{key}" for key in ("split_by", "validation", "test", "folds", "split_seed")),
    *("preprocess.copies", "preprocess.only", "train.seeds", "train.watch", "train.trials"),
}
COMPONENT_KEYS = ("train.model", "train.loss", "train.optimizer", "train.schedule")


class Range(Schema):
    low: int | float
    high: int | float
    log: bool = False

    def check_consistency(self) -> None:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be less than high, and with log it must be above 0.")


class SearchSpaceFile(Schema):
    trials: int = Field(default=20, ge=1, le=10_000)
    prune: bool = True
    space: dict[str, Any] = Field(min_length=1)


type Params = dict[str, Any]  # by dotted key, in the encoding of the key's distribution


class SearchSpace:
    def __init__(self, path: Path, base_config: Config) -> None:
        self.path, self.base_config = path, base_config
        self.file = parse_schema(SearchSpaceFile, read_yaml(path), path)
        self.distributions = {
            key: self._parse_distribution(key, entry) for key, entry in self.file.space.items()
        }
        self._check_keys_are_read()

    def decode_params(self, params: Params) -> dict[str, Any]:
        """The changes to the base configuration, by dotted key."""
        return {
            key: decode_param(distribution, params[key])
            for key, distribution in self.distributions.items()
            if key in params
        }

    def build_config(self, changes: dict[str, Any]) -> Config:
        return parse_schema(Config, self._apply_changes(changes), self.path.name)

    def compute_point_id(self, params: Params) -> str:
        """Equal for samples that differ only in spelling, or in keys that they do not read."""
        changes = self.decode_params(params)
        try:
            settings = self._compute_settings(changes)
        except UserError:  # the trial fails with this error
            return compute_digest(changes)
        settings["augment.policy"] = resolve_policy(settings["augment.policy"])
        return compute_digest(settings | dict.fromkeys(list_unread_keys(settings)))

    def iterate_params(self) -> Iterator[Params]:
        """Every point of the space, lazily. A key that a recipe does not read has one value."""
        for components, unread_keys in self._iterate_recipes():
            pinned_params = {
                key: next(iterate_params(self.distributions[key])) for key in unread_keys
            }
            yield from self._iterate_completions(components | pinned_params)

    def _iterate_completions(self, params: Params) -> Iterator[Params]:
        """Unlike itertools.product, this does not hold a range's values in memory."""
        key = next((key for key in self.distributions if key not in params), None)
        if key is None:
            yield params
            return
        for param in iterate_params(self.distributions[key]):
            yield from self._iterate_completions(params | {key: param})

    def _iterate_recipes(self) -> Iterator[tuple[Params, list[str]]]:
        """Each combination of the sampled components, and the sampled keys that it ignores."""
        keys = [key for key in COMPONENT_KEYS if key in self.distributions]
        for values in itertools.product(*(iterate_params(self.distributions[key]) for key in keys)):
            components = dict(zip(keys, values, strict=True))
            unread = list_unread_keys(self._compute_settings(self.decode_params(components)))
            yield (
                components,
                [key for key in self.distributions if get_parameter_key(key) in unread],
            )

    def _compute_settings(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Flat, and normalized as in params.yaml, where `Adam` means `adam`. They may conflict."""
        sections = self._apply_changes(changes)
        return parse_schema(Config, sections, self.path.name, fields_only=True).to_flat_dict()

    def _apply_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        sections = self.base_config.model_dump()
        for key, value in changes.items():
            try:
                container, index = resolve_dotted_key(sections, key)
                container[index] = copy.deepcopy(value)
            except AttributeError, IndexError, TypeError, ValueError:
                raise UserError(
                    f"{self.path}: {key} is not a valid path into params.yaml. Correct the key."
                ) from None
        return sections

    def _parse_distribution(self, key: str, entry: Any) -> Distribution:
        parameter, valid_keys = get_parameter_key(key), list(self.base_config.to_flat_dict())
        if parameter not in valid_keys:
            raise UserError(
                f"{self.path}: no parameter {key!r}. {format_suggestion(key, valid_keys, 8)}"
            )
        if parameter in FIXED_KEYS:
            raise UserError(f"{self.path}: {key} would change how trials are scored. Remove it.")
        if not isinstance(entry, dict | list) or not entry:
            raise UserError(f"{self.path}: {key} needs [a, list] or {{low: A, high: B}}.")
        if isinstance(entry, list):
            for choice in entry:
                self._validate_value(key, choice)
            return create_choice_distribution(entry)
        bounds = parse_schema(Range, entry, f"{self.path}: {key}")
        for bound in bounds.low, bounds.high:
            self._validate_value(key, bound)
        container, index = resolve_dotted_key(self.base_config.model_dump(), key)
        base_value = container[index] if isinstance(container, list) else container.get(index)
        if type(base_value) is type(bounds.low) is type(bounds.high) is int:
            return IntDistribution(int(bounds.low), int(bounds.high), log=bounds.log)
        return FloatDistribution(bounds.low, bounds.high, log=bounds.log)

    def _validate_value(self, key: str, value: Any) -> None:
        """A conflict with another key is allowed, because a sample may change that key too."""
        try:
            Config.model_validate(self._apply_changes({key: value}))
        except ValidationError as error:
            if any(len(details["loc"]) > 1 for details in error.errors()):  # an error in one field
                self.build_config({key: value})  # raises it as a UserError
        if key == "augment.policy" and isinstance(value, str):
            resolve_policy(value)

    def _check_keys_are_read(self) -> None:
        """Reject a key that no combination of the sampled components reads."""
        unread_by_recipe = [unread_keys for _, unread_keys in self._iterate_recipes()]
        for key in self.distributions:
            if all(key in unread_keys for unread_keys in unread_by_recipe):
                raise UserError(
                    f"{self.path}: {key} has no effect, because no model, loss, optimizer or "
                    "schedule of this search reads it. Remove it, or select one that does."
                )


def get_parameter_key(dotted_key: str) -> str:
    """`train.layers` for `train.layers.output.l2`."""
    return ".".join(dotted_key.split(".")[:2])


def resolve_dotted_key(container: Any, dotted_key: str) -> tuple[Any, Any]:
    """The innermost dict or list, and the key or index in it. Missing dicts are created."""
    name, _, remainder = dotted_key.partition(".")
    index: Any = int(name) if isinstance(container, list) else name
    if not remainder:
        return container, index
    child = container[index] if isinstance(container, list) else container.setdefault(index, {})
    return resolve_dotted_key(child, remainder)
