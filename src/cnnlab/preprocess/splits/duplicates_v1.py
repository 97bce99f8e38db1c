"""The near duplicates that version 1.0.0 found. Its splits were sampled from these groups."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from cnnlab.preprocess.components import find_components
from cnnlab.preprocess.dataset import ArrayView

MAX_RMS_DIFFERENCE = 10.0  # between the thumbnails of duplicates, of 255 levels
# Limits on the RMS difference divided by the contrast, so that low-contrast images do not all
# match. Distinct handwritten ones can be as close as 0.09, and distinct photos as close as 0.4.
MAX_REENCODED_DISTANCE, MAX_RESIZED_DISTANCE = 0.07, 0.2
NEIGHBOR_COUNT = 6
CHUNK_SIZE = 2048


def find_near_duplicates_v1(
    thumbnails_path: Path, indices: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Return enough index pairs to connect all near duplicates among the rows `indices`.

    The frames of a burst are each other's nearest neighbors, which hides a similar burst. So the
    search is repeated with one representative per connected component.
    """
    links = [link_nearest_duplicates(thumbnails_path, indices, areas)]
    while len(links[-1]):
        component_ids = find_components(len(areas), links)[indices]
        if np.bincount(component_ids).max() <= NEIGHBOR_COUNT:
            break
        indices = indices[np.unique(component_ids, return_index=True)[1]]
        links.append(link_nearest_duplicates(thumbnails_path, indices, areas))
    return np.concatenate(links)


def link_nearest_duplicates(
    thumbnails_path: Path, indices: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Pair each image with those of its nearest neighbors that are duplicates of it.

    A k-d tree on nine patch means per image avoids comparing all pairs. The RMS difference of the
    patch means is a lower bound on that of the patches.
    """
    thumbnails = ArrayView(thumbnails_path, indices)
    image_count = len(thumbnails)
    descriptors = np.concatenate(
        [
            compute_patch_means(thumbnails[start : start + CHUNK_SIZE])
            for start in range(0, image_count, CHUNK_SIZE)
        ]
    )
    _, neighbors = KDTree(descriptors).query(
        descriptors, NEIGHBOR_COUNT + 1, eps=0.5, distance_upper_bound=3.2 * MAX_RMS_DIFFERENCE
    )
    pairs = np.stack([np.arange(image_count).repeat(NEIGHBOR_COUNT + 1), neighbors.ravel()], 1)
    is_valid = (pairs[:, 1] < image_count) & (pairs[:, 0] != pairs[:, 1])
    pairs = np.unique(np.sort(pairs[is_valid]), axis=0)
    distances = [
        compute_distances(thumbnails[chunk[:, 0]], thumbnails[chunk[:, 1]])
        for chunk in np.array_split(pairs, len(pairs) // CHUNK_SIZE + 1)
    ]
    first_areas, second_areas = areas[indices[pairs]].T
    limits = np.where(first_areas == second_areas, MAX_REENCODED_DISTANCE, MAX_RESIZED_DISTANCE)
    return indices[pairs[np.concatenate(distances) < limits]]


def compute_patch_means(thumbnails: np.ndarray) -> np.ndarray:
    """Average a 3 x 3 grid of 5 x 5 patches, over all channels."""
    return thumbnails[:, :15, :15].reshape(-1, 3, 5, 3, 15).mean((2, 4)).reshape(-1, 9)


def compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the RMS difference divided by the contrast, or infinity from MAX_RMS_DIFFERENCE up."""
    rms = np.sqrt(np.square(first.astype(np.float32) - second).mean((1, 2, 3)))
    contrast = np.minimum(*(images.std((1, 2), np.float32).mean(1) for images in (first, second)))
    return np.where(rms < MAX_RMS_DIFFERENCE, (rms + 1e-6) / (contrast + 1e-6), np.inf)
