"""The evaluate stage, on small models that are trained in this process."""

import shutil

import numpy as np
import pandas as pd
import pytest

from cnnlab.core.config import Config
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json, write_json
from cnnlab.core.integrity import find_corrupt_files
from cnnlab.evaluate.run import run_evaluate
from cnnlab.results.outcome import Outcome
from cnnlab.train.causes import CAUSES_FILE, collect_causes
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.record import get_seed_records
from support.imports import ROOT, find_transitive_imports

COMMON_OUTPUTS = {
    *("predictions.csv", "layers.csv", "outcome.json", "seal.json", "settings.json"),
    *("curves.png", "histograms.png", "errors.png"),
}
COMMON_METRICS = {"accuracy", "loss", "ensemble_mean", "ensemble_vote"}
EPISODE_METRICS = {"sampled", "five_shot", "validation", "verification"}


@pytest.fixture
def evaluate_recipe(working_directory, monkeypatch):
    """Train two seeds, evaluate them, and check the outputs that all tasks have."""
    monkeypatch.setattr("cnnlab.evaluate.run.configure_process", lambda thread_count: None)

    def train_and_evaluate(dataset, preprocess, train):
        config = Config(preprocess=preprocess, train=train | {"epochs": 1, "seeds": [1, 0]})
        experiment = Experiment(config, artifacts_directory=working_directory / "custom")
        shutil.copytree(dataset.directory, experiment.get_output_directory("preprocess"))
        for seed, record in get_seed_records(experiment).items():
            train_model(Job(dataset, config.train), seed, record.folds[0].directory)
        causes = collect_causes(config.train, dataset.metadata.digest)
        write_json(experiment.get_output_directory("train") / CAUSES_FILE, causes.model_dump())
        messages = []
        run_evaluate(experiment, messages.append)

        output_directory = experiment.get_output_directory("evaluate")
        predictions = pd.read_csv(output_directory / "predictions.csv")
        correct = (predictions["label"] == predictions["predicted"]).to_numpy().reshape(2, -1)
        outcome = Outcome.model_validate(read_json(experiment.outcome_file))
        metrics = read_json(experiment.metrics_file)
        assert predictions["seed"].unique().tolist() == [0, 1]
        assert np.array_equal(outcome.get_correctness(), correct)
        assert metrics["accuracy"]["mean"] == pytest.approx(correct.mean(), abs=1e-6)
        assert messages == [f"Test accuracy {correct.mean():.2%}"]
        assert find_corrupt_files(output_directory) == []
        assert not (working_directory / "artifacts").exists()
        return {file.name for file in output_directory.iterdir()}, set(metrics), outcome

    return train_and_evaluate


@pytest.mark.slow
def test_classification_outputs(evaluate_recipe, digits):
    file_names, metric_names, outcome = evaluate_recipe(digits, {}, {"model": "lenet5"})
    assert file_names == COMMON_OUTPUTS | {
        *("classes.csv", "calibration.csv", "confusion.png", "calibration.png", "gradcam.png")
    }
    assert metric_names == COMMON_METRICS
    assert outcome.cluster_ids is None


@pytest.mark.slow
def test_one_shot_outputs(evaluate_recipe, characters):
    file_names, metric_names, outcome = evaluate_recipe(
        characters, {"split_by": "identity"}, {"model": "mlp", "loss": "prototypical"}
    )
    assert file_names == COMMON_OUTPUTS | {
        *("trials.csv", "ways.csv", "ways.png", "roc.png"),
        *(f"{name}.npy" for name in EPISODE_METRICS),
    }
    assert metric_names == COMMON_METRICS | EPISODE_METRICS
    assert outcome.ways == 20 and len(outcome.cluster_ids) == outcome.test_images


def test_classification_does_not_import_scikit_learn():
    paths = [ROOT / "stages/evaluate.py", ROOT / "src/cnnlab/evaluate/classification.py"]
    assert "sklearn" not in find_transitive_imports(*paths)[1]
