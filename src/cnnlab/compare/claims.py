"""The schema of a study's claims. It is validated before any work, so it imports nothing heavy."""

import math
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from cnnlab.compare.baselines.registry import BASELINES
from cnnlab.core.config import Config, Split, Train
from cnnlab.core.errors import UserError
from cnnlab.core.schema import Schema, format_suggestion, parse_schema
from cnnlab.core.study import Study
from cnnlab.core.unread_keys import list_unread_keys
from cnnlab.metrics.registry import METRICS, MetricSpec

if TYPE_CHECKING:
    MetricName = str
else:
    MetricName = Literal[*METRICS]
Verdict = Literal["does not hold", "inconclusive", "scaled down", "holds"]

EPOCH_SCORE_TASKS = ("classification",)  # whose training scores entire splits after each epoch


def split_arm(arm: str) -> tuple[str, str]:
    """Split EXPERIMENT or EXPERIMENT:BASELINE. The baseline name is empty in the first case."""
    experiment_name, _, baseline_name = arm.partition(":")
    return experiment_name, baseline_name


class Measurement(Schema):
    """A metric of one arm, or the paired difference of two. The field names are YAML keys."""

    measure: MetricName
    of: str
    minus: str | None = None
    split: Split = "test"
    epoch: int | None = Field(default=None, ge=1)
    level: float | None = Field(default=None, gt=0, le=1)
    label: str | None = None

    @property
    def metric_spec(self) -> MetricSpec:
        return METRICS[self.measure]

    @property
    def metric_arguments(self) -> dict[str, object]:
        key = self.metric_spec.argument
        return {key: getattr(self, key)} if key else {}

    @property
    def arms(self) -> list[str]:
        """Each is EXPERIMENT or EXPERIMENT:BASELINE."""
        return [self.of, self.minus] if self.minus else [self.of]

    @property
    def experiments(self) -> list[str]:
        return [split_arm(arm)[0] for arm in self.arms]

    @property
    def baselines(self) -> list[str]:
        return [baseline_name for _, baseline_name in map(split_arm, self.arms) if baseline_name]

    @property
    def selects_split_or_epoch(self) -> bool:
        return self.split != "test" or self.epoch is not None

    @property
    def is_test_accuracy(self) -> bool:
        """Whether it is the metric that an outcome stores."""
        return self.measure == "accuracy" and not self.selects_split_or_epoch

    def check_consistency(self) -> None:
        spec = self.metric_spec
        for key in "level", "label":
            if spec.argument == key and getattr(self, key) is None:
                raise ValueError(f"{self.measure} needs a {key}.")
            if spec.argument != key and getattr(self, key) is not None:
                raise ValueError(f"{self.measure} takes no {key}. Remove it.")
        if self.minus and spec.difference_bounds is None:
            raise ValueError(f"{self.measure} takes no minus. Remove it.")
        for name in self.baselines:
            if name not in BASELINES:
                suggestion = format_suggestion(name, list(BASELINES))
                raise ValueError(f"no baseline {name!r}. {suggestion}")
            if self.measure not in BASELINES[name].metrics or self.selects_split_or_epoch:
                raise ValueError(
                    f"the baseline {name} takes no split or epoch, and has only these measures: "
                    f"{', '.join(BASELINES[name].metrics)}."
                )
        if self.selects_split_or_epoch and not spec.accepts_split_and_epoch:
            names = [name for name in METRICS if METRICS[name].accepts_split_and_epoch]
            raise ValueError(f"only {' and '.join(names)} take a split or an epoch.")

    def find_missing_requirement(self, train_config: Train) -> str | None:
        """Describe a setting that this measurement needs, and that `train_config` lacks."""
        spec = self.metric_spec
        reads_epoch_scores = spec.reads_epoch_scores or self.selects_split_or_epoch
        task_constraints = [spec.tasks, *((BASELINES[name].task,) for name in self.baselines)]
        if reads_epoch_scores:
            task_constraints.append(EPOCH_SCORE_TASKS)
        for tasks in task_constraints:
            if train_config.loss_spec.task not in tasks:
                return f"a train.loss for the task {' or '.join(tasks)}"
        if (spec.reads_history or reads_epoch_scores) and train_config.patience:
            return "a train.patience of 0"
        if reads_epoch_scores and self.split not in train_config.watch:
            return f"{self.split} in train.watch"
        if self.epoch and self.epoch > train_config.epochs:
            return f"train.epochs of {self.epoch} or more"
        return None


