import shutil
from unittest.mock import patch

import numpy as np
import pytest

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.run import build_policy, format_epoch_size, run_augment, write_preview
from cnnlab.core.config import Augment, Config, Preprocess, Train
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json
from cnnlab.core.integrity import find_corrupt_files


def test_stage_writes_policy_checksums_and_preview(digits, tmp_path):
    shutil.copytree(digits.directory, tmp_path / "preprocess")
    config, messages = Config(augment=Augment(policy="affine", balance="weights")), []
    run_augment(Experiment(config, artifacts_directory=tmp_path), messages.append)
    expected = {"transforms": resolve_policy("affine"), "balance": "weights", "copies": 0}
    assert read_json(tmp_path / "augment/policy.json") == expected
    assert not find_corrupt_files(tmp_path / "augment")
    assert (tmp_path / "augment.png").read_bytes().startswith(b"\x89PNG")
    assert messages == [
        f"Transforms in the policy: 1; balance: weights; {digits.count_images('train'):,} images "
        f"an epoch; preview in {tmp_path / 'augment.png'}"
    ]


@pytest.mark.parametrize(("policy", "epoch_count"), [("none", 0), ("affine", 4)])
def test_preview_has_one_image_per_class(digits, tmp_path, policy, epoch_count):
    with patch("cnnlab.augment.run.draw_preview") as draw_preview:
        write_preview(
            tmp_path, digits, build_policy(Config(augment=Augment(policy=policy)), digits)
        )
    _, originals, augmented_by_epoch = draw_preview.call_args.args
    _, first_indices = np.unique(digits.get_labels("train"), return_index=True)
    assert np.array_equal(originals, digits.get_images("train")[first_indices])
    assert len(augmented_by_epoch) == epoch_count


def test_epoch_size_of_a_pair_loss_is_in_copies(digits):
    config = Config(
        preprocess=Preprocess(split_by="identity"),
        augment=Augment(policy="koch", copies=8),
        train=Train(loss="pair_cross_entropy"),
    )
    assert format_epoch_size(config, digits) == "8 copies of each pair"


def test_build_policy_validates_on_the_dataset(digits):
    config = Config(augment=Augment(policy=[{"CenterCrop": {"height": 8, "width": 8}}]))
    with pytest.raises(UserError, match=r"shape \(32, 32, 1\)"):
        build_policy(config, digits)
