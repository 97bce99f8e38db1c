"""A grid of query images, each with its best gallery matches."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnnlab.plots.style import draw_image_grid, truncate_label

BLANK_IMAGE = np.full((1, 1, 3), 255, np.uint8)


class MatchCell(NamedTuple):
    name: str
    score: float
    image: np.ndarray | None


class QueryRow(NamedTuple):
    file_name: str
    label: str
    image: np.ndarray
    matches: list[MatchCell]


def draw_matches(path: Path, rows: Sequence[QueryRow], threshold: float) -> None:
    """All rows must have the same number of matches."""
    images, captions = [], []
    for row in rows:
        images.append(row.image)
        captions.append(f"{truncate_label(row.file_name)}\nis {truncate_label(row.label, 11)}")
        for match in row.matches:
            images.append(BLANK_IMAGE if match.image is None else match.image)
            captions.append(f"{truncate_label(match.name)}\n{match.score:.3f}")
    column_count = 1 + max((len(row.matches) for row in rows), default=0)
    title = f"Best matches; threshold {threshold:.3f}"
    draw_image_grid(path, title, images, column_count, captions)
