import numpy as np
import pytest

from cnnlab.augment.named_policies import read_named_policies
from cnnlab.augment.policy import Policy
from cnnlab.augment.validation import validate_policy
from cnnlab.core.errors import UserError

COLOR_IMAGES = np.random.default_rng(0).integers(0, 256, (20, 16, 16, 3), np.uint8)
GRAYSCALE_IMAGES = COLOR_IMAGES[..., :1]
PAD, CROP = {"Pad": {"padding": 4}}, {"RandomCrop": {"height": 16, "width": 16}}


def create_composition(name, *transforms, **arguments):
    return {name: {"transforms": [*transforms], **arguments}}


@pytest.mark.parametrize("images", [COLOR_IMAGES, GRAYSCALE_IMAGES], ids=["color", "grayscale"])
@pytest.mark.parametrize(
    "transforms",
    [
        *read_named_policies().values(),
        ["ColorJitter"],
        [PAD, CROP, "HorizontalFlip"],
        [{"CenterCrop": {"height": 8, "width": 8}}, {"Resize": {"height": 16, "width": 16}}],
        [create_composition("Sequential", PAD, CROP, p=0.001)],
        [{"HorizontalFlip": {"p": 1e-6}}],
        [create_composition("OneOf", "NoOp", "VerticalFlip", {"Blur": {"p": 1e-6}}, p=1e-6)],
        [{"OneOrOther": {"first": "VerticalFlip", "second": "Transpose", "p": 0.9999}}],
        [{"Distort": {"rotation": 10, "each": 1e-6}}],
        ["WithinMargins"],
    ],
    ids=str,
)
def test_effective_policy_is_accepted(transforms, images):
    validate_policy(Policy(transforms), images)


@pytest.mark.parametrize(
    ("transforms", "expected_name"),
    [
        (["Affine"], "Affine"),
        (["Pad"], "Pad"),
        (["XYMasking"], "XYMasking"),
        (["ChannelShuffle"], "ChannelShuffle"),
        (["HorizontalFlip", "ToSepia"], "ToSepia"),
        (["HorizontalFlip", "NoOp"], "NoOp"),
        (["HorizontalFlip", CROP], "RandomCrop"),
        ([{"HorizontalFlip": {"p": 0}}], "HorizontalFlip"),
        ([create_composition("OneOf", "VerticalFlip", "KerasAffine")], "KerasAffine"),
        ([PAD, {"CenterCrop": {"height": 16, "width": 16}}], "Pad followed by CenterCrop"),
        (["HorizontalFlip", "Distort"], "Distort"),
        ([{"Distort": {"rotation": 10, "each": 0}}], "Distort"),
    ],
    ids=str,
)
def test_transform_without_effect_is_rejected(transforms, expected_name):
    with pytest.raises(UserError, match=rf"augment\.policy: {expected_name} has no effect"):
        validate_policy(Policy(transforms), GRAYSCALE_IMAGES)


def test_effect_depends_on_the_pixels_of_the_dataset():
    policy, images = Policy(["ChannelShuffle"]), GRAYSCALE_IMAGES.repeat(3, axis=3)
    with pytest.raises(UserError, match="ChannelShuffle has no effect"):
        validate_policy(policy, images)
    images[-1] = COLOR_IMAGES[-1]
    validate_policy(policy, images)


def test_rare_branch_with_the_wrong_size_is_rejected():
    rarely_skipped_crop = {"RandomCrop": {"height": 16, "width": 16, "p": 0.9999}}
    with pytest.raises(UserError, match=r"to uint8 \(24, 24, 3\), but must preserve"):
        validate_policy(Policy([PAD, rarely_skipped_crop]), COLOR_IMAGES)


def test_pad_and_random_crop_translate_the_image():
    augmented = Policy([PAD, CROP])(COLOR_IMAGES, np.arange(20), 0, 1)
    padded = np.pad(COLOR_IMAGES, [(0, 0), (4, 4), (4, 4), (0, 0)])
    crops = np.lib.stride_tricks.sliding_window_view(padded, (16, 16, 3), (1, 2, 3))
    matches = (crops == augmented[:, None, None, None]).all((3, 4, 5, 6)).reshape(20, -1)
    assert matches.any(1).all() and len(set(matches.argmax(1))) > 10
