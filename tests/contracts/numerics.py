"""Record a short training run of each distinct recipe in params.yaml and studies/.

To rewrite tests/fixtures/numerics.json after an intended change of the numerics, run

    .venv/bin/python tests/contracts/numerics.py

and rerun the affected studies before the next release. An argument names another output file.
"""

import contextlib
import hashlib
import inspect
import json
import math
import os
import sys
import tempfile
import warnings
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

import cnnlab
from cnnlab.augment.named_policies import resolve_policy
from cnnlab.core.config import Config, Preprocess
from cnnlab.core.study import load_experiment, load_study
from cnnlab.download.run import download_dataset
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.episodes import build_episode_sets
from cnnlab.preprocess.run import build_dataset
from cnnlab.train.acceleration.capture import FALLBACK_WARNING
from cnnlab.train.acceleration.modes import EXECUTION_MODES
from cnnlab.train.acceleration.plan import select_execution_plan
from cnnlab.train.batches import load_batches
from cnnlab.train.checkpoint import Checkpoint
from cnnlab.train.executors.distributed import Ranks
from cnnlab.train.histograms import compute_block_histograms
from cnnlab.train.job import create_job
from cnnlab.train.loop import train_model

ROOT = Path(__file__).resolve().parents[2]
FIXTURE = ROOT / "tests/fixtures/numerics.json"
EPOCH_COUNT, STEPS_PER_EPOCH = 3, 2
# Images outside the test split of each real dataset. Omniglot's validation split is separate.
FULL_IMAGE_COUNTS = {"mnist": 60_000, "mnist5k": 4_000, "cats-dogs": 7_997, "omniglot": 19_280}
# The recipe on which each execution mode is forced.
MODE_RECIPES = {
    "eager": "workbench",
    "compiled": "batchnorm/batchnorm",
    "rewritten_convolutions": "oneshot/koch",
}
SAMPLER_LOSSES = ["pair_cross_entropy", "prototypical", "cosine_margin"]
# The *-full studies have no committed results, and these models take seconds to train.
SKIPPED_FULL_MODELS = {"koch", "plain_cnn", "ensnet", "capsules"}


@dataclass(frozen=True)
class Recipe:
    config: Config
    experiments: list[str]

    @property
    def studies(self):
        return sorted({name.partition("/")[0] for name in self.experiments})


@cache
def load_recipes():
    """Return the distinct recipes, each under the name of the first experiment that uses it."""
    with contextlib.chdir(ROOT):
        configs = {"workbench": load_experiment().config}
        for study in sorted({path.stem for path in Path("studies").glob("*.yaml")} - {"dvc"}):
            for name, experiment in load_study(study).experiments.items():
                model = experiment.config.train.model
                if not (study.endswith("-full") and model in SKIPPED_FULL_MODELS):
                    configs[name] = experiment.config
    recipes = {}
    for name, config in configs.items():
        recipes.setdefault(config.model_dump_json(), Recipe(config, [])).experiments.append(name)
    return {recipe.experiments[0]: recipe for recipe in recipes.values()}


def override_train(config, **values):
    """Skip validation, which rejects a frozen backbone with random weights."""
    return config.model_copy(update={"train": config.train.model_copy(update=values)})


def scale_learning_rates(config, factor):
    layers = {
        name: layer.model_copy(update={"lr": layer.lr and layer.lr * factor})
        for name, layer in config.train.layers.items()
    }
    return override_train(config, lr=config.train.lr * factor, layers=layers)


def shorten_config(config):
    train = config.train
    batch_size = 8 if config.preprocess.size < 96 else 4
    copies = min(config.augment.copies, 1)
    augment = config.augment.model_copy(update={"copies": copies})
    # On batches this small, Adam and momentum amplify rounding differences between CPU kernels to
    # over 10% of the loss in six steps. A lower learning rate prevents that.
    factor = 1 if train.optimizer == "sgd" and not train.momentum else 0.01
    return override_train(
        scale_learning_rates(config, factor).model_copy(update={"augment": augment}),
        epochs=EPOCH_COUNT,
        batch_size=batch_size,
        # A one-shot epoch has no step limit: `pairs` or the 16 training images set its length.
        steps=0 if config.preprocess.split_by == "identity" else STEPS_PER_EPOCH,
        pairs=STEPS_PER_EPOCH * batch_size // (1 + copies),
        patience=1 if 0 < train.patience < train.epochs else train.patience,
        trials=8,
        pretrained=False,
        seeds=train.seeds[:1],
    )


def compute_digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def draw_strokes(class_index, sample_index, size, background):
    corners = np.random.default_rng(class_index).uniform(0.2, 0.8, (6, 2))
    corners += np.random.default_rng([class_index, sample_index]).normal(0, 0.05, (6, 2))
    image = np.full((size, size), background, np.uint8)
    points = (corners * size).astype(np.int32)
    return cv2.polylines(image, [points], False, 255 - background, 2)


