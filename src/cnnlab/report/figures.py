"""Copy the stages' figures next to a report, and caption them."""

import shutil
from pathlib import Path

from cnnlab.core.experiment import Experiment
from cnnlab.core.files import atomic_write
from cnnlab.report.markdown import escape_markdown, format_image

EVALUATION_CAPTIONS = {
    "ways": "One-shot accuracy by the number of ways and shots.",
    "roc": "The ROC curve of pair verification.",
    "curves": "Learning curves. A widening gap between the splits indicates overfitting.",
    "confusion": "The confusion matrix.",
    "errors": "The test images that were misclassified most often and most confidently.",
    "gradcam": "The regions of those images that support the wrong predictions.",
    "calibration": "The reliability diagram. The diagonal is perfect calibration.",
    "histograms": "The distribution of each block's weights and activations after each epoch.",
}
INPUT_CAPTIONS = {  # by the stage that draws the figure
    "preprocess": "The training images' pixel values, before and after scaling.",
    "augment": "Training images after preprocessing and augmentation.",
}


def get_figure_directory(report_path: Path) -> Path:
    return report_path.with_suffix("")


def clear_figure_directory(report_path: Path) -> None:
    shutil.rmtree(get_figure_directory(report_path), ignore_errors=True)


def format_figure(report_path: Path, file_name: str, caption: str, command: str) -> str:
    image = format_image(caption, f"{get_figure_directory(report_path).name}/{file_name}")
    return f"{image}\n\n{escape_markdown(caption)} Made by `{command}`."


def add_evaluation_figure(
    report_path: Path, experiment: Experiment, figure_name: str, prefix: str = ""
) -> str:
    source_path = experiment.get_output_directory("evaluate") / f"{figure_name}.png"
    caption, command = EVALUATION_CAPTIONS[figure_name], experiment.format_command("evaluate")
    return _add_figure(report_path, source_path, prefix + figure_name, caption, command)


def add_input_figure(report_path: Path, experiment: Experiment, stage: str, stem: str) -> str:
    caption, command = INPUT_CAPTIONS[stage], experiment.format_command(stage)
    return _add_figure(report_path, experiment.get_figure_path(stage), stem, caption, command)


def _add_figure(report_path: Path, source_path: Path, stem: str, caption: str, command: str) -> str:
    """Return the figure's Markdown, or an empty string if the task or model has no such figure."""
    if not source_path.exists():
        return ""
    with atomic_write(get_figure_directory(report_path) / f"{stem}.png") as temporary_path:
        shutil.copyfile(source_path, temporary_path)
    return format_figure(report_path, f"{stem}.png", caption, command)
