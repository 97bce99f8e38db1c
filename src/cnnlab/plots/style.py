"""The Matplotlib style and the layout functions that all plots use."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib import font_manager
from matplotlib.figure import Figure

from cnnlab.core.files import atomic_write

# For class names in scripts that DejaVu Sans does not cover.
FALLBACK_FONTS = {
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Micro Hei"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
}
INSTALLED_FONTS = {font.name for font in font_manager.fontManager.ttflist}
STYLE = {
    "axes.prop_cycle": cycler(  # the colorblind-safe Okabe-Ito palette
        color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
    ),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.family": ["DejaVu Sans", *sorted(FALLBACK_FONTS & INSTALLED_FONTS)],
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # a class name may contain $
}
COLUMN_PITCH = 1.08  # of an image grid, in image widths


@contextmanager
def open_figure(path: Path, width: float, height: float, title: str) -> Iterator[Figure]:
    """Yield a figure of `width` by `height` inches, and save it to `path` on exit."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((width, height), dpi=110, layout="constrained")
        figure.suptitle(title, fontsize=11)
        yield figure
        with atomic_write(path) as temporary_path, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure.savefig(temporary_path, metadata={"Software": None})


def truncate_label(label: str, max_length: int = 14) -> str:
    return label if len(label) <= max_length else f"{label[: max_length - 1]}…"


def draw_image_grid(
    path: Path, title: str, images: Sequence[np.ndarray], columns: int, captions: Sequence[str] = ()
) -> None:
    """Draw uint8 images on a single Axes, which is much faster than one Axes per image."""
    row_count = max(1, math.ceil(len(images) / columns))
    row_pitch = 1.62 if captions else COLUMN_PITCH
    cell_inches = 1.3 if any(len(image) > 64 for image in images) else 0.95
    height = 0.93 * cell_inches * row_count * row_pitch + 0.4
    with open_figure(path, cell_inches * columns, height, title) as figure:
        axis = figure.subplots()
        for index, image in enumerate(images):
            left, top = COLUMN_PITCH * (index % columns), row_pitch * (index // columns)
            axis.imshow(image, "gray", vmin=0, vmax=255, extent=(left, left + 1, top + 1, top))
            if captions:
                axis.text(left + 0.5, top + 1.05, captions[index], ha="center", va="top", size=8)
        axis.set(xlim=(0, COLUMN_PITCH * columns - 0.08), ylim=(row_pitch * row_count, 0))
        axis.set_axis_off()
