"""Estimate the measurement of a check from a study's experiments and baselines."""

from dataclasses import replace

from cnnlab.compare.baselines.run import BaselineKey, BaselineResults
from cnnlab.compare.claims import Measurement, split_arm
from cnnlab.core.errors import UserError
from cnnlab.metrics.estimates import MetricSource, estimate_metric, estimate_metric_difference
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.stats.intervals import Estimate


def estimate_measurement(
    measurement: Measurement, results: dict[str, ExperimentResult], baselines: BaselineResults
) -> Estimate:
    name, arguments = measurement.measure, measurement.metric_arguments
    candidate = _load_source(measurement, measurement.of, results, baselines)
    try:
        if not measurement.minus:
            return estimate_metric(name, candidate, **arguments)
        baseline = _load_source(measurement, measurement.minus, results, baselines)
        return estimate_metric_difference(name, baseline, candidate, **arguments)
    except UserError as error:  # a metric does not know the names of the arms
        raise UserError(f"{name} of {' minus '.join(measurement.arms)}: {error}") from None


def _load_source(
    measurement: Measurement,
    arm: str,
    results: dict[str, ExperimentResult],
    baselines: BaselineResults,
) -> MetricSource:
    spec = measurement.metric_spec
    experiment_name, baseline_name = split_arm(arm)
    result = results[experiment_name]
    if spec.source == "result":
        return result
    if spec.episode_kind:
        predictions = result.read_episode_predictions(measurement.measure, spec.episode_kind)
    else:
        predictions = result.read_predictions(measurement.split, measurement.epoch)
    if not baseline_name:
        return predictions
    # A baseline is evaluated on the samples of its experiment.
    key = BaselineKey(experiment_name, baseline_name, spec.episode_kind)
    correct = baselines[key].get_correctness()
    return replace(predictions, seeds=result.seeds[: len(correct)], correct=correct, losses=None)
