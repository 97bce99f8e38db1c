"""The `cnnlab` command. Subcommands import their dependencies lazily, so that --help is fast."""

import os
from pathlib import Path
from typing import Any

import click

from cnnlab import start_quickly
from cnnlab.core.errors import UserError, exit_on_user_error
from cnnlab.gallery.cli import gallery

model_option = click.option(
    "--model",
    help="A model.safetensors, or a study's experiment such as lenet/mlp. "
    "Defaults to the workbench's first seed.",
)


@click.group()
@click.version_option(package_name="cnnlab")
def main() -> None:
    """Does this change to an image model help? Run experiments with `dvc exp run`."""
    start_quickly()


main.add_command(gallery)


@main.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@exit_on_user_error()
def init(directory: Path) -> None:
    """Create a git and DVC project in DIR. No existing file is overwritten."""
    from cnnlab.pipeline.init import init_project

    init_project(directory)
    click.echo(f"Created a project in {directory}. Run `dvc repro` in that directory.")


@main.command()
@exit_on_user_error()
def baseline() -> None:
    """Make the current result the baseline."""
    from cnnlab.compare.difference import Comparison, format_accuracy
    from cnnlab.compare.run import write_difference
    from cnnlab.core.study import load_experiment
    from cnnlab.results.outcome_files import BASELINE_FILE, set_baseline

    enter_project_root()
    outcome = set_baseline(load_experiment())
    write_difference(Comparison(outcome, outcome))
    click.echo(f"The baseline is now {format_accuracy(outcome)}.")
    click.echo(f"Commit {BASELINE_FILE.parent}/ to keep it.")


@main.command()
@click.argument("baseline_name", metavar="A")
@click.argument("candidate_name", metavar="[B]", default="workspace")
@exit_on_user_error()
def compare(baseline_name: str, candidate_name: str) -> None:
    """Compare the test accuracy of B with that of A.

    Each is a DVC experiment, a git revision, a study's experiment such as lenet/mlp, the path
    of an outcome file, `baseline` or `workspace`. B defaults to the workspace.
    """
    from cnnlab.compare.difference import compare_results
    from cnnlab.report.terminal import format_aligned_lines

    comparison = compare_results(baseline_name, candidate_name)
    click.echo(format_aligned_lines(comparison.format_lines(baseline_name, candidate_name)))
    if comparison.difference is None:
        raise SystemExit(1)


@main.command()
@click.argument("revision", metavar="[REV]", default="HEAD")
@click.option("--study", "study_name", help="Verify this study instead of the workbench.")
@click.option(
    "--code",
    "code_revision",
    metavar="REV",
    help="Run this revision's code. Defaults to the commit that a study's results record, "
    "or else to the revision that is verified.",
)
@exit_on_user_error()
def verify(revision: str, study_name: str | None, code_revision: str | None) -> None:
    """Recompute a git revision's results from raw data.

    Exits with 1 if a result differs by more than its tolerance. REV defaults to HEAD.
    """
    from cnnlab.verify.run import verify_revision

    enter_project_root()
    if not verify_revision(revision, study_name, code_revision, click.echo):
        raise SystemExit(1)


@main.command()
@click.option("--table", is_flag=True, help="Print a Markdown table of the studies instead.")
@exit_on_user_error()
def report(table: bool) -> None:
    """Write the studies' results in metrics/ as one HTML page, without training."""
    from cnnlab.report.overview import format_results_table, write_overview

    enter_project_root()
    click.echo(format_results_table() if table else f"Wrote {write_overview()}")


@main.command()
@click.option("--port", type=click.IntRange(1, 65535), default=5000, show_default=True)
@exit_on_user_error()
def ui(port: int) -> None:
    """Open MLflow's UI on this project's runs, and on the committed results."""
    from cnnlab.tracking.store import is_tracking_server
    from cnnlab.tracking.ui import publish_all_experiments, serve_ui

    enter_project_root()
    url_path = publish_all_experiments()
    if is_tracking_server():
        click.echo("MLFLOW_TRACKING_URI names a server. Open that address in a browser.")
        return
    click.echo(f"Starting MLflow at http://127.0.0.1:{port}{url_path} (Ctrl-C stops it)")
    serve_ui(port)


@main.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print every finding and file as JSON.")
@exit_on_user_error()
def audit(path: Path, as_json: bool) -> None:
    """Check a directory or archive of images. Exits with 1 if an error would stop a run."""
    import json

    from cnnlab.use.audit import audit_path

    findings = audit_path(path)
    if as_json:
        click.echo(json.dumps(findings, indent=2, ensure_ascii=False))
    else:
        click.echo("\n".join(findings["summary"]))
    if findings["errors"]:
        raise UserError(findings["errors"][0])


@main.command()
@click.argument("paths", nargs=-1, required=True)
@model_option
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0,
    help="Predict `unknown` below this confidence.",
)
@click.option(
    "--ensemble",
    type=click.Choice(["mean", "vote"]),
    help="Combine the predictions of all the experiment's seeds.",
)
@exit_on_user_error()
def predict(paths: tuple[str, ...], model: str | None, threshold: float, ensemble: Any) -> None:
    """Classify image files, and all images in directories. Prints CSV."""
    from cnnlab.core.csv_io import format_csv
    from cnnlab.models.device import configure_process, count_cores
    from cnnlab.use.classifier import Classifier
    from cnnlab.use.sources import raise_if_unreadable

    configure_process(count_cores())
    unreadable_count = 0
    classifier = Classifier.load(model, ensemble)
    for index, predictions in enumerate(classifier.predict_batches(paths, threshold)):
        click.echo(format_csv(predictions, header=index == 0).encode(), nl=False)
        unreadable_count += (predictions["problem"] != "").sum()
    raise_if_unreadable(unreadable_count)


@main.command()
@click.argument("output", default="model.onnx", type=click.Path(dir_okay=False, path_type=Path))
@model_option
@exit_on_user_error()
def export(output: Path, model: str | None) -> None:
    """Write the model as ONNX, with its class names and preprocessing; to model.onnx by default."""
    from cnnlab.use.classifier import find_models, load_classifier
    from cnnlab.use.export import list_data_files, select_validation_images, write_onnx

    if output.suffix.lower() != ".onnx":
        raise UserError(f"{output} does not end in .onnx. To choose the model, use --model.")
    model_file = find_models(model)[0]
    classifier = load_classifier(model_file)
    images, image_kind = select_validation_images(model_file, classifier)
    max_difference = write_onnx(classifier, output, images)
    paths = " and ".join(map(str, [output, *list_data_files(output)]))
    click.echo(
        f"Wrote {paths}. On {len(images)} {image_kind} images, onnxruntime's confidences "
        f"differ from PyTorch's by at most {max_difference:.1e}."
    )


@main.command()
@click.argument(
    "space", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--trials", "trial_count", type=click.IntRange(1, 10_000), help="Overrides `trials` in SPACE."
)
@exit_on_user_error()
def tune(space: Path | None, trial_count: int | None) -> None:
    """Search for hyperparameters that beat params.yaml on the validation split.

    SPACE defines the search space, and defaults to the project's tune.yaml. Rerun to resume.
    """
    from cnnlab.report.terminal import format_aligned_lines
    from cnnlab.tune.run import tune_workbench

    space_file = space.resolve() if space else Path("tune.yaml")
    enter_project_root()
    summary = tune_workbench(space_file, trial_count, lambda line: click.echo(line, err=True))
    click.echo("\n" + format_aligned_lines(summary))


def enter_project_root() -> None:
    from cnnlab.core.paths import find_project_root

    os.chdir(find_project_root())
