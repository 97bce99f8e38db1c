"""A draw selects some images, such as a test split. An image takes part in each draw only once."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from cnnlab.preprocess.splits.history import Decisions


@dataclass(frozen=True)
class Draws:
    decisions: Decisions  # updated in place
    ids: pd.Series  # by row. A row also has the ids of its excluded exact duplicates.

    def get_recorded(self, name: str, rows: pd.Index) -> pd.Series:
        """The decisions of those `rows` that already took part in the draw `name`."""
        ids = self.ids[self.ids.index.isin(rows)]
        recorded = ids.map(self.decisions.get(name, {})).dropna().astype(bool)
        return recorded[~recorded.index.duplicated()]

    def record_draw(self, name: str, is_selected: pd.Series) -> pd.Series:
        """Return and record each row's decision: its earlier one, or else `is_selected`."""
        is_selected = is_selected.copy()
        recorded = self.get_recorded(name, is_selected.index)
        is_selected.loc[recorded.index] = recorded
        ids, draw = self.ids[self.ids.index.isin(is_selected.index)], self.decisions.get(name, {})
        for image_id, decision in zip(ids, is_selected.loc[ids.index].tolist(), strict=True):
            draw.setdefault(image_id, decision)
        self.decisions[name] = draw
        return is_selected

    def draw_groups(
        self, name: str, groups: pd.Series, sample: Callable[[dict[int, bool]], pd.Index]
    ) -> tuple[pd.Index, pd.Index]:
        """Return the selected rows, and the rows whose earlier decision their group now opposes.

        `sample` gets the groups that are already decided. A group that an edit has merged follows
        the majority of its images, and a tie is selected.
        """
        recorded = self.get_recorded(name, groups.index)
        majorities = recorded.groupby(groups.loc[recorded.index]).mean() >= 0.5
        selected_rows = sample(dict(zip(majorities.index, majorities.tolist(), strict=True)))
        by_group = pd.Series(groups.index.isin(selected_rows), groups.index)
        is_opposed = self.record_draw(name, by_group) != by_group
        return groups.index[by_group & ~is_opposed], groups.index[is_opposed]
