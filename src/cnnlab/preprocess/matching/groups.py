"""Merge images into groups of duplicates, with few comparisons of decoded images."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cnnlab.core.parallel import map_in_threads
from cnnlab.preprocess.components import find_components
from cnnlab.preprocess.matching.comparison import Comparison

PairComparer = Callable[[Any], Comparison]  # takes a row of the screened pairs

# A source is not compared after this many rejections. That bounds the work on fixed-camera images,
# where every candidate passes the screening.
MAX_REJECTIONS = 2
MAX_RESIDUAL_RATIO = 0.5  # between a link and a rejected pair that share an image


class DuplicateGroups:
    """The connected components of the confirmed pairs."""

    def __init__(self, image_count: int) -> None:
        self.ids = np.arange(image_count)
        self.links, self.link_residuals = np.empty((0, 2), int), np.empty(0)
        self.rejection_counts = np.zeros(image_count, int)
        self.min_rejected_residuals = np.full(image_count, np.inf)

    def get_sizes(self) -> np.ndarray:
        """Return the size of each image's group."""
        return np.bincount(self.ids)[self.ids]

    def merge_confirmed(self, pairs: pd.DataFrame, compare_pair: PairComparer) -> None:
        """Compare `pairs` in their order, and skip those whose result would change no group."""
        is_reversed = pd.DataFrame(np.sort(pairs[["source", "target"]])).duplicated().to_numpy()
        pairs = pairs[~is_reversed].reset_index(drop=True)
        while len(pairs := self.select_undecided(pairs)):
            batch = pairs.drop_duplicates("groups").drop_duplicates("source")
            self.record_comparisons(batch, list(map_in_threads(compare_pair, batch.itertuples())))
            pairs = pairs.drop(batch.index)

    def select_undecided(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Add the column `groups`, which identifies the two groups that a pair would merge."""
        lower, upper = np.sort(self.ids[pairs[["source", "target"]]]).astype(np.int64).T
        is_undecided = (lower != upper) & (self.rejection_counts[pairs["source"]] < MAX_REJECTIONS)
        return pairs.assign(groups=lower * len(self.ids) + upper)[is_undecided]

    def record_comparisons(self, pairs: pd.DataFrame, comparisons: list[Comparison]) -> None:
        images = pairs[["source", "target"]].to_numpy()
        is_copy, residuals = map(np.array, zip(*comparisons, strict=True))
        np.add.at(self.rejection_counts, images[~is_copy], 1)
        np.minimum.at(self.min_rejected_residuals, images[~is_copy], residuals[~is_copy, None])
        self.links = np.concatenate([self.links, images[is_copy]])
        self.link_residuals = np.concatenate([self.link_residuals, residuals[is_copy]])
        self.ids = find_components(len(self.ids), [self.links])

    def select_unambiguous_links(self) -> np.ndarray:
        """Drop the links through which a degraded copy would merge its original's lookalikes.

        A burst has few rejections. In a group with many, a link must be closer than they are.
        """
        is_burst = np.bincount(self.ids, self.rejection_counts) < np.bincount(self.ids)
        max_residuals = MAX_RESIDUAL_RATIO * self.min_rejected_residuals[self.links].min(1)
        return self.links[
            is_burst[self.ids[self.links[:, 0]]] | (self.link_residuals < max_residuals)
        ]
