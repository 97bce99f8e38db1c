"""The augment stage: validate the policy, write it for the train stage, and draw a preview."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from cnnlab.augment.balance import list_epoch_samples
from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.augment.validation import validate_policy
from cnnlab.core.config import Config
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import write_json
from cnnlab.core.integrity import write_checksums
from cnnlab.core.stage_settings import write_settings
from cnnlab.plots.augmentation import draw_preview
from cnnlab.preprocess.dataset import Dataset

PREVIEW_IMAGE_COUNT, PREVIEW_EPOCH_COUNT, PREVIEW_SEED = 10, 4, 0


def run_augment(experiment: Experiment, log: Callable[[str], None] = print) -> None:
    config, output_directory = experiment.config, experiment.get_output_directory("augment")
    balance, copies = config.augment.balance, config.augment.copies
    dataset = Dataset(experiment.get_output_directory("preprocess"))
    policy = build_policy(config, dataset)
    preview_path = experiment.get_figure_path("augment")
    write_preview(preview_path, dataset, policy)
    write_json(
        output_directory / "policy.json",
        {"transforms": policy.transforms, "balance": balance, "copies": copies},
    )
    write_settings(experiment, "augment")
    write_checksums(output_directory)
    log(
        f"Transforms in the policy: {len(policy.transforms)}; balance: {balance}; "
        f"{format_epoch_size(config, dataset)}; preview in {preview_path}"
    )


def build_policy(config: Config, dataset: Dataset) -> Policy:
    """Resolve augment.policy, and validate it on the training images."""
    policy = Policy(resolve_policy(config.augment.policy))
    validate_policy(policy, dataset.get_images("train"))
    return policy


def write_preview(path: Path, dataset: Dataset, policy: Policy) -> None:
    labels = dataset.get_labels("train")
    index_in_class = pd.Series(labels).groupby(labels).cumcount()
    indices = np.lexsort([labels, index_in_class])[:PREVIEW_IMAGE_COUNT]  # round-robin by class
    originals = dataset.get_images("train")[indices]
    epochs = range(1, PREVIEW_EPOCH_COUNT + 1) if policy.transforms else ()
    augmented = [policy(originals, indices, PREVIEW_SEED, epoch) for epoch in epochs]
    draw_preview(path, originals, augmented)


def format_epoch_size(config: Config, dataset: Dataset) -> str:
    if "augment.copies" in config.train.loss_spec.options:
        return f"{config.augment.copies} copies of each pair"
    samples = list_epoch_samples(dataset.get_labels("train"), config.augment.balance)
    return f"{len(samples):,} images an epoch"