def generate_images(name):
    """Yield the path, label, split and pixels of each image that stands in for dataset `name`."""
    if name == "cats-dogs":
        for channel, label in enumerate(["cats", "dogs"]):
            for index in range(12):
                pixels = np.random.default_rng([channel, index]).integers(0, 200, (12, 16, 3))
                pixels[..., channel] += 50
                pixels = pixels.astype(np.uint8).repeat(20, 0).repeat(20, 1)
                yield f"{label}{index}.png", label, "", pixels
    elif name in ("mnist", "mnist5k"):
        for digit in range(10):
            for index in range(17):
                yield f"{digit}_{index}.png", str(digit), "", draw_strokes(digit, index, 28, 0)
    elif name == "omniglot":
        for character in range(8):
            for drawer in 5, 6, 9, 10:  # two for each pattern of the recipes' preprocess.only
                pixels = draw_strokes(character, drawer, 105, 255)
                yield f"{character}_{drawer:02}.png", f"c{character}", "", pixels
    elif name == "alphabets":  # large enough for 20-way, 5-shot episodes within an alphabet
        shapes = [("train", 11, 5)] * 2 + [("validation", 10, 2)] * 2 + [("test", 21, 6)] * 2
        for alphabet, (split, character_count, drawer_count) in enumerate(shapes):
            for character in range(100 * alphabet, 100 * alphabet + character_count):
                for drawer in range(drawer_count):
                    pixels = draw_strokes(character, drawer, 32, 255)
                    yield f"{character}_{drawer}.png", f"a{alphabet}/c{character}", split, pixels
    else:
        raise ValueError(f"generate_images has no synthetic images for data.name {name!r}.")


@dataclass(frozen=True)
class FullSizeDataset(Dataset):
    """Reports the size of the real training split, on which the execution plan depends."""

    train_count: int = 0

    def count_images(self, split):
        return self.train_count if split == "train" else super().count_images(split)


def select_plan(job, config):
    """Return the execution plan of the full recipe `config` on a CPU."""
    image_count = FULL_IMAGE_COUNTS[config.data.name]
    if config.preprocess.split_by == "image":
        dropped = sum(1 - fraction for fraction in config.preprocess.keep.values())
        image_count *= 1 - config.preprocess.validation
        image_count *= 1 - dropped / len(job.dataset.inputs.classes)
    dataset_fields = [getattr(job.dataset, field.name) for field in fields(Dataset)]
    dataset = FullSizeDataset(*dataset_fields, train_count=round(image_count))
    job = replace(job, dataset=dataset, train_config=config.train, copies=config.augment.copies)
    with patch.dict(os.environ, CNNLAB_CORES="8"):
        plan = select_execution_plan(job)
    return {"mode": plan.mode, "threads": {1: "one", 8: "all"}[plan.thread_count]}


def patch_training_loop(function, **options):
    return patch.object(inspect.getmodule(train_model), function.__name__, **options)


def compute_norm(tensors):
    return math.hypot(*(torch.linalg.vector_norm(t, dtype=torch.float64).item() for t in tensors))


