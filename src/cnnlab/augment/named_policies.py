"""Resolve a policy name to its list of transforms."""

from functools import cache
from pathlib import Path
from typing import Any

from cnnlab.core.errors import UserError
from cnnlab.core.schema import format_suggestion, read_yaml

POLICIES_FILE = Path(__file__).with_name("policies.yaml")


@cache
def read_named_policies() -> dict[str, list[Any]]:
    return read_yaml(POLICIES_FILE)


def resolve_policy(policy: str | list[Any]) -> list[Any]:
    if isinstance(policy, list):
        return policy
    named_policies = read_named_policies()
    if policy not in named_policies:
        suggestion = format_suggestion(policy, list(named_policies))
        raise UserError(f"augment.policy is {policy!r}, which is unknown. {suggestion}")
    return named_policies[policy]
