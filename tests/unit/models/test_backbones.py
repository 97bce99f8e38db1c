import json
import shutil
from pathlib import Path
from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from timm.models._hub import save_for_hf

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.models.model import Model
from support.inputs import create_inputs
from support.photos import BACKBONE

CPU = torch.device("cpu")
INPUTS = create_inputs(32, channels=3)
HUB_REPOSITORY = Path("hub/models--owner--repository")
HUB_SNAPSHOT = HUB_REPOSITORY / "snapshots" / ("1" * 40)


def test_backbone_applies_its_pretraining_normalization(cached_backbone):
    model = Model.create(INPUTS, Train(model=f"timm/{BACKBONE}"), CPU)
    images = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
    pretrained_config = cached_backbone.pretrained_cfg
    normalized = (images / 255 - pretrained_config["mean"]) / pretrained_config["std"]
    expected = cached_backbone(torch.tensor(normalized).float().permute(0, 3, 1, 2))
    torch.testing.assert_close(model.network.eval().backbone(model.prepare_batch(images)), expected)
    assert model.network.backbone(torch.rand(2, 1, 32, 32)).shape == (2, expected.shape[1])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet81", "no pretrained model 'resnet81'"),
        ("vit_tiny_patch16_224", r"preprocess\.size is 32.* 224\."),
        ("resnet18", "model.safetensors of timm/resnet18.*HF_HUB_CACHE"),
        ("hf-hub:owner/missing", "config.json of owner/missing.*HF_HUB_CACHE"),
        ("lambda_resnet26t", r"preprocess\.size is 32.* 128 or more"),
    ],
)
def test_unavailable_backbone_is_rejected(cached_backbone, name, message):
    with pytest.raises(UserError, match=message):
        Model.create(INPUTS, Train(model=f"timm/{name}"), CPU)


def test_backbone_without_pretraining_needs_no_download(cached_backbone):
    train_config = Train(model="timm/resnet10t", pretrained=False, frozen=False, loss="triplet")
    model = Model.create(create_inputs(24), train_config, CPU)
    assert all(parameter.requires_grad for parameter in model.network.parameters())


def create_untrained_model(name, size):
    train_config = Train(model=f"timm/{name}", pretrained=False, frozen=False)
    return Model.create(create_inputs(size, 3), train_config, CPU)


def edit_pretrained_config(monkeypatch, **changes):
    config = timm.models._registry._model_pretrained_cfgs[BACKBONE]
    for key, value in changes.items():
        monkeypatch.setattr(config, key, value)


def assert_backbone_equals(model, expected_body):
    torch.testing.assert_close(model.network[0][0].body.state_dict(), expected_body.state_dict())


def test_model_file_below_the_minimum_size_still_loads(tmp_path, monkeypatch):
    create_untrained_model(BACKBONE, 32).save(tmp_path / "model.safetensors")
    edit_pretrained_config(monkeypatch, min_input_size=(3, 64, 64))
    with pytest.raises(UserError, match=r"preprocess\.size is 63.* needs 64 or more"):
        create_untrained_model(BACKBONE, 63)
    create_untrained_model(BACKBONE, 64)
    assert Model.load(tmp_path / "model.safetensors").inputs.size == 32


def test_undeclared_minimum_size_is_rejected():
    with pytest.raises(UserError, match=r"preprocess\.size is 16, but .* fails on an image"):
        create_untrained_model("test_convnext", 16)


@pytest.fixture
def checkpoint_path(working_directory, monkeypatch):
    """Where timm caches the weights of BACKBONE, which now has only a URL. A download fails."""
    edit_pretrained_config(monkeypatch, hf_hub_id=None, url="https://example.invalid/weights.pth")
    monkeypatch.setenv("TORCH_HOME", str(working_directory))
    download = Mock(side_effect=URLError("offline"))
    monkeypatch.setattr("timm.models._hub.download_url_to_file", download)
    (working_directory / "hub/checkpoints").mkdir(parents=True)
    return working_directory / "hub/checkpoints/weights.pth"


