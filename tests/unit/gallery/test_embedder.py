import numpy as np
import pytest
import torch

from cnnlab.core.errors import UserError
from cnnlab.gallery.embedder import Embedder
from support.inference import save_untrained_model


@pytest.mark.parametrize(
    ("train_options", "expected_message"),
    [
        ({"model": "ensnet_reduced", "size": 7}, "ensnet_reduced, which has no embedding layer"),
        ({"model": "capsules", "size": 19}, "capsules, which has no embedding layer"),
        ({"loss": "pair_cross_entropy"}, "not comparable by cosine similarity"),
    ],
)
def test_load_rejects_models_without_a_cosine_embedding(tmp_path, train_options, expected_message):
    model_file = save_untrained_model(tmp_path / "model.safetensors", **train_options)
    with pytest.raises(UserError, match=expected_message):
        Embedder.load(model_file)


def test_embedding_runs_in_float32_and_restores_the_precision_flags(tmp_path):
    embedder = Embedder.load(save_untrained_model(tmp_path / "model.safetensors"))
    convolution, precisions = torch.backends.cudnn.conv, []
    embedder.model.trunk.register_forward_hook(
        lambda *_: precisions.append(convolution.fp32_precision)
    )
    with torch.backends.flags("tf32"), torch.autocast("cpu"):
        embeddings = embedder(np.zeros((2, 16, 16, 3), np.uint8))
        assert convolution.fp32_precision == "tf32"
    assert precisions == ["ieee"]
    assert embeddings.dtype == np.float32
