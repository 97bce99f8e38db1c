from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from cnnlab.core.config import Fit, Resize
from cnnlab.preprocess.resize import FITS, RESIZE_METHODS, resize_image, resize_to_square


def test_every_configurable_method_and_fit_is_implemented():
    assert tuple(RESIZE_METHODS) == get_args(Resize) and tuple(FITS) == get_args(Fit)


@pytest.mark.parametrize("size", [20, 32])
def test_methods_match_their_reference_libraries(size):
    image, shape = np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8), (size, size)
    resized = {
        method: resize_image(image[..., None], *shape, method)[..., 0] for method in RESIZE_METHODS
    }
    assert np.array_equal(resized["bilinear"], cv2.resize(image, shape))
    assert np.array_equal(resized["nearest"], Image.fromarray(image).resize(shape, Image.NEAREST))
    expected = transforms.Resize(shape)(transforms.ToTensor()(image))[0].numpy()
    assert np.abs(resized["antialiased"] / 255 - expected).max() <= 1 / 509


def test_stretch_crop_and_pad():
    columns = [50, 100, 100, 150]
    image = np.repeat(np.uint8([columns]), 8, 1).repeat(16, 0)[..., None]
    squares = {fit: resize_to_square(image, 4, "smooth", fit)[..., 0] for fit in FITS}
    assert (squares["stretch"] == columns).all() and (squares["crop"] == 100).all()
    assert (squares["pad"][1:3] == columns).all() and not squares["pad"][::3].any()


@pytest.mark.parametrize(("background", "channels"), [(255, 1), (0, 3)])
def test_ink_centers_the_foreground(background, channels):
    def resize_rectangle(top, left):
        image = np.full((60, 80, channels), background, np.uint8)
        image[top : top + 10, left : left + 20] = 255 - background
        return resize_to_square(image, 40, "smooth", "ink")

    square = resize_rectangle(3, 5)
    assert np.array_equal(square, resize_rectangle(41, 52))
    assert np.array_equal(square, square[::-1, ::-1]) and square[20, 20, 0] != background


def test_smooth_downscaling_does_not_alias():
    noise = np.random.default_rng(0).integers(0, 256, (900, 700, 1), np.uint8)
    assert resize_to_square(noise, 32, "smooth", "stretch").std() < 6
    assert resize_to_square(noise, 32, "bilinear", "stretch").std() > 30


@given(st.integers(1, 99), st.integers(1, 99), st.sampled_from(["stretch", "crop", "pad"]))
def test_any_shape_becomes_a_square(height, width, fit):
    square = resize_to_square(np.full((height, width, 3), 7, np.uint8), 9, "smooth", fit)
    assert square.shape == (9, 9, 3) and square[4, 4, 0] == 7
