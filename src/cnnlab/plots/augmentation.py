"""The preview of an augmentation policy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cnnlab.plots.style import draw_image_grid


def draw_preview(
    path: Path, originals: np.ndarray, augmented_by_epoch: Sequence[np.ndarray]
) -> None:
    """A row of uint8 `originals`, and below it a row of their augmented versions per epoch."""
    if augmented_by_epoch:
        title = f"Training images (top), augmented for epochs 1 to {len(augmented_by_epoch)}"
    else:
        title = "Training images; no augmentation"
    images = np.concatenate([originals, *augmented_by_epoch])
    draw_image_grid(path, title, list(images), len(originals))
