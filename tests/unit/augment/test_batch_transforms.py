import numpy as np
import pytest
import torch
from torch.nn import functional as F

from cnnlab.augment.batch_transforms.distort import warp_affine
from cnnlab.augment.batch_transforms.margins import WithinMargins
from cnnlab.augment.policy import Policy


@pytest.mark.parametrize("height", [2, 28, 35, 48, 105])
def test_warp_affine_matches_affine_grid(height):
    torch.manual_seed(0)
    images, matrices = torch.rand(5, 3, height, 28), torch.randn(5, 2, 3)
    grid = F.affine_grid(matrices, [*images.shape], False)
    expected = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    torch.testing.assert_close(warp_affine(images, matrices.numpy()), expected, rtol=0, atol=1e-4)


def apply_within_margins(image):
    copies = np.repeat(image[None, :, :, None], 400, 0)
    return Policy(["WithinMargins"])(copies, np.arange(400), 0, 1)[..., 0]


def test_within_margins_narrows_and_shifts():
    square = np.pad(np.full((8, 8), 255, np.uint8), [(6, 14), (10, 10)])
    augmented = apply_within_margins(square)
    area_ratios = augmented.sum((1, 2)) / square.sum()
    assert area_ratios.max() == pytest.approx(27 / 28, abs=0.02) and 0.4 < area_ratios.min() < 0.75
    top_rows = augmented.any(2).argmax(1)
    assert top_rows.min() <= 1 and top_rows.max() >= 15


def test_within_margins_erases_a_4_by_4_patch():
    image = np.full((28, 28), 255, np.uint8)
    image[0, 0] = 0
    erased_counts = (apply_within_margins(image)[:, 4:26, 4:26] == 0).sum((1, 2))
    assert (erased_counts == 16).all()


def test_within_margins_depends_on_the_stream():
    arguments = torch.arange(784.0).expand(4, 1, 784).view(4, 1, 28, 28), np.arange(4), 0, 1
    assert not torch.equal(WithinMargins()(*arguments, 0), WithinMargins()(*arguments, 1))
