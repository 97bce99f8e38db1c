from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.models.architectures.backbones import Backbone
from cnnlab.models.features import attach_cached_features
from cnnlab.models.model import Model
from cnnlab.train.batches import load_batches
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.objectives.classification import ClassificationObjective
from cnnlab.train.record import ModelRecord, SeedRecord
from cnnlab.use.export import write_onnx
from support.photos import BACKBONE, PreparedDataset, write_class_directories

CPU = torch.device("cpu")


@pytest.fixture
def photos(working_directory):
    write_class_directories(working_directory / "photos", {"a": 20, "b": 20})
    return PreparedDataset("photos", size=32, scaling="zscore").dataset


def test_training_matches_a_reference_loop(digits, tmp_path):
    train_config = Train(batchnorm=True, optimizer="sgd", lr=0.05, epochs=2, batch_size=29)
    job = Job(digits, train_config)
    train_model(job, 7, tmp_path / "seed")

    torch.manual_seed(7)
    model = Model.create(digits.inputs, train_config, CPU)
    objective = ClassificationObjective(job, model, 7)
    optimizer = torch.optim.SGD(model.network.parameters(), 0.05)
    for epoch in 1, 2:
        loss_sum = 0
        for chunk in objective.iterate_chunks(7, epoch):
            for images, labels in load_batches(chunk, objective.images, model, job, 7, epoch):
                optimizer.zero_grad()
                loss = F.cross_entropy(model.network(images), labels)
                loss.backward()
                optimizer.step()
                loss_sum += loss.item() * len(labels)

    record = SeedRecord([ModelRecord(tmp_path / "seed")])
    saved_model = Model.load(record.model_file)
    torch.testing.assert_close(saved_model.network.state_dict(), model.network.state_dict())
    predictions = model.compute_logits(digits.get_images("validation")).argmax(1).numpy()
    accuracy = (predictions == digits.get_labels("validation")).mean()
    final_metrics = record.read_history()[-1]
    assert final_metrics["running_loss"] == pytest.approx(loss_sum / 900, rel=1e-5)
    assert final_metrics["validation_accuracy"] == pytest.approx(accuracy) and accuracy > 0.7


def test_bfloat16_is_close_to_float32_and_saves_float32_weights(digits, tmp_path):
    history = []
    for precision in "float32", "bfloat16":
        train_config = Train(model="mlp", epochs=1, precision=precision)
        train_model(Job(digits, train_config), 0, tmp_path / precision, history.append)
    assert history[0] != history[1] == pytest.approx(history[0], abs=0.02)
    weights = load_file(tmp_path / "bfloat16/model.safetensors").values()
    assert {tensor.dtype for tensor in weights} == {torch.float32}


def test_out_of_memory_error_suggests_a_smaller_batch(digits, tmp_path, monkeypatch):
    compute_loss = Mock(side_effect=torch.OutOfMemoryError)
    monkeypatch.setattr(ClassificationObjective, "compute_loss", compute_loss)
    with pytest.raises(UserError, match=r"Lower train\.batch_size"):
        train_model(Job(digits, Train()), 0, tmp_path / "seed")


def test_cached_features_are_reused_and_train_the_same_model(
    cached_backbone, photos, tmp_path, monkeypatch
):
    train_config = Train(model=f"timm/{BACKBONE}", epochs=2, batch_size=8)

    def attach_features():
        model = Model.create(photos.inputs, train_config, CPU)
        return attach_cached_features(photos, model, tmp_path / "features")

    train_model(Job(photos, train_config), 0, tmp_path / "direct")
    with_features = attach_features()
    monkeypatch.setattr(Backbone, "forward", lambda *_: pytest.fail("features were recomputed"))
    assert attach_features() == with_features
    train_model(Job(with_features, train_config), 0, tmp_path / "cached")
    direct, cached = (load_file(tmp_path / n / "model.safetensors") for n in ("direct", "cached"))
    torch.testing.assert_close(direct, cached)
    for key, tensor in cached_backbone.state_dict().items():
        assert torch.equal(direct[f"backbone.0.body.{key}"], tensor)


@pytest.mark.slow
def test_fine_tuned_model_updates_its_backbone_and_loads_offline(cached_backbone, photos, tmp_path):
    train_config = Train(model=f"timm/{BACKBONE}", frozen=False, epochs=1)
    train_model(Job(photos, train_config), 0, tmp_path / "seed")
    (tmp_path / "hub").rename(tmp_path / "removed-hub")
    model = Model.load(tmp_path / "seed/model.safetensors")
    tuned_weights = model.network.backbone[0].body.conv1[0].weight
    assert not torch.equal(tuned_weights, cached_backbone.conv1[0].weight)
    assert write_onnx(model, tmp_path / "model.onnx", photos.get_images("test")[:]) < 1e-4
