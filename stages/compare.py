"""Compare the run with the baseline, or evaluate a study's claims; then update MLflow."""

from pathlib import Path

import click

from cnnlab.compare.run import run_compare
from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.experiment import Experiment
from cnnlab.core.paths import get_state_directory
from cnnlab.core.study import Study, load_study
from cnnlab.pipeline.guard import guard_stage
from cnnlab.report.terminal import format_aligned_lines
from cnnlab.report.workbench import WORKBENCH_PAGE, format_workbench_lines, write_workbench_report
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.tracking.publish import publish_experiment
from cnnlab.tracking.store import warn_on_tracking_error

type Summary = tuple[list[tuple[str, str]], Path]  # (label, text) pairs, and the HTML report


@click.command(help=__doc__)
@click.argument("key", required=False)
@exit_on_user_error()
def main(key: str | None) -> None:
    with guard_stage("compare", key) as (experiment, _):
        study = load_study(key) if key else None
        experiments = list(study.experiments.values()) if study else [experiment]
        lines, page_path = compare_study(study) if study else compare_workbench(experiment)
    with warn_on_tracking_error():
        for experiment in experiments:
            publish_experiment(experiment)
    # A queued experiment runs in a copy of the project, which DVC deletes afterwards.
    is_queued = get_state_directory().parent != Path.cwd().resolve()
    location = "among the artifacts of the run, in `cnnlab ui`" if is_queued else str(page_path)
    click.echo("\n" + format_aligned_lines([*lines, ("Report", location)]) + "\n")


def compare_workbench(experiment: Experiment) -> Summary:
    comparison = run_compare(experiment)
    write_workbench_report(ExperimentResult(experiment), comparison)
    return format_workbench_lines(comparison), WORKBENCH_PAGE


def compare_study(study: Study) -> Summary:
    # Imported here, because the study reports load Matplotlib, which the workbench does not need.
    from cnnlab.compare.study import run_study_compare
    from cnnlab.pipeline.provenance import record_provenance
    from cnnlab.report.overview import write_overview
    from cnnlab.report.study import write_images_report, write_study_report

    comparison = run_study_compare(study)
    record_provenance(study.name)  # it reads metrics/claims.json, and the report prints it
    write_study_report(comparison)
    write_images_report(comparison)
    claim_results = comparison.claim_results.items()
    return [(key, result.deciding_check.verdict) for key, result in claim_results], write_overview()


if __name__ == "__main__":
    main()
