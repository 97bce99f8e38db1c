"""Log a result to MLflow from its committed files, in a clone that has not trained it."""

from pathlib import Path

from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json
from cnnlab.report.study import get_study_report_path
from cnnlab.results.outcome_files import read_outcome
from cnnlab.results.run_metadata import read_run_metadata
from cnnlab.tracking.runs import ExperimentRuns, flatten_estimates
from cnnlab.train.record import EpochMetrics

COMMITTED_TAG = "cnnlab.committed"


def publish_committed_result(experiment: Experiment) -> None:
    """Idempotent. Skips a result whose settings have been edited since it was committed."""
    if not (experiment.committed_outcome_file.exists() and experiment.metrics_file.exists()):
        return
    outcome = read_outcome(experiment.committed_outcome_file)
    if not experiment.config.matches_settings(outcome.settings):
        return
    result_id = outcome.result
    runs = ExperimentRuns(experiment, f"committed-{result_id}", is_committed=True)
    with runs.lock_marker():
        if runs.is_result_logged(result_id) or runs.find_finished_runs(COMMITTED_TAG, result_id):
            return
        history = read_committed_history(experiment, result_id)
        client, run_id = runs.client, runs.parent_run_id
        client.log_new_epochs(run_id, history)
        client.log_metrics(run_id, flatten_estimates(read_json(experiment.metrics_file)))
        for figure_file in list_committed_figures(experiment):
            client.mlflow.log_artifact(run_id, str(figure_file), "report")
        client.set_tag(run_id, COMMITTED_TAG, result_id)
        runs.terminate_runs("FINISHED")


def read_committed_history(experiment: Experiment, result_id: str) -> list[EpochMetrics]:
    curves = read_run_metadata(experiment, result_id).curves
    return [
        dict(zip(curves, values, strict=True)) | {"epoch": epoch}
        for epoch, values in enumerate(zip(*curves.values(), strict=True), 1)
    ]


def list_committed_figures(experiment: Experiment) -> list[Path]:
    """The files EXPERIMENT-FIGURE.png of its study's report. The workbench commits none."""
    if not experiment.name:
        return []
    figure_directory = get_study_report_path(experiment.study).with_suffix("")
    return [
        file
        for file in sorted(figure_directory.glob("*.png"))
        if file.stem.rpartition("-")[0] == experiment.name.partition("/")[2]
    ]
