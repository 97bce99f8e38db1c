"""Build a transform from an entry of a policy: `Name`, or `Name: {argument: value}`."""

import inspect
import warnings
from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cnnlab.core.errors import UserError
from cnnlab.core.schema import format_suggestion, parse_schema

if TYPE_CHECKING:
    from torch import Tensor

# Each is a Schema and a BatchTransform. They are resolved on use, because they import PyTorch.
BATCH_TRANSFORMS = {
    "Distort": "cnnlab.augment.batch_transforms.distort:Distort",
    "WithinMargins": "cnnlab.augment.batch_transforms.margins:WithinMargins",
}


class BatchTransform(Protocol):
    def __call__(
        self, images: Tensor, indices: np.ndarray, seed: int, epoch: int, stream: int
    ) -> Tensor:
        """`stream` selects one of the independent random streams of `seed` and `epoch`."""


def parse_entry(entry: Any) -> tuple[str, dict[str, Any]]:
    """The name and the arguments."""
    if isinstance(entry, str):
        return entry, {}
    if isinstance(entry, dict) and len(entry) == 1:
        [(name, arguments)] = entry.items()
        if isinstance(arguments, dict | None):
            return str(name), dict(arguments or {})
    raise UserError(
        f"augment.policy has the invalid entry {entry!r}. Write `- Name: {{argument: value}}`."
    )


def is_batch_transform(entry: Any) -> bool:
    name, _ = parse_entry(entry)
    return name in BATCH_TRANSFORMS


def build_batch_transform(entry: Any) -> BatchTransform:
    name, arguments = parse_entry(entry)
    return parse_schema(resolve_name(BATCH_TRANSFORMS[name]), arguments, f"augment.policy: {name}")


def build_per_image_transform(entry: Any, on_build: Callable[[Any], None] = lambda _: None) -> Any:
    """A composition, such as OneOf, has nested entries. `on_build` gets each transform built."""
    name, arguments = parse_entry(entry)
    transform_class = get_per_image_class(name)
    valid_keys = list(inspect.signature(transform_class).parameters)
    for key in arguments:
        if key not in valid_keys:  # albumentations would only warn, and use the default
            suggestion = format_suggestion(str(key), valid_keys)
            raise UserError(f"augment.policy: {name} has no argument {key!r}. {suggestion}")
    if isinstance(nested_entries := arguments.get("transforms"), list):
        arguments["transforms"] = [
            build_per_image_transform(nested, on_build) for nested in nested_entries
        ]
    for key in "first", "second":  # of OneOrOther
        if key in arguments:
            arguments[key] = build_per_image_transform(arguments[key], on_build)
    try:
        with warnings.catch_warnings(action="ignore"):
            transform = transform_class(**arguments)
    except Exception as error:  # the transforms have no common exception type
        reasons = "\n".join(line for line in str(error).splitlines() if "https://" not in line)
        raise UserError(f"augment.policy: {name} has invalid arguments:\n{reasons}") from None
    on_build(transform)
    return transform


def get_per_image_class(name: str) -> type:
    if name in BATCH_TRANSFORMS:
        raise UserError(
            f"augment.policy: {name} is a batch transform. Put it last, after all per-image "
            "transforms, and not inside another transform."
        )
    import albumentations

    from cnnlab.augment.keras import KerasAffine

    base_classes = (albumentations.BasicTransform, albumentations.BaseCompose)
    classes = {
        key: value
        for key, value in vars(albumentations).items()
        if inspect.isclass(value) and issubclass(value, base_classes)
    } | {"KerasAffine": KerasAffine}
    if name not in classes:
        suggestion = format_suggestion(name, sorted([*classes, *BATCH_TRANSFORMS]), 8)
        raise UserError(f"augment.policy: no transform {name!r}. {suggestion}")
    return classes[name]
