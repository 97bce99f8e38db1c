"""The classification evaluator: per-class metrics, calibration and the worst errors."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cnnlab.core.csv_io import write_csv
from cnnlab.evaluate.base import Evaluation, TrainedModels
from cnnlab.evaluate.ensembles import estimate_ensemble_accuracy
from cnnlab.evaluate.gradcam import compute_grad_cam, overlay_heatmap
from cnnlab.metrics.tables import (
    compute_calibration_bins,
    compute_calibration_error,
    compute_class_metrics,
    compute_confusion_matrix,
    select_worst_errors,
)
from cnnlab.models.ensemble import Ensemble
from cnnlab.models.losses import compute_confidences, compute_losses
from cnnlab.models.model import Model
from cnnlab.plots.evaluation import draw_calibration, draw_confusion_matrix, draw_errors
from cnnlab.preprocess.dataset import Dataset

MAX_PLOTTED_ERRORS = 24


def evaluate_classification(models: TrainedModels, output_directory: Path) -> Evaluation:
    dataset = models.dataset
    prediction_tables, ensembles = [], [Ensemble() for _ in dataset.folds]
    for seed, model, fold_dataset in models:
        table, confidences = predict_test_split(model, fold_dataset)
        table.insert(0, "seed", seed)
        prediction_tables.append(table)
        ensembles[fold_dataset.fold].add(confidences)
    predictions = pd.concat(prediction_tables, ignore_index=True)

    write_class_metrics(output_directory, predictions, dataset.inputs.classes)
    write_calibration(output_directory, predictions)
    write_error_plots(output_directory, predictions, models)
    labels = np.concatenate([fold.get_labels("test") for fold in dataset.folds])
    metrics = estimate_ensemble_accuracy(ensembles, labels, dataset.get_cluster_ids("test"))
    return Evaluation(predictions.drop(columns="position"), metrics)


def predict_test_split(model: Model, dataset: Dataset) -> tuple[pd.DataFrame, Tensor]:
    """Return the predictions, and the confidences shaped (image, class).

    The column `position` is the index of the image in the dataset, and `fold` counts from 1.
    """
    labels, classes = dataset.get_labels("test"), np.array(model.inputs.classes)
    logits = model.compute_logits(dataset.get_images("test"))
    confidences = compute_confidences(logits, model.train_config)
    predictions = pd.DataFrame(
        {
            "path": dataset.get_paths("test"),
            "label": classes[labels],
            "predicted": classes[logits.argmax(1).numpy()],
            "confidence": confidences.amax(1).numpy(),
            "loss": compute_losses(logits, torch.from_numpy(labels), model.train_config).numpy(),
            "fold": dataset.fold + 1,
            "position": dataset.get_indices("test"),
        }
    )
    return predictions, confidences


def write_class_metrics(
    output_directory: Path, predictions: pd.DataFrame, classes: list[str]
) -> None:
    confusion = compute_confusion_matrix(predictions, classes)
    write_csv(output_directory / "classes.csv", compute_class_metrics(confusion))
    draw_confusion_matrix(output_directory / "confusion.png", confusion)


def write_calibration(output_directory: Path, predictions: pd.DataFrame) -> None:
    bins = compute_calibration_bins(predictions)
    write_csv(output_directory / "calibration.csv", bins)
    draw_calibration(output_directory / "calibration.png", bins, compute_calibration_error(bins))


def write_error_plots(
    output_directory: Path, predictions: pd.DataFrame, models: TrainedModels
) -> None:
    errors = select_worst_errors(predictions, MAX_PLOTTED_ERRORS)
    images = list(models.dataset.get_images()[errors["position"].to_numpy()])
    title = "Worst errors: true class, prediction, confidence"
    draw_errors(output_directory / "errors.png", title, errors, images)
    if overlays := compute_error_overlays(errors, images, models):
        title = "Grad-CAM: bright regions support the wrong prediction"
        draw_errors(output_directory / "gradcam.png", title, errors, overlays)


def compute_error_overlays(
    errors: pd.DataFrame, images: list[np.ndarray], models: TrainedModels
) -> list[np.ndarray]:
    """Grad-CAM of the model that made each error. Empty for a network without feature maps."""
    overlays: dict[int, np.ndarray] = {}
    for (seed, fold), model_errors in errors.reset_index().groupby(["seed", "fold"]):
        model = models.load_model(seed, fold - 1)
        for index in model_errors.index:
            if (heatmap := compute_grad_cam(model, images[index])) is not None:
                overlays[index] = overlay_heatmap(images[index], heatmap)
    return [overlays[index] for index in sorted(overlays)]
