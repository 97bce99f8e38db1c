"""Optuna's distributions as finite sets of settings: choices, integers and rounded floats."""

import json
import math
from collections.abc import Iterator
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

# Of a log-uniform sample, or of the range's width. The best trial's command is short and exact.
SIGNIFICANT_DIGITS = 3

type Distribution = CategoricalDistribution | IntDistribution | FloatDistribution


def create_choice_distribution(choices: list[Any]) -> CategoricalDistribution:
    """Optuna stores scalars only, so each choice is encoded as JSON."""
    return CategoricalDistribution([*dict.fromkeys(map(json.dumps, choices))])


def decode_param(distribution: Distribution, param: Any) -> Any:
    """The setting for a value that Optuna has sampled."""
    match distribution:
        case CategoricalDistribution():
            return json.loads(param)
        case IntDistribution():
            return param
        case FloatDistribution():
            rounded = round(param, count_decimals(distribution, param))
            return min(max(rounded, distribution.low), distribution.high)


def iterate_params(distribution: Distribution) -> Iterator[Any]:
    """At least one value for each setting that `decode_param` can return."""
    match distribution:
        case CategoricalDistribution():
            yield from distribution.choices
        case IntDistribution():
            yield from range(distribution.low, distribution.high + 1)
        case FloatDistribution():
            param = distribution.low
            while param < distribution.high:
                yield param
                decimal_count = count_decimals(distribution, param)
                successor = round(round(param, decimal_count) + 10**-decimal_count, decimal_count)
                param = max(successor, math.nextafter(param, math.inf))
            yield distribution.high


def count_decimals(distribution: FloatDistribution, param: float) -> int:
    scale = min(param if distribution.log else math.inf, distribution.high - distribution.low)
    return SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(scale))
