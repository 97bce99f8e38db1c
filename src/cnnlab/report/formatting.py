"""Format checks and their estimates as text."""

import math
from typing import NamedTuple

from cnnlab.compare.claims import Check
from cnnlab.compare.verdicts import CheckResult

VERDICT_NOTE = (
    "A check holds if its whole 95% interval lies in the accepted range, does not hold if none of "
    "it does, and is otherwise inconclusive. A claim takes the verdict of its worst check."
)


class CheckCells(NamedTuple):
    description: str
    accepted: str
    measured: str


def format_value(check: Check, value: float, exact: bool = False, with_unit: bool = True) -> str:
    """`exact` keeps the digits of a value from the study file, instead of the unit's decimals."""
    if not math.isfinite(value):
        return check.metric_spec.non_finite_text
    unit = check.metric_spec.unit
    sign = "+" if (check.minus or unit.is_signed) and value else ""
    precision = "8g" if exact else f"{unit.decimals}f"
    suffix = unit.difference_suffix if check.minus else unit.suffix
    return f"{unit.factor * value:{sign},.{precision}}{suffix if with_unit else ''}"


def format_check_cells(check_result: CheckResult) -> CheckCells:
    mean, interval = format_estimate_cells(check_result)
    return CheckCells(
        describe_measurement(check_result.check),
        format_accepted_range(check_result.check),
        f"{mean} ({interval})" if interval else mean,
    )


def describe_measurement(check: Check) -> str:
    description = check.metric_spec.label
    if check.metric_spec.accepts_split_and_epoch:
        description = f"{check.split} {description}"
    if check.epoch:
        description += f" after epoch {check.epoch}"
    if check.label:
        description += f" {check.label}"
    if check.level:
        description += f" {check.level:.1%}"
    return f"{' − '.join(check.arms)}: {description}"


def format_accepted_range(check: Check) -> str:
    if check.above is not None:
        return f"above {format_value(check, check.above, exact=True)}"
    if check.below is not None:
        return f"below {format_value(check, check.below, exact=True)}"
    assert check.published is not None
    margin = f" ± {check.metric_spec.unit.factor * check.tolerance:g}" if check.tolerance else ""
    return format_value(check, check.published, exact=True) + margin


def format_estimate_cells(check_result: CheckResult) -> tuple[str, str]:
    """Return the mean and the confidence interval, which is empty for an exact count."""
    check, (mean, low, high) = check_result.check, check_result.estimate
    bounds = [] if check.metric_spec.is_count and low == high else [low, high]
    interval = " to ".join(format_value(check, bound, with_unit=False) for bound in bounds)
    return format_value(check, mean), interval
