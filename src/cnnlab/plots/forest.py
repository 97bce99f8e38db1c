"""The forest plot: one paired difference per row."""

from collections.abc import Mapping
from pathlib import Path

from cnnlab.plots.style import open_figure, truncate_label
from cnnlab.stats.intervals import Estimate

POSITIVE_COLOR, NEGATIVE_COLOR, INCONCLUSIVE_COLOR = "C0", "C1", "0.45"


def draw_forest(path: Path, groups: Mapping[str, Mapping[str, Estimate]]) -> None:
    """`groups` holds differences in accuracy, by heading and then by row label."""
    row_counts = [len(rows) for rows in groups.values()]
    title = f"Paired differences, with 95% intervals that hold for all {sum(row_counts)} at once"
    height = 1 + 0.25 * sum(row_counts) + 0.4 * len(groups)
    with open_figure(path, 7.5, height, title) as figure:
        grid = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=row_counts)
        for axis, (heading, rows) in zip(grid[:, 0], groups.items(), strict=True):
            axis.axvline(0, color="0.75", linewidth=1)
            for index, estimate in enumerate(rows.values()):
                mean, low, high = (100 * value for value in estimate)
                color = _select_color(low, high)
                fill_color = "white" if color == INCONCLUSIVE_COLOR else None
                axis.plot([low, high], [index, index], color=color)
                axis.plot(mean, index, "o", color=color, markerfacecolor=fill_color)
                text = f"  {mean:+.2f} ({low:+.2f} to {high:+.2f})"
                axis.text(1, index, text, va="center", transform=axis.get_yaxis_transform())
            axis.set_yticks(range(len(rows)), [truncate_label(label, 30) for label in rows])
            axis.set_ylim(len(rows) - 0.4, -0.6)
            axis.set_title(heading, loc="left")
        grid[-1, 0].set_xlabel("Points of test accuracy; a hollow mark's interval includes zero")


def _select_color(low: float, high: float) -> str:
    if low > 0:
        return POSITIVE_COLOR
    return NEGATIVE_COLOR if high < 0 else INCONCLUSIVE_COLOR
