"""Options that only some losses or optimizers support."""

from collections.abc import Mapping

from cnnlab.core.registry import (
    LossSpec,
    OptimizerSpec,
)
from cnnlab.core.schema import Schema


def list_supporting(option: str, registry: Mapping[str, LossSpec | OptimizerSpec]) -> list[str]:
    return [name for name, spec in registry.items() if option in spec.options]


def check_options(
    section_name: str,
    section: Schema,
    registry_key: str,
    selected: str,
    registry: Mapping[str, LossSpec | OptimizerSpec],
) -> None:
    """Reject a non-default option that only other entries of `registry` support."""
    for name, field in type(section).model_fields.items():
        supported = list_supporting(f"{section_name}.{name}", registry)
        if supported and selected not in supported and getattr(section, name) != field.default:
            raise ValueError(
                f"{section_name}.{name} needs {registry_key} {' or '.join(supported)}, not "
                f"{selected}. Set it to {str(field.default).lower()}."
            )
