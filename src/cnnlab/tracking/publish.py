"""Log the evaluated results on disk to MLflow."""

import math
import statistics
from pathlib import Path

from cnnlab.compare.run import DIFFERENCE_FILE
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import compute_digest, compute_file_digest, read_json
from cnnlab.report.workbench import WORKBENCH_PAGE
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.tracking.client import PARENT_TAG, ExperimentClient, is_deleted
from cnnlab.tracking.model import log_model
from cnnlab.tracking.runs import RESULT_TAG, ExperimentRuns, flatten_estimates, get_training_key
from cnnlab.tracking.store import get_store_lock

EVALUATION_TAG = "cnnlab.evaluation"  # a digest of the logged metrics and artifacts


def publish_experiment(experiment: Experiment) -> None:
    """Idempotent. Also logs the training of a result that has no run, such as a cached one."""
    result = ExperimentResult(experiment)
    if not result.is_current():
        return
    result_id = result.outcome.result
    metrics, artifacts = collect_metrics(result), collect_artifacts(result)
    evaluation_digest = compute_digest(metrics, [compute_file_digest(file) for file in artifacts])

    runs = ExperimentRuns(experiment, get_training_key(result_id))
    with get_store_lock():
        if not runs.is_result_logged(result_id):
            with runs.lock_marker():
                runs.finish_runs(result_id)
    client = runs.client
    for parent in runs.find_finished_runs(RESULT_TAG, result_id):
        if is_deleted(parent.info) or parent.data.tags.get(EVALUATION_TAG) == evaluation_digest:
            continue
        run_id = parent.info.run_id
        log_seed_scores(client, run_id, result)
        # MLflow cannot delete a metric, so the difference from a previous baseline becomes NaN.
        stale_names = [name for name in parent.data.metrics if name.startswith("difference")]
        client.log_metrics(run_id, dict.fromkeys(stale_names, math.nan) | metrics)
        for file, artifact_path in artifacts.items():
            client.mlflow.log_artifact(run_id, str(file), artifact_path)
        first_record = next(iter(result.records.values()))
        log_model(client.mlflow, run_id, first_record.model_file, experiment.config.train)
        client.set_tag(run_id, EVALUATION_TAG, evaluation_digest)


def log_seed_scores(client: ExperimentClient, parent_run_id: str, result: ExperimentResult) -> None:
    scores = {name: result.get_scores(name) for name in ("accuracy", "loss")}
    for run in client.find_runs(PARENT_TAG, parent_run_id):
        if is_deleted(run.info):
            continue
        seed_index = list(result.records).index(int(run.data.params["seed"]))
        means = {name: by_seed[seed_index].mean() for name, by_seed in scores.items()}
        client.log_metrics(run.info.run_id, means)


def has_current_report(result: ExperimentResult) -> bool:
    """Whether the workbench's report and difference describe this result, not an earlier one."""
    compared_outcome_file = result.experiment.committed_outcome_file
    if result.experiment.name or not (WORKBENCH_PAGE.exists() and compared_outcome_file.exists()):
        return False
    return read_json(compared_outcome_file)["result"] == result.outcome.result


def collect_metrics(result: ExperimentResult) -> dict[str, float]:
    difference = read_json(DIFFERENCE_FILE) if has_current_report(result) else {}
    median_timings = {
        name: statistics.median(result.timings[name])
        for name in ("train_seconds", "latency_ms")
        if name in result.timings
    }
    return flatten_estimates(result.metrics | difference) | median_timings


def collect_artifacts(result: ExperimentResult) -> dict[Path, str | None]:
    """Map each file to its artifact directory in the run. None is the root."""
    evaluate_directory = result.experiment.get_output_directory("evaluate")
    artifacts: dict[Path, str | None] = {WORKBENCH_PAGE: None} if has_current_report(result) else {}
    for pattern, artifact_path in ("*.csv", "tables"), ("*.png", "report"):
        artifacts |= dict.fromkeys(sorted(evaluate_directory.glob(pattern)), artifact_path)
    return artifacts