def test_weights_load_from_a_url(checkpoint_path):
    train_config = Train(model=f"timm/{BACKBONE}")
    with pytest.raises(UserError, match=r"offline.*Download .*weights\.pth to .*checkpoints"):
        Model.create(INPUTS, train_config, CPU)
    expected_body = timm.create_model(BACKBONE, num_classes=0)
    torch.save(expected_body.state_dict(), checkpoint_path)
    assert_backbone_equals(Model.create(INPUTS, train_config, CPU), expected_body)


def test_checkpoint_with_a_python_object_is_not_unpickled(checkpoint_path):
    class DirectoryCreator:
        def __reduce__(self):
            return Path.mkdir, (Path("unpickled"),)

    torch.save({"state_dict": DirectoryCreator()}, checkpoint_path)
    with pytest.raises(UserError, match="Could not load the weights"):
        Model.create(INPUTS, Train(model=f"timm/{BACKBONE}"), CPU)
    assert not Path("unpickled").exists()


def test_weights_load_from_the_declared_filename(cached_backbone, monkeypatch):
    [weights_file] = Path("hub").rglob("model.safetensors")
    weights_file.rename(weights_file.with_name("shard-2.safetensors"))
    edit_pretrained_config(monkeypatch, hf_hub_filename="shard-2.safetensors")
    model = Model.create(INPUTS, Train(model=f"timm/{BACKBONE}"), CPU)
    assert_backbone_equals(model, cached_backbone)


@pytest.fixture
def hub_body(cached_backbone):
    """The model in owner/repository, whose architecture and normalization are not the defaults."""
    arguments = {"depth": 1, "embed_dim": 12, "img_size": 32}
    overlay = {"mean": (0.1, 0.2, 0.3)}
    body = timm.create_model(
        "vit_tiny_patch16_224", num_classes=5, pretrained_cfg_overlay=overlay, **arguments
    )
    save_for_hf(body, HUB_SNAPSHOT, model_args=arguments, safe_serialization=True)
    (HUB_REPOSITORY / "refs").mkdir()
    for revision in "main", "v1":
        (HUB_REPOSITORY / "refs" / revision).write_text(HUB_SNAPSHOT.name)
    body.reset_classifier(0)
    return body.eval()


@pytest.mark.parametrize("name", ["hf-hub:owner/repository", "timm/hf-hub:owner/repository@v1"])
def test_hub_model_loads_and_its_model_file_needs_no_cache(hub_body, name):
    model = Model.create(INPUTS, Train(model=name), CPU)
    assert_backbone_equals(model, hub_body)
    assert model.network[0][0].mean.flatten().tolist() == pytest.approx([0.1, 0.2, 0.3])
    model.save(Path("model.safetensors"))
    shutil.rmtree("hub")
    loaded = Model.load(Path("model.safetensors"))
    images = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    assert torch.equal(loaded.compute_logits(images), model.compute_logits(images))
    loaded.save(Path("copy.safetensors"))
    assert Path("copy.safetensors").read_bytes() == Path("model.safetensors").read_bytes()


def test_hub_model_has_the_input_size_of_its_config(hub_body):
    with pytest.raises(UserError, match=r"preprocess\.size is 64.* needs 32\."):
        create_untrained_model("hf-hub:owner/repository", 64)


def test_hub_model_with_missing_weights_is_rejected(hub_body):
    save_file({"other": torch.zeros(1)}, HUB_SNAPSHOT / "model.safetensors")
    with pytest.raises(UserError, match=r"does not match its config\.json.*Missing key"):
        Model.create(INPUTS, Train(model="hf-hub:owner/repository"), CPU)


@pytest.mark.parametrize(
    "config", [{"model_type": "vit"}, {"architecture": "unknown", "pretrained_cfg": {}}, []]
)
def test_repository_without_a_timm_model_is_rejected(hub_body, config):
    (HUB_SNAPSHOT / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="does not describe a model of the installed timm"):
        Model.create(INPUTS, Train(model="hf-hub:owner/repository"), CPU)
