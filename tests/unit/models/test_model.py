import numpy as np
import torch

from cnnlab.core.config import Train
from cnnlab.models.model import PIXELS_PER_CHUNK, Model
from support.inputs import create_inputs


def test_loaded_model_has_the_same_inputs_and_logits(tmp_path):
    inputs = create_inputs(16, 3, ["кот", "$dog$"])
    model = Model.create(inputs, Train(batchnorm=True), torch.device("cpu"))
    model.save(path := tmp_path / "model.safetensors")
    loaded = Model.load(path)
    image_count = PIXELS_PER_CHUNK // 16**2 + 100  # a full chunk and a partial one
    images = np.random.default_rng(0).integers(0, 256, (image_count, 16, 16, 3), np.uint8)
    batch = ((torch.from_numpy(images) - torch.tensor(inputs.offset)) / 255).permute(0, 3, 1, 2)
    assert loaded.inputs == inputs
    torch.testing.assert_close(loaded.compute_logits(images), model.network.eval()(batch))
