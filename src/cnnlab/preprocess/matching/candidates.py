"""Propose pairs in which a crop of the source resembles an orientation of the target."""

import numpy as np
import pandas as pd

from cnnlab.core.parallel import map_in_threads
from cnnlab.preprocess.dataset import ArrayView
from cnnlab.preprocess.matching.geometry import (
    FULL_BOX,
    ORIENTATION_COUNT,
    orient_image,
    sample_boxes,
)
from cnnlab.preprocess.matching.index import InvertedIndex, split_rows

# Every crop of up to 10% per side is within the descriptor's tolerance of one of these.
OFF_CENTER_INTERVALS = [0.02, 0.92], [0.08, 0.98]
CROP_BOXES = np.array(
    [
        FULL_BOX,
        [[0.08, 0.92]] * 2,
        *([rows, columns] for rows in OFF_CENTER_INTERVALS for columns in OFF_CENTER_INTERVALS),
    ],
    np.float32,
)
GRID_SIZE = 6
INNER_SIGMA, OUTER_SIGMA = 0.5, 1.0  # in grid cells
MIN_NORM = 0.5  # in 8-bit levels; a flat image has a shorter descriptor, and matches nothing
MIN_SIMILARITY = 0.88
MIN_MUTUAL_SIMILARITY = 0.78  # for two images that are each other's best candidate
CANDIDATE_COUNT = 6
BATCH_SIZE, CHUNK_SIZE = 64, 10_000  # images per descriptor task, and per search


class CandidateSearch:
    def __init__(self, previews: ArrayView) -> None:
        batches = split_rows(np.arange(len(previews)), BATCH_SIZE)
        descriptors = map_in_threads(lambda rows: compute_descriptors(previews[rows]), batches)
        self.descriptors = np.concatenate(list(descriptors))
        grid = np.arange(GRID_SIZE**2).reshape(GRID_SIZE, GRID_SIZE)
        permutations = [orient_image(grid, index).ravel() for index in range(ORIENTATION_COUNT)]
        oriented = self.descriptors[:, 0].take(permutations, axis=1)
        self.index = InvertedIndex(oriented.reshape(-1, grid.size))

    def find_candidates(self, sources: np.ndarray, group_ids: np.ndarray) -> pd.DataFrame:
        """Return up to CANDIDATE_COUNT targets for each source, from outside its group.

        The columns are source, target, orientation, and crop, which indexes CROP_BOXES.
        """
        chunks = split_rows(sources, CHUNK_SIZE)
        candidates = pd.concat([self.search_chunk(chunk, group_ids) for chunk in chunks])
        images = candidates[["source", "target"]].to_numpy()
        similarities = candidates["similarity"].to_numpy()
        best_similarities = np.zeros(len(group_ids), np.float32)
        np.maximum.at(best_similarities, images, similarities[:, None])
        is_mutual = similarities == best_similarities[images].max(1)
        return candidates[is_mutual | (similarities >= MIN_SIMILARITY)]

    def search_chunk(self, sources: np.ndarray, group_ids: np.ndarray) -> pd.DataFrame:
        group_ids = group_ids.astype(np.int32)  # compared with every score, so the width matters
        indices, similarities = self.index.find_neighbors(
            self.descriptors[sources].reshape(-1, GRID_SIZE**2),
            group_ids[sources].repeat(len(CROP_BOXES)),
            group_ids.repeat(ORIENTATION_COUNT),
            CANDIDATE_COUNT,
        )
        is_similar = similarities >= MIN_MUTUAL_SIMILARITY
        source_rows, crops = np.divmod(is_similar.nonzero()[0], len(CROP_BOXES))
        targets, orientations = np.divmod(indices[is_similar], ORIENTATION_COUNT)
        candidates = pd.DataFrame(
            {
                "source": sources[source_rows],
                "target": targets,
                "orientation": orientations,
                "crop": crops,
                "similarity": similarities[is_similar],
            }
        )
        ranked = candidates.sort_values("similarity", ascending=False, kind="stable")
        return ranked.drop_duplicates(["source", "target"]).groupby("source").head(CANDIDATE_COUNT)


def compute_descriptors(previews: np.ndarray) -> np.ndarray:
    """Return a unit vector for each preview and crop box: a grid of differences of Gaussians."""
    images = previews[:, None].astype(np.float32)
    inner = sample_boxes(images, CROP_BOXES, GRID_SIZE, INNER_SIGMA)
    outer = sample_boxes(images, CROP_BOXES, GRID_SIZE, OUTER_SIGMA)
    vectors = (inner - outer).reshape(len(previews), len(CROP_BOXES), -1)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=2, keepdims=True), MIN_NORM)
