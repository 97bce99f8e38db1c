"""Untrained model files and query photos, for the tests of Classifier and Gallery."""

import torch

from cnnlab.core.config import Train
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Inputs
from support.photos import create_photo, encode_image

# The photo of the identity at an index is `create_photo(index)`.
IDENTITY_NAMES = [
    *("=1+1", "007", "Zoë", "犬 $x$", "x'); DROP TABLE photos; --"),
    *map(str, range(100, 160)),
]


def save_untrained_model(path, seed=0, classes=("a", "b"), size=16, model="mlp", **train_options):
    """An untrained MLP is a random projection, which preserves the similarity of photos."""
    scaling = {"offset": [85.0] * 3, "divisor": [50.0] * 3}
    inputs = Inputs(classes=list(classes), channels=3, size=size, resize="smooth", **scaling)
    torch.manual_seed(seed)
    Model.create(inputs, Train(model=model, **train_options), torch.device("cpu")).save(path)
    return path


def encode_photo(seed):
    return encode_image(create_photo(seed))


def encode_query(seed):
    """A resized, rotated and compressed version of `encode_photo(seed)`."""
    return encode_image(create_photo(seed, size=(70, 50)).rotate(2), "JPEG", quality=60)