def record_training(job, mode, output_directory):
    """Run the real training loop, and return what it computed."""
    step_losses, samples, history, parameters, initial_weights = [], [], [], [], []

    def record_chunk(chunk, *arguments):
        samples.append([np.asarray(field).tolist() for field in chunk])
        return load_batches(chunk, *arguments)

    apply_mode = EXECUTION_MODES[mode]

    def instrument_step(eager):
        parameters.extend(p for group in eager.optimizer.param_groups for p in group["params"])
        # The gradient of a bias before a batch norm is rounding error, which Adam amplifies.
        initial_weights.extend((p, p.detach().clone()) for p in parameters if p.ndim > 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("error", FALLBACK_WARNING)
            accelerated_step, forward = apply_mode(eager)

        def record_step(images, targets):
            totals = accelerated_step(images, targets)
            step_losses.append(totals[0].item() / len(targets))
            return totals

        return record_step, forward

    with (
        patch_training_loop(load_batches, new=record_chunk),
        patch.dict(EXECUTION_MODES, {mode: instrument_step}),
        # These two only write files, and would take most of the time.
        patch.object(Checkpoint, Checkpoint.save.__name__, lambda *_: None),
        patch_training_loop(compute_block_histograms, new=lambda *_: {}),
    ):
        train_model(job, job.train_config.seeds[0], output_directory, history.append, mode)
    assert step_losses and samples, "The training loop bypassed the recording hooks."

    model_file = output_directory / "model.safetensors"
    saved_tensors = [t for t in load_file(model_file).values() if t.ndim > 1]
    scores = {key: [row[key] for row in history] for key in history[0] if key != "epoch"}
    with torch.no_grad():
        record = {
            "mode": mode,
            "sample_order": compute_digest(samples),
            "step_losses": step_losses,
            **scores,
            "parameter_norms": [compute_norm([weight]) for weight, _ in initial_weights],
            # Six steps hardly change a parameter norm, but these are proportional to train.lr.
            "update_norms": [compute_norm([weight - start]) for weight, start in initial_weights],
            # The saved weights are those of the best epoch, or the moving average.
            "saved_norm": [compute_norm(saved_tensors)],
        }
    model_file.unlink()
    return record


class Recorder:
    """Caches datasets in `directory`, and training runs in memory."""

    def __init__(self, directory):
        self.directory, self.datasets, self.runs = directory, {}, {}

    @contextlib.contextmanager
    def isolate_state(self):
        thread_count = torch.get_num_threads()
        environment = {"CNNLAB_CORES": "1", "CNNLAB_DEVICE": "cpu", "DVC_ROOT": str(self.directory)}
        with contextlib.chdir(self.directory), patch.dict(os.environ, environment):
            torch.set_num_threads(1)
            try:
                yield
            finally:
                torch.set_num_threads(thread_count)

    def get_dataset(self, name, preprocess):
        download_directory = self.directory / "download" / name
        if not download_directory.exists():
            (data_directory := self.directory / "data" / name).mkdir(parents=True)
            rows = ["path,label,split"]
            for path, label, split, pixels in generate_images(name):
                # Splits follow file hashes, and compressed bytes differ between Pillow versions.
                Image.fromarray(pixels).save(data_directory / path, compress_level=0)
                rows.append(f"{path},{label},{split}")
            (data_directory / "labels.csv").write_text("\n".join(rows))
            download_dataset(data_directory, self.directory / "cache", download_directory)
        if (key := (name, preprocess.model_dump_json())) not in self.datasets:
            output_directory = self.directory / "preprocess" / str(len(self.datasets))
            self.datasets[key] = build_dataset(download_directory, preprocess, output_directory)
        return self.datasets[key]

    def train_model(self, config, mode="eager"):
        """Return the job of a short `config`, and the record of its run."""
        if (key := (config.model_dump_json(), mode)) not in self.runs:
            dataset = self.get_dataset(config.data.name, config.preprocess)
            torch.manual_seed(0)  # for the random weights of a frozen backbone
            transforms = resolve_policy(config.augment.policy)
            job = create_job(config, dataset, transforms, lambda _: None, Ranks())
            record = record_training(job, mode, Path(tempfile.mkdtemp(dir=self.directory)))
            self.runs[key] = job, record
        return self.runs[key]

    def record_recipe(self, config, mode="eager"):
        with self.isolate_state():
            job, record = self.train_model(shorten_config(config), mode)
            splits = [job.dataset.get_paths(split) for split in ("train", "validation", "test")]
            record = record | {"splits": compute_digest(splits), "plan": select_plan(job, config)}
            if config.preprocess.split_by == "identity":
                record["episodes"] = compute_episode_digests(job.dataset)
        return record

    def record_samplers(self):
        """Cover the one-shot sampling by alphabet, for which the recipes' dataset is too small."""
        preprocess = Preprocess(size=8, split_by="identity", copies="exact")
        with self.isolate_state():
            record = compute_episode_digests(self.get_dataset("alphabets", preprocess))
            for loss in SAMPLER_LOSSES:
                train = {"model": "mlp", "loss": loss, "epochs": 2, "pairs": 128, "watch": []}
                train["turns"] = loss != "pair_cross_entropy"
                config = Config(data={"name": "alphabets"}, preprocess=preprocess, train=train)
                record[loss] = self.train_model(config)[1]["sample_order"]
        return record

    def record_all(self):
        recipes = load_recipes()
        records = {name: self.record_recipe(recipe.config) for name, recipe in recipes.items()}
        for mode, name in MODE_RECIPES.items():
            records[f"{name}@{mode}"] = self.record_recipe(recipes[name].config, mode)
        return records | {"samplers": self.record_samplers()}


def compute_episode_digests(dataset):
    return {
        kind: compute_digest(e.episode_indices.tolist())
        for kind, e in build_episode_sets(dataset).items()
    }


def write_records(output_path):
    imported_from, expected = Path(cnnlab.__file__).resolve().parent, ROOT / "src/cnnlab"
    if imported_from != expected:
        sys.exit(f"cnnlab was imported from {imported_from}, expected {expected}.")
    with tempfile.TemporaryDirectory() as directory:
        records = Recorder(Path(directory)).record_all()
    lines = [f"{json.dumps(name)}: {json.dumps(record)}" for name, record in records.items()]
    output_path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_records(Path(sys.argv[1]).resolve() if sys.argv[1:] else FIXTURE)
