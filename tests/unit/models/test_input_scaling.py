import pytest
import torch

from cnnlab.core.config import Preprocess, Train
from cnnlab.models.model import Model
from cnnlab.preprocess.run import build_dataset


def test_zscore_standardizes_only_the_training_split(downloaded, tmp_path):
    dataset = build_dataset(downloaded, Preprocess(scaling="zscore"), tmp_path)
    model = Model.create(dataset.inputs, Train(), torch.device("cpu"))
    train, test = (
        model.prepare_batch(dataset.get_images(split)[:]).double() for split in ("train", "test")
    )
    assert (train.mean().item(), train.std().item()) == pytest.approx((0, 1), abs=1e-5)
    assert abs(test.mean()) > 1e-4
