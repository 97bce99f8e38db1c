"""Approximate search for the unit vectors with the highest cosine similarity."""

import math

import numpy as np

from cnnlab.core.parallel import map_in_threads

MIN_MEAN_CELL_SIZE = 128
MAX_CELL_SKEW = 8  # cells are truncated at this multiple of the mean, or equal vectors cost O(n²)
PROBE_COUNT = 8
RESULTS_PER_CELL = 3
BLOCK_SIZE = 512  # queries per matrix product, so that the scores fit in the CPU cache


class InvertedIndex:
    """Each vector is in the cell of its nearest centroid, and a query probes only a few cells."""

    def __init__(self, vectors: np.ndarray) -> None:
        count = len(vectors)
        cell_count = math.ceil(min(count / MIN_MEAN_CELL_SIZE, 3 * math.sqrt(count)))
        self.vectors = vectors
        self.centroids = vectors[np.random.default_rng(0).choice(count, cell_count, replace=False)]
        cells = group_indices(self.find_cells(vectors, 1).ravel())
        max_size = MAX_CELL_SKEW * count // cell_count
        self.cells = {cell: members[:max_size] for cell, members in cells.items()}

    def find_cells(self, queries: np.ndarray, count: int) -> np.ndarray:
        def search_block(block: np.ndarray) -> np.ndarray:
            return pop_maxima(block @ self.centroids.T, count)[0]

        return np.concatenate(list(map_in_threads(search_block, split_rows(queries, BLOCK_SIZE))))

    def find_neighbors(
        self, queries: np.ndarray, query_groups: np.ndarray, groups: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and similarities of `count` vectors outside each query's group.

        A missing neighbor has the similarity -inf.
        """
        probe_count = min(PROBE_COUNT, len(self.centroids))
        probes = self.find_cells(queries, probe_count).ravel()
        indices = np.zeros((len(probes), RESULTS_PER_CELL), int)
        similarities = np.full(indices.shape, -np.inf, np.float32)
        cell_probes = group_indices(probes)

        def search_cell(cell: int) -> None:
            members = self.cells[cell]
            for block in split_rows(cell_probes[cell], BLOCK_SIZE):
                rows = block // probe_count
                scores = queries.take(rows, 0) @ self.vectors[members].T
                np.putmask(scores, query_groups[rows, None] == groups[members], -np.inf)
                columns, similarities[block] = pop_maxima(scores, RESULTS_PER_CELL)
                indices[block] = members[columns]

        # A cell is absent if its centroid equals that of another cell.
        list(map_in_threads(search_cell, cell_probes.keys() & self.cells.keys()))
        columns, similarities = pop_maxima(similarities.reshape(len(queries), -1), count)
        return np.take_along_axis(indices.reshape(len(queries), -1), columns, 1), similarities


def pop_maxima(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of each row's `count` highest scores, and set them to -inf."""
    rows, columns, values = np.arange(len(scores)), [], []
    for _ in range(count):  # for a small count, faster than argpartition, and ties are stable
        columns.append(scores.argmax(1))
        values.append(scores[rows, columns[-1]])
        scores[rows, columns[-1]] = -np.inf
    return np.stack(columns, 1), np.stack(values, 1)


def group_indices(keys: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    distinct_keys, starts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct_keys.tolist(), np.split(order, starts[1:]), strict=True))


def split_rows(array: np.ndarray, row_count: int) -> list[np.ndarray]:
    return [array[start : start + row_count] for start in range(0, len(array), row_count)]
