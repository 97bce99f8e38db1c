import pickle

import numpy as np
import pytest
import torch

from cnnlab.augment.batch_transforms.distort import Distort
from cnnlab.augment.batch_transforms.margins import WithinMargins
from cnnlab.augment.named_policies import POLICIES_FILE, resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.augment.validation import validate_policy
from cnnlab.core.errors import UserError
from cnnlab.core.schema import read_yaml

POLICY_NAMES = [name for name in read_yaml(POLICIES_FILE) if name != "none"]
SHIFT = {"Distort": {"shift": 0.1}}
INLINE_POLICIES = {
    "nested": [{"OneOf": {"transforms": ["VerticalFlip", {"GaussNoise": {"p": 1}}], "p": 1}}],
    "mixed": ["HorizontalFlip", "WithinMargins", SHIFT],
}
POLICIES = {name: name for name in POLICY_NAMES} | INLINE_POLICIES


def create_images(count, channels=1):
    return np.random.default_rng(0).integers(0, 256, (count, 32, 32, channels), np.uint8)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", POLICIES)
def test_augmentation_depends_only_on_seed_epoch_and_index(name, channels):
    images, indices = create_images(12, channels), np.arange(12)
    transforms = resolve_policy(POLICIES[name])

    def augment_rows(rows=slice(None), seed=0, epoch=1):
        return Policy(transforms)(images[rows], indices[rows], seed, epoch)

    augmented = augment_rows()
    assert augmented.shape == images.shape
    assert np.array_equal(augmented, augment_rows())
    assert np.array_equal(augmented[::-2], augment_rows(slice(None, None, -2)))
    for other in images, augment_rows(epoch=2), augment_rows(seed=1):
        assert not np.array_equal(augmented, other)


def test_oversampled_copies_are_augmented_independently():
    copies = create_images(1)[[0, 0]]
    first, second = Policy(resolve_policy("affine"))(copies, np.arange(2), 0, 1)
    assert not np.array_equal(first, second)


def test_negative_index_is_not_augmented():
    images = create_images(2)
    augmented = Policy(INLINE_POLICIES["mixed"])(images, np.array([-1, 0]), 0, 1)
    assert np.array_equal(augmented[0], images[0]) and not np.array_equal(augmented[1], images[1])


def test_trailing_batch_transforms_run_in_order():
    policy = Policy(INLINE_POLICIES["mixed"])
    images, random_key = torch.from_numpy(create_images(4)).movedim(3, 1) / 1, (np.arange(4), 0, 1)
    expected = Distort(shift=0.1)(WithinMargins()(images, *random_key, 0), *random_key, 1)
    assert policy.per_image_transforms == ["HorizontalFlip"]
    assert torch.equal(policy.batch_transform(images, *random_key), expected)
    assert Policy(["HorizontalFlip"]).batch_transform is None


def test_batch_transforms_use_independent_random_numbers():
    ramps, indices = torch.arange(32.0).expand(2000, 1, 2, 32), np.arange(2000)

    def measure_shifts(transforms):
        return Policy(transforms).batch_transform(ramps, indices, 0, 1)[:, 0, 0, 16].numpy() - 16

    first_shifts = measure_shifts([SHIFT])
    second_shifts = measure_shifts([SHIFT, SHIFT]) - first_shifts
    assert second_shifts.std() == pytest.approx(first_shifts.std(), rel=0.1)
    assert abs(np.corrcoef(first_shifts, second_shifts)[0, 1]) < 0.1


def test_policy_can_be_pickled_after_use():
    policy, arguments = Policy(INLINE_POLICIES["mixed"]), (create_images(4), np.arange(4), 0, 1)
    expected = policy(*arguments)
    assert np.array_equal(pickle.loads(pickle.dumps(policy))(*arguments), expected)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("afine", "Did you mean 'affine'"),
        (["Afine"], "Did you mean 'Affine'"),
        (["Distrot"], "Did you mean 'Distort'"),
        ([{"Affine": {"rotat": 5}}], "Did you mean 'rotate'"),
        ([{"Affine": {"rotate": "far"}}], "Affine has invalid arguments"),
        ([{"Affine": 5}], "Name: {argument: value}"),
        ([{"OneOf": {"transforms": ["Flop"]}}], "'Flop'"),
        ([{"OneOf": {"transforms": ["Distort"]}}], "Distort is a batch transform"),
        (["Distort", "HorizontalFlip", "WithinMargins"], "Distort is a batch transform"),
        ([{"Distort": {"rotate": 3}}, "WithinMargins"], "Did you mean 'rotation'"),
        ([{"CenterCrop": {"height": 8, "width": 8}}], "must preserve dtype and shape"),
        ([{"CenterCrop": {"height": 99, "width": 99}}], "fails on an image of shape (32, 32, 1)"),
        ([{"KerasAffine": {"zoom": 2}}], "KerasAffine has invalid arguments"),
        ([{"OneOf": {"transforms": "Blur"}}], "OneOf has invalid arguments"),
        ([{"OneOf": {"transforms": [{"Blur": {"p": 0}}]}}], "OneOf has invalid arguments"),
        (["Normalize"], "must preserve dtype and shape"),
        # With this probability, the preview would not apply the transform.
        ([{"CenterCrop": {"height": 8, "width": 8, "p": 0.001}}], "must preserve dtype and shape"),
    ],
)
def test_invalid_policy_is_rejected(policy, message):
    with pytest.raises(UserError, match=r"augment\.policy") as error:
        validate_policy(Policy(resolve_policy(policy)), create_images(1))
    assert message in str(error.value)


def test_transforms_draw_independently():
    images = np.tile(np.arange(4, dtype=np.uint8).reshape(1, 2, 2, 1), (400, 1, 1, 1))
    flipped = Policy(["HorizontalFlip", "VerticalFlip"])(images, np.arange(400), 0, 1)
    assert np.bincount(flipped[:, 0, 0, 0], minlength=4) == pytest.approx([100] * 4, abs=30)
