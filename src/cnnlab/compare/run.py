"""The workbench's compare stage: compare its result with the baseline."""

from cnnlab.compare.difference import Comparison
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import write_json
from cnnlab.core.paths import METRICS_DIRECTORY
from cnnlab.preprocess.splits.history import find_history_store
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.results.outcome_files import BASELINE_FILE, copy_outcome_to_metrics, read_outcome
from cnnlab.results.run_metadata import write_run_metadata

DIFFERENCE_FILE = METRICS_DIRECTORY / "compare.json"


def run_compare(experiment: Experiment) -> Comparison:
    result = ExperimentResult(experiment)
    store_result(result)
    comparison = Comparison(read_outcome(BASELINE_FILE), result.outcome)
    write_difference(comparison)
    return comparison


def store_result(result: ExperimentResult) -> None:
    """Write the outcome and the run metadata to metrics/, which git tracks."""
    if history_store := find_history_store(result.experiment.config.data.name):
        history_store.restore_file()  # DVC may have taken the preprocess stage from its cache
    copy_outcome_to_metrics(result.experiment)
    write_run_metadata(result)


def write_difference(comparison: Comparison) -> None:
    difference = comparison.difference
    value = difference.to_rounded_dict() if difference else "none: another test set"
    write_json(DIFFERENCE_FILE, {"difference": value})
