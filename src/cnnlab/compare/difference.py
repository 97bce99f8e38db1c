"""Compare two outcomes: the changed settings, the difference in accuracy, and the conclusion."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cnnlab.compare.changes import describe_other_changes
from cnnlab.core.config import fill_defaults
from cnnlab.core.unread_keys import list_unread_keys
from cnnlab.metrics.estimates import estimate_metric_difference
from cnnlab.results.outcome import Outcome
from cnnlab.results.outcome_files import load_result
from cnnlab.stats.intervals import Estimate

SINGLE_SEED_WARNING = (
    "With one seed, the confidence interval covers the sampling variance of the test set, but not "
    "the variance between training runs. Give train.seeds three or more."
)


def format_accuracy(outcome: Outcome) -> str:
    mean, low, high = outcome.estimate_accuracy().round_values()
    seeds = f"{len(outcome.seeds)} seeds" if len(outcome.seeds) > 1 else "1 seed"
    return (
        f"{mean:.2%} (95% interval {low:.2%} to {high:.2%}; {seeds}, "
        f"{outcome.test_set_description} of {outcome.settings['data.name']})"
    )


def format_difference(difference: Estimate) -> str:
    mean, low, high = (100 * value for value in difference.round_values())
    return f"{mean:+.2f} points (95% interval {low:+.2f} to {high:+.2f})"


@dataclass(frozen=True)
class Comparison:
    baseline: Outcome
    candidate: Outcome

    @cached_property
    def difference(self) -> Estimate | None:
        """The candidate's accuracy minus the baseline's, or None if their test sets differ."""
        if self.baseline.test_digest != self.candidate.test_digest:
            return None
        if self.has_same_weights:  # they would agree on any other samples too
            return Estimate(0.0, 0.0, 0.0)
        return estimate_metric_difference(
            "accuracy", self.baseline.to_predictions(), self.candidate.to_predictions()
        )

    @cached_property
    def changed_settings(self) -> dict[str, tuple[Any, Any]]:
        """The baseline's and the candidate's value of each key in which they differ."""
        baseline_settings = fill_defaults(self.baseline.settings)
        return {
            key: (baseline_settings[key], value)
            for key, value in fill_defaults(self.candidate.settings).items()
            if key in baseline_settings and baseline_settings[key] != value
        }

    @cached_property
    def other_changes(self) -> dict[str, str]:
        return describe_other_changes(self.baseline, self.candidate)

    @property
    def changes(self) -> list[str]:
        """Every recorded cause in which the two differ."""
        return self.setting_changes + [f"{key}: {text}" for key, text in self.other_changes.items()]

    @property
    def setting_changes(self) -> list[str]:
        return [
            f"{key}: {json.dumps(baseline_value)} -> {json.dumps(candidate_value)}"
            for key, (baseline_value, candidate_value) in self.changed_settings.items()
        ]

    @cached_property
    def ineffective_keys(self) -> list[str]:
        """The changed keys that the candidate does not read."""
        try:
            unread_keys = list_unread_keys(self.candidate.settings)
        except KeyError:  # a component that this version does not define may read any key
            return []
        # Whether these two are read depends on the dataset and the device, so check the outcomes.
        baseline, candidate = self.baseline, self.candidate
        if baseline.test_digest == candidate.test_digest:
            unread_keys.append("preprocess.test")
            precisions = set(self.changed_settings.get("train.precision", ()))
            if precisions == {"float32", "tf32"} and baseline.mistakes == candidate.mistakes:
                unread_keys.append("train.precision")
        return [key for key in self.changed_settings if key in unread_keys]

    @property
    def has_same_weights(self) -> bool:
        return self.baseline.result == self.candidate.result

    @property
    def has_single_seed(self) -> bool:
        return min(len(self.baseline.seeds), len(self.candidate.seeds)) == 1

    @property
    def conclusion(self) -> str:
        if self.difference is None:
            return "The test sets differ, so the two cannot be compared."
        if self.has_same_weights:
            return "Reproduced exactly: the weights are the same, byte for byte."
        is_significant = self.difference.low > 0 or self.difference.high < 0
        has_settings = self.ineffective_keys != list(self.changed_settings)
        # An edit of the data or of a custom model is an experiment, as a changed setting is.
        edits = self.other_changes.keys() & {"data", self.candidate.settings.get("train.model")}
        if not (has_settings or edits):
            return self.explain_unchanged_recipe(is_significant)
        if not is_significant:
            return "No clear difference: the interval includes zero."
        if self.has_single_seed:
            return f"This run scores {'higher' if self.difference.mean > 0 else 'lower'}."
        verb = "help" if self.difference.mean > 0 else "hurt"
        if has_settings + len(self.other_changes) > 1:
            return f"The changes {verb} together. To tell them apart, make one at a time."
        return f"The change {verb}s."

    def explain_unchanged_recipe(self, is_significant: bool) -> str:
        cause = "the software" if self.other_changes else "the machine"
        if not (self.baseline.causes and self.candidate.causes):
            cause = "the data, the code or the machine"
        if self.changed_settings:
            conclusion = "The change was not applied: this recipe reads none of the changed keys."
            return conclusion + f" The results still differ, so {cause} differs." * is_significant
        if is_significant:
            return f"Not reproduced: the settings are the same, so {cause} differs."
        return f"Reproduced within the interval; {cause} differs, which gave other weights."

    def format_lines(self, baseline_name: str, candidate_name: str) -> list[tuple[str, str]]:
        """Return (label, text) pairs."""
        lines = [
            (baseline_name, format_accuracy(self.baseline)),
            (candidate_name, format_accuracy(self.candidate)),
            (
                "Changed",
                "; ".join(self.changes) or "no setting",
            ),
        ]
        if self.ineffective_keys:
            keys = ", ".join(self.ineffective_keys)
            lines.append(("No effect", f"{keys} (not read by this recipe)"))
        if self.difference:
            lines.append(("Difference", format_difference(self.difference)))
        lines.append(("Conclusion", self.conclusion))
        if self.has_single_seed:
            lines.append(("Caution", SINGLE_SEED_WARNING))
        return lines


def compare_results(baseline: Outcome | str | Path, candidate: Outcome | str | Path) -> Comparison:
    """Compare test accuracies. Each argument is a loaded result, or a name for `load_result`."""
    return Comparison(
        baseline if isinstance(baseline, Outcome) else load_result(baseline),
        candidate if isinstance(candidate, Outcome) else load_result(candidate),
    )
