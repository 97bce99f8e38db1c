import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.augment.batch_transforms.distort import Distort, sample_uniform


def test_each_component_is_applied_with_probability_each():
    images = torch.rand(1, 1, 20, 20).expand(2000, -1, -1, -1)
    distorted = Distort(rotation=10, scale=0.2, each=0.5)(images, np.arange(2000), 0, 1)
    is_unchanged = (distorted - images).abs().amax((1, 2, 3)) < 1e-5
    assert is_unchanged.float().mean().item() == pytest.approx(0.5**3, abs=0.025)


@given(st.lists(st.integers(0, 10**8), min_size=1, max_size=5))
def test_distort_matches_opencv(indices):
    image = cv2.blur(np.random.default_rng(0).random((40, 40), np.float32), (5, 5))
    distort = Distort(rotation=10, shear=0.3, scale=0.2, shift=0.1)
    batch = torch.tensor(image).expand(len(indices), 1, -1, -1)
    for index, actual in zip(indices, distort(batch, np.array(indices), 3, 4), strict=True):
        components = 2 * sample_uniform(np.array([index]), 3, 4, 14)[0, :7] - 1
        [angle], shear, scale, shift = np.split(components, [1, 3, 5])
        rotation = cv2.getRotationMatrix2D((0, 0), -10 * angle, 1)[:, :2]
        matrix = rotation @ [[1, 0.3 * shear[0]], [0.3 * shear[1], 1]] @ np.diag(1 + 0.2 * scale)
        translation = 19.5 - matrix @ [19.5, 19.5] + 4 * shift
        expected = cv2.warpAffine(
            image, np.column_stack([matrix, translation]), (40, 40), borderMode=cv2.BORDER_REPLICATE
        )
        np.testing.assert_allclose(actual[0], expected, atol=0.01)
