"""Connected components of rows. A link is a pair of row indices."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def link_equal_keys(keys: pd.Series) -> np.ndarray:
    """Link each row to the first row with the same key. Empty keys are not linked."""
    rows = pd.Series(np.arange(len(keys)))[(keys != "").to_numpy()]
    return np.stack([rows, rows.groupby(keys.to_numpy()[rows]).transform("first")], 1)


def find_components(row_count: int, links: Iterable[np.ndarray]) -> np.ndarray:
    """Return the component id of each row."""
    sources, targets = np.concatenate([np.empty((0, 2), int), *links]).T
    graph = coo_array((np.ones(len(sources), bool), (sources, targets)), (row_count, row_count))
    return connected_components(graph, directed=False)[1]
