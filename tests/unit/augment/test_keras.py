import numpy as np
import pytest
from scipy import ndimage

from cnnlab.augment.keras import KerasAffine
from support.photos import create_photo


def sample_parameters(count):
    transform = KerasAffine(45, 0.15, 0.5)
    transform.set_random_seed(0)
    return [transform.get_params() for _ in range(count)]


def test_parameters_have_the_keras_distribution():
    samples = sample_parameters(2000)
    zooms = np.array([sample["zooms"] for sample in samples])
    assert (zooms.min(), zooms.mean(), zooms.max()) == pytest.approx((0.5, 1, 1.5), abs=0.02)
    assert abs(np.corrcoef(zooms.T)[0, 1]) < 0.1
    assert max(sample["angle"] for sample in samples) == pytest.approx(np.pi / 4, abs=0.01)


def test_warp_matches_scipy_with_the_keras_matrix():
    image = np.asarray(create_photo(0, size=(64, 64)))
    for sample in sample_parameters(5):
        cos, sin = np.cos(sample["angle"]), np.sin(sample["angle"])
        rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        shift, center, zoom = np.eye(3), np.eye(3), np.diag([*sample["zooms"], 1])
        shift[:2, 2], center[:2, 2] = 64 * sample["shifts"], 31.5
        matrix = center @ rotation @ shift @ zoom @ np.linalg.inv(center)
        expected = ndimage.affine_transform(image[..., 0].T, matrix, order=1, mode="nearest").T
        actual = KerasAffine().apply(image, **sample)[..., 0]
        assert np.abs(actual - expected.astype(int)).max() <= 2
