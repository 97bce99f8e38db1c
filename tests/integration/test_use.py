"""The workflow of docs/own-images.md, from a directory of photos to a served model."""

import base64
import contextlib
import io
import json
import os
import re
import signal
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest

from cnnlab.core.csv_io import read_csv, unescape_formula
from cnnlab.use.classifier import Classifier
from support.imports import ROOT
from support.photos import create_photo, encode_image, write_class_directories, write_file
from support.projects import find_free_port, list_stages_run, wait_until

pytestmark = pytest.mark.xdist_group("use")
OVERRIDES = [
    *("data.name=mine", "preprocess.size=16", "preprocess.fit=pad", "preprocess.scaling=zscore"),
    *("preprocess.folds=2", "train.model=resnet", "train.batch_size=8", "train.epochs=3"),
]


@pytest.fixture(scope="module")
def photo_project(first_run, tmp_path_factory):
    """A project that is trained on a symlinked directory. `output` is the output of that run."""
    directory = tmp_path_factory.mktemp("use")
    project = first_run.copy(directory / "project")
    photos = write_class_directories(directory / "фото", {"007": 30, "=1+1": 30, "犬 $x$": 30})
    mislabeled_photo = create_photo(500, 1)  # has the tint of another class
    write_file(photos / "007/mislabeled.HEIC", encode_image(mislabeled_photo, "HEIF"))
    write_file(photos / "007/truncated.jpg", b"\xff\xd8\xff")
    (project.root / "data/mine").symlink_to(photos)
    options = " ".join(f"-S {override}" for override in OVERRIDES)
    project.output = project.run(f"dvc exp run {options}")
    return project


@pytest.fixture(scope="module")
def expected(photo_project):
    """The evaluate stage's predictions for the default model: the first seed and fold."""
    predictions_file = photo_project.root / "artifacts/evaluate/predictions.csv"
    predictions = read_csv(predictions_file, ["path", "label", "predicted"])
    return predictions.query("seed == 0 and fold == 1").set_index("path")


def test_run_reports_the_audit_folds_and_errors(photo_project):
    output, artifacts = photo_project.output, photo_project.root / "artifacts"
    assert "92 files: 91 used, 0 litter, 1 rejected" in output and "truncated.jpg" in output
    assert "91 test images of mine" in output and "Warning" not in output
    assert photo_project.read_json("metrics/evaluate.json")["accuracy"]["mean"] > 0.8
    report = (artifacts / "report.md").read_text(encoding="utf-8")
    for text in "gradcam.png", "calibration.png", "| 007 |", r"\$x\$":
        assert text in report
    # The photos are referenced, not copied.
    assert all(path.stat().st_size <= 50_000 for path in (artifacts / "download").iterdir())
    client = photo_project.get_mlflow_client()
    _, seed_runs = photo_project.list_runs(client=client)
    assert len(seed_runs) == 2
    for run in seed_runs:
        curve = client.get_metric_history(run.info.run_id, "running_loss")
        assert [point.step for point in curve] == [1, 2, 3]


def test_audit_command_matches_the_pipeline(photo_project):
    report = json.loads(photo_project.run("cnnlab audit data/mine --json"))
    assert report["counts"] == photo_project.read_json("artifacts/audit/findings.json")["counts"]
    assert len(report["files"]) == 92
    assert "in no class " in photo_project.run("cnnlab audit data/mine/007", expect_failure=True)


def test_ensembles_combine_the_predictions_of_their_members(photo_project):
    train_directory = photo_project.root / "artifacts/train"
    photos = sorted((photo_project.root / "data/mine").glob("=*/*"))
    model_files = train_directory.glob("*/*.safetensors")
    members = [Classifier.load(file).predict(photos) for file in model_files]
    assert len(members) == 4
    mean = np.mean([member["confidence"] for member in members], 0)
    for method, expected_confidences in {"mean": mean, "vote": (4 + mean / 2) / 4.5}.items():
        combined = Classifier.load(train_directory, method).predict(photos)
        unanimous = np.all([member["label"] == combined["label"] for member in members], 0)
        assert unanimous.any()
        assert combined["confidence"][unanimous].tolist() == pytest.approx(
            expected_confidences[unanimous], abs=1e-5
        )
        assert photo_project.read_json("metrics/evaluate.json")[f"ensemble_{method}"]["mean"] > 0.8


