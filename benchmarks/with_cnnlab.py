"""The train stage's code path, with checkpoints and histograms, but without MLflow."""

import tempfile
import time
from pathlib import Path

from benchmarks.work import RECIPES, get_dataset
from cnnlab.train.executors.dispatch import train_seeds
from cnnlab.train.job import Job


def train_on_all_cores(recipe_name, seeds):
    return train_recipe(recipe_name, seeds, all_cores=True)


def train_recipe(recipe_name, seeds, **overrides):
    recipe = RECIPES[recipe_name]
    has_test_pass = not recipe.train_config.task_spec.outputs_embeddings
    overrides |= {"seeds": seeds, "watch": ["test"] if has_test_pass else []}
    train_config = recipe.train_config.model_copy(update=overrides)
    epochs_by_seed = {seed: [] for seed in seeds}

    def record_epoch(seed, metrics):
        accuracy = metrics["test_accuracy" if has_test_pass else "running_accuracy"]
        epochs_by_seed[seed].append((time.time(), accuracy))

    with tempfile.TemporaryDirectory() as directory:
        job = Job(get_dataset(recipe_name), train_config, recipe.policy)
        train_seeds(job, Path(directory), record_epoch)
    return list(epochs_by_seed.values())
