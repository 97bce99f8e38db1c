"""Files that version 1.0.0 wrote still load, and give the outputs that they gave then."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from cnnlab.cli import main
from cnnlab.compare.verdicts import read_claim_results
from cnnlab.core.integrity import find_corrupt_files, write_checksums
from cnnlab.core.study import load_experiment
from cnnlab.download.run import download_dataset
from cnnlab.gallery.gallery import Gallery
from cnnlab.models.device import describe_machine
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.episodes import build_episode_sets
from cnnlab.preprocess.run import build_dataset
from cnnlab.preprocess.splits.history import HistoryStore
from cnnlab.results.outcome_files import read_outcome
from cnnlab.results.run_metadata import read_run_metadata_file
from cnnlab.stats.intervals import estimate_accuracy
from cnnlab.train.record import compute_result_id
from cnnlab.use.classifier import Classifier
from support.interfaces import describe_state_dict
from support.released import (
    ROOT,
    V1,
    create_workspace,
    find_python_examples,
    read_fixture,
    run_example,
    write_params,
)

EXPECTED = read_fixture("expected.json")
OUTCOMES = {"classification": "classification/baseline.json", "one_shot": "one_shot/outcome.json"}
TOLERANCE = 1e-4  # absolute, for confidences and cosine scores from other CPU kernels


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(create_workspace(tmp_path))
    return tmp_path


def assert_table_matches(table, expected_columns):
    assert list(table.columns) == list(expected_columns)
    for name, expected in expected_columns.items():
        assert table[name].tolist() == pytest.approx(expected, abs=TOLERANCE), name


def rebuild_dataset(workspace, task):
    write_params(workspace, task)
    config = load_experiment().config
    download_dataset(Path("data", config.data.name), Path("cache"), Path("download"))
    store = HistoryStore(config.data.name)
    return build_dataset(Path("download"), config.preprocess, Path("preprocess"), None, store)


def list_splits(dataset):
    return {split: " ".join(dataset.get_paths(split)) for split in ("train", "validation", "test")}


@pytest.mark.parametrize("ensemble", [None, "mean", "vote"])
def test_model_predictions(workspace, ensemble):
    predictions = Classifier.load("artifacts/train", ensemble=ensemble).predict(["queries"])
    assert_table_matches(
        predictions, EXPECTED["classification"]["predictions"][ensemble or "single"]
    )


def test_model_is_saved_with_the_same_bytes(tmp_path):
    """The result id hashes the model files, so a changed header would change every id."""
    original = V1 / "classification/seed-0/model.safetensors"
    Model.load(original).save(tmp_path / "model.safetensors")
    assert (tmp_path / "model.safetensors").read_bytes() == original.read_bytes()


def test_custom_model_predictions(workspace):
    assert (ROOT / "models/example.py").read_bytes() == Path("models/example.py").read_bytes()
    predictions = Classifier.load(V1 / "custom/model.safetensors").predict(["queries"])
    assert_table_matches(predictions, EXPECTED["custom"]["predictions"])


@pytest.mark.parametrize(
    "case", read_fixture("state_dicts.json"), ids=lambda c: "-".join(map(str, c["train"].values()))
)
def test_state_dict_keys_and_shapes(case, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert describe_state_dict(case["train"], case["size"]) == case["tensors"].split()


def test_result_id(workspace):
    assert compute_result_id(load_experiment()) == EXPECTED["classification"]["result_id"]


@pytest.mark.parametrize("task", OUTCOMES)
def test_outcome_gives_the_recorded_accuracy(task):
    outcome = read_outcome(V1 / OUTCOMES[task])
    interval = estimate_accuracy(outcome.get_correctness(), outcome.cluster_ids)
    assert interval.to_rounded_dict() == pytest.approx(EXPECTED[task]["accuracy"], abs=1.5e-6)
    assert outcome.to_stored_dict() == read_fixture(OUTCOMES[task])


def test_baseline_matches_its_parameters_and_compares_with_itself(workspace):
    assert load_experiment().config.matches_settings(
        read_outcome(Path("metrics/baseline.json")).settings
    )
    shutil.copyfile("metrics/baseline.json", "metrics/outcome.json")
    result = CliRunner().invoke(main, ["compare", "baseline"])
    assert result.exit_code == 0 and "Reproduced exactly" in result.output, result.output


def test_run_metadata():
    stored = read_fixture("classification/run.json")
    assert read_run_metadata_file(V1 / "classification/run.json").model_dump() == stored
    device = Model.load(V1 / "classification/seed-0/model.safetensors").device
    assert describe_machine(device).keys() == stored["machine"].keys()


@pytest.mark.parametrize("task", OUTCOMES)
def test_splits_and_dataset_metadata(workspace, task):
    dataset = rebuild_dataset(workspace, task)
    assert list_splits(dataset) == EXPECTED[task]["splits"]
    stored = Dataset(V1 / task)
    assert dataset.metadata.test_digest == read_fixture(OUTCOMES[task])["test_digest"]
    assert dataset.metadata.test_digest == stored.metadata.test_digest
    assert dataset.inputs.classes == stored.inputs.classes
    assert dataset.inputs.offset == pytest.approx(stored.inputs.offset, rel=1e-3)
    assert dataset.inputs.divisor == pytest.approx(stored.inputs.divisor, rel=1e-3)
    assert stored.metadata.model_dump() == read_fixture(f"{task}/dataset.json")


def test_arrivals_decide_the_splits(workspace):
    path = Path("metrics/arrivals/colors.json")
    rebuild_dataset(workspace, "classification")
    assert path.read_bytes() == (V1 / "classification/arrivals.json").read_bytes()

    path.unlink()
    splits = list_splits(rebuild_dataset(workspace, "classification"))
    assert splits == EXPECTED["classification"]["splits"], "the split history took them over"

    for directory in "download", "preprocess", "metrics/splits", ".cnnlab":
        shutil.rmtree(directory)
    splits = list_splits(rebuild_dataset(workspace, "classification"))
    assert splits != EXPECTED["classification"]["splits"]


def test_episodes(workspace):
    episodes = {
        kind: {
            "shape": list(e.episode_indices.shape),
            "indices": " ".join(map(str, e.episode_indices.ravel())),
        }
        for kind, e in build_episode_sets(rebuild_dataset(workspace, "one_shot")).items()
    }
    assert episodes == EXPECTED["one_shot"]["episodes"]


def test_gallery_identifications(workspace):
    expected = EXPECTED["gallery"]
    gallery = Gallery("gallery", model="gallery/model.safetensors")
    assert gallery.identities().to_dict("list") == expected["identities"]
    threshold = gallery.threshold(false_accepts=0.25)
    assert threshold == pytest.approx(expected["threshold"], abs=TOLERANCE)
    identifications = gallery.identify(["visitors", "members/m40.png"], threshold=threshold)
    assert_table_matches(identifications, expected["identifications"])


def test_gallery_accepts_changes(workspace):
    gallery = Gallery("gallery")
    assert gallery.add_folder("members")["problem"].tolist() == [""] * 4
    assert gallery.calibrate("impostors")["problem"].tolist() == [""] * 4
    assert gallery.identities().to_dict("list") == EXPECTED["gallery"]["identities"]

    gallery.add("new", "visitors/v44.png")
    gallery.remove("m40")
    matches = Gallery("gallery").identify(["visitors/v44.png", "members/m40.png"])["match_1"]
    assert matches[0] == "new" and matches[1] != "m40"


def test_documented_onnx_example(workspace):
    [source] = [text for text in find_python_examples().values() if "onnxruntime" in text]
    variables = run_example(source)
    predictions = EXPECTED["classification"]["predictions"]["single"]
    index = predictions["path"].index("queries/red.png")
    confidences, classes = variables["confidences"], variables["inputs"].classes
    assert classes[confidences.argmax()] == predictions["label"][index]
    assert confidences.max() == pytest.approx(predictions["confidence"][index], abs=TOLERANCE)
    metadata = variables["session"].get_modelmeta().custom_metadata_map
    assert (metadata["version"], json.loads(metadata["classes"])) == ("1", classes)


def test_claims(workspace):
    claims = {key: claim.to_json_dict() for key, claim in read_claim_results("colors").items()}
    assert claims == read_fixture("claims.json")


def test_checksums(tmp_path):
    directory = shutil.copytree(V1 / "classification/augment", tmp_path / "augment")
    assert find_corrupt_files(directory) == []
    write_checksums(directory)
    assert (directory / "seal.json").read_bytes() == (
        V1 / "classification/augment/seal.json"
    ).read_bytes()
    (directory / "policy.json").write_text("{}")
    assert directory / "policy.json" in find_corrupt_files(directory)
