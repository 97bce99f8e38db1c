import pandas as pd
import pytest
import torch

from cnnlab.core.errors import UserError
from cnnlab.use.classifier import Classifier, find_models
from support.inference import encode_photo, save_untrained_model
from support.photos import write_file


@pytest.fixture
def model_file(tmp_path):
    return save_untrained_model(tmp_path / "seed-0/model.safetensors")


def test_predict_runs_in_float32_and_restores_the_precision_flags(model_file):
    classifier, photos = Classifier.load(model_file), [encode_photo(0)]
    expected = classifier.predict(photos)
    convolution, precisions = torch.backends.cudnn.conv, []
    classifier.model.network.register_forward_hook(
        lambda *_: precisions.append(convolution.fp32_precision)
    )
    with torch.backends.flags("tf32"), torch.autocast("cpu"):
        pd.testing.assert_frame_equal(classifier.predict(photos), expected, check_exact=True)
        assert convolution.fp32_precision == "tf32"
    assert precisions == ["ieee"]


def test_predict_reports_unreadable_files_in_order(model_file):
    predictions = Classifier.load(model_file).predict([b"not an image", encode_photo(0)] * 40)
    assert (predictions["problem"] != "").tolist() == [True, False] * 40
    assert predictions["confidence"].isna().tolist() == [True, False] * 40


def test_load_rejects_a_task_without_a_predictor(tmp_path):
    model_file = save_untrained_model(tmp_path / "model.safetensors", loss="triplet")
    with pytest.raises(UserError, match=r"train\.loss triplet.*cnnlab gallery add"):
        Classifier.load(model_file)


def test_load_rejects_invalid_ensembles(model_file, tmp_path):
    with pytest.raises(UserError, match="must be mean or vote"):
        Classifier.load(tmp_path, "median")
    with pytest.raises(UserError, match="is a single model"):
        Classifier.load(tmp_path, "mean")
    save_untrained_model(tmp_path / "seed-1/model.safetensors", classes=["x", "y"])
    with pytest.raises(UserError, match="differ in their classes"):
        Classifier.load(tmp_path, "mean")


def test_predict_rejects_invalid_thresholds(tmp_path):
    model_file = save_untrained_model(tmp_path / "model.safetensors", classes=["a", "unknown"])
    classifier = Classifier.load(model_file)
    with pytest.raises(UserError, match="between 0 and 1"):
        classifier.predict([], threshold=2)
    with pytest.raises(UserError, match="has a class named unknown"):
        classifier.predict([], threshold=0.5)


def test_find_models_sorts_numerically_by_seed_and_fold(tmp_path):
    names = ["seed-2-fold-2", "seed-2-fold-10", "seed-10-fold-1"]
    expected = [write_file(tmp_path / name / "model.safetensors", b"") for name in names]
    assert find_models(tmp_path) == expected