def test_predict_on_the_raw_files_equals_evaluate(photo_project, expected):
    output = photo_project.run("cnnlab predict data/mine", expect_failure=True)
    csv_text, error = output.rstrip().rsplit("\n", 1)
    assert csv_text.startswith("path,label,confidence") and "Could not read 1" in error
    predictions = pd.read_csv(io.StringIO(csv_text), dtype={"label": str}).set_index("path")
    actual = predictions.loc["data/mine/" + expected.index]
    assert "'=1+1" in set(actual["label"])
    assert actual["label"].map(unescape_formula).tolist() == expected["predicted"].tolist()
    assert actual["confidence"].to_numpy() == pytest.approx(expected["confidence"], abs=1e-5)


def test_classifier_returns_unknown_below_the_threshold(photo_project, expected, monkeypatch):
    monkeypatch.chdir(photo_project.root / "data")
    threshold = np.sort(expected["confidence"])[:2].mean()
    predictions = Classifier.load().predict("mine/" + expected.index, threshold)
    assert list(predictions["label"] == "unknown") == list(expected["confidence"] < threshold)


def test_documented_python_and_onnx_examples_equal_evaluate(photo_project, expected, monkeypatch):
    monkeypatch.chdir(root := photo_project.root)
    assert "test images" in photo_project.run("cnnlab export")
    assert str(ROOT).encode() not in (root / "model.onnx").read_bytes()
    path, prediction = next(expected.iterrows())
    write_file(root / "photo.jpg", (root / "data/mine" / path).read_bytes())
    page = (ROOT / "docs/own-images.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.+?)```", page, re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        with contextlib.redirect_stdout(io.StringIO()) as stdout:
            exec(example, {})
        assert prediction["predicted"] in stdout.getvalue()
        confidence = float(re.findall(r"\d\.\d+", stdout.getvalue())[0])
        assert confidence == pytest.approx(prediction["confidence"], abs=1e-4)


def test_registered_model_serves_image_bytes(photo_project, expected):
    [run], _ = photo_project.list_runs()
    port = find_free_port()
    environment = {"MLFLOW_TRACKING_URI": f"sqlite:///{photo_project.root}/.cnnlab/mlflow.db"}
    code = f"import mlflow; mlflow.register_model('runs:/{run.info.run_id}/model', 'pets')"
    photo_project.run(f'python -c "{code}"', **environment)
    command = f"mlflow models serve -m models:/pets/1 --env-manager local -h 127.0.0.1 -p {port}"
    server = photo_project.start(command, **environment)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # for the local server

    def request_predictions(contents):
        records = [{"image": base64.b64encode(content).decode()} for content in contents]
        body = json.dumps({"dataframe_records": records}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
        )
        with opener.open(request) as response:
            return pd.DataFrame(json.load(response)["predictions"])

    def is_server_ready():
        assert server.poll() is None, server.stdout.read()
        try:
            with opener.open(f"http://127.0.0.1:{port}/ping") as response:
                return response.status == 200
        except OSError:
            return False

    try:
        wait_until(is_server_ready)
        photos = photo_project.root / "data/mine"
        actual = request_predictions((photos / path).read_bytes() for path in expected.index)
        assert actual["confidence"].to_numpy() == pytest.approx(expected["confidence"], abs=1e-5)
        assert actual["label"].tolist() == expected["predicted"].tolist()
        with pytest.raises(urllib.error.HTTPError, match="400"):
            request_predictions([b"not an image"])
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()


def test_changed_photos_rerun_the_stages_also_in_a_temporary_workspace(first_run, tmp_path):
    project = first_run.copy(tmp_path / "ascii")
    photos = write_class_directories(tmp_path / "photos", {"a": 10, "b": 10})
    (project.root / "data/mine").symlink_to(photos)
    project.edit_file("params.yaml", "name: mnist5k", "name: mine")
    project.run("dvc repro preprocess")
    assert list_stages_run(project.run("dvc repro preprocess")) == []
    write_file(photos / "a/0.png", create_photo(99))
    assert list_stages_run(project.run("dvc repro preprocess")) == ["download", "preprocess"]
    write_file(photos / "a/new.png", create_photo(98))
    assert "21 used" in project.run("dvc exp run --temp -C data/mine preprocess")
    assert len((project.root / "metrics/splits/mine.jsonl").read_text().splitlines()) == 3