class Check(Measurement):
    """A measurement and its accepted range: around a published value, or beyond a bound."""

    published: float | None = None
    tolerance: float | None = Field(default=None, ge=0)
    above: float | None = None
    below: float | None = None

    @property
    def accepted_range(self) -> tuple[float, float]:
        """Both ends are inclusive."""
        if self.above is not None:
            return math.nextafter(self.above, math.inf), math.inf
        if self.below is not None:
            return -math.inf, math.nextafter(self.below, -math.inf)
        assert self.published is not None and self.tolerance is not None
        return self.published - self.tolerance, self.published + self.tolerance

    def check_consistency(self) -> None:
        super().check_consistency()
        if [self.tolerance, self.above, self.below].count(None) != 2:
            raise ValueError("give exactly one of tolerance, above and below.")
        if self.tolerance is not None and self.published is None:
            raise ValueError("tolerance needs a value for published.")

    def get_verdict(self, low: float, high: float) -> Verdict:
        """Compare the confidence interval from `low` to `high` with the accepted range."""
        minimum, maximum = self.accepted_range
        if minimum <= low and high <= maximum:
            return "holds"
        return "does not hold" if high < minimum or maximum < low else "inconclusive"


class Claim(Schema):
    says: str
    checks: list[Check] = Field(min_length=1)  # all must hold
    beside: dict[str, str] = {}  # experiment: a variant, which does not affect the verdict
    only_on: str = ""  # the dataset that the published values apply to

    def list_variants(self) -> list[Check]:
        """Copy the checks that name an experiment in `beside`, and substitute its variant."""
        return [
            check.model_copy(
                update={
                    "of": self.beside.get(check.of, check.of),
                    "minus": check.minus and self.beside.get(check.minus, check.minus),
                }
            )
            for check in self.checks
            if self.beside.keys() & check.arms
        ]


def load_claims(study: Study) -> dict[str, Claim]:
    """Validate all claims, and return those that apply to the study's dataset, by STUDY.CLAIM."""
    header = study.header
    if header.headline and header.headline not in header.claims:
        suggestion = format_suggestion(header.headline, list(header.claims))
        raise UserError(
            f"{study.path}: the headline {header.headline!r} is not a claim. {suggestion}"
        )
    configs = {
        key.partition("/")[2]: experiment.config for key, experiment in study.experiments.items()
    }
    claims = {}
    for name, entry in header.claims.items():
        location = f"{study.path}: claim {name}"
        claim = parse_schema(Claim, entry, location)
        _validate_experiments(claim, configs, location)
        if claim.only_on in ("", header.data.name):
            claims[f"{study.name}.{name}"] = claim
    return claims


def _validate_experiments(claim: Claim, configs: dict[str, Config], location: str) -> None:
    for check in [*claim.checks, *claim.list_variants()]:
        for name in [*check.experiments, *claim.beside]:
            if name not in configs:
                suggestion = format_suggestion(name, list(configs))
                raise UserError(f"{location}: no experiment {name!r}. {suggestion}")
        for name in check.experiments:
            if requirement := check.find_missing_requirement(configs[name].train):
                raise UserError(f"{location}: {name} needs {requirement}.")
        if check.minus and not check.baselines:
            changed_keys = configs[check.of].get_changes_from(configs[check.minus]).keys()
            unread_keys = list_unread_keys(configs[check.of].to_flat_dict())
            if changed_keys and changed_keys <= set(unread_keys):
                raise UserError(
                    f"{location}: {check.of} and {check.minus} differ only in "
                    f"{', '.join(changed_keys)}, which their recipe does not read. Change a "
                    "setting that has an effect, or remove the check."
                )
