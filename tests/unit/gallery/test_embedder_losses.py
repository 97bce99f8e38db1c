import pytest
import torch

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.gallery.embedder import Embedder
from cnnlab.models.model import Model
from support.inputs import create_inputs


def test_model_without_a_cosine_embedding_is_rejected(tmp_path):
    train_config = Train(model="koch_dense", loss="pair_cross_entropy")
    Model.create(create_inputs(8), train_config, torch.device("cpu")).save(tmp_path / "pairs")
    with pytest.raises(UserError, match="prototypical"):
        Embedder.load(tmp_path / "pairs")
