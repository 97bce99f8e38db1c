"""Find near duplicates: copies that were resized, compressed, reoriented, cropped or retoned.

Descriptors propose pairs, aligned previews screen them, and the decoded pixels confirm them.
"""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cnnlab.preprocess.dataset import ArrayView
from cnnlab.preprocess.decode import raise_on_memory_error
from cnnlab.preprocess.matching.candidates import CandidateSearch
from cnnlab.preprocess.matching.comparison import Comparison, compare_images
from cnnlab.preprocess.matching.geometry import orient_image
from cnnlab.preprocess.matching.groups import DuplicateGroups, PairComparer
from cnnlab.preprocess.matching.screening import screen_candidates
from cnnlab.preprocess.scan import Scan, list_locations


def find_near_duplicates(scan: Scan, indices: np.ndarray) -> np.ndarray:
    """Return enough index pairs to connect all near duplicates among the rows `indices`."""
    assert scan.scanner and scan.previews_path
    # Sorted by content, so that the result does not depend on the names or the order of the files.
    images = scan.images.reset_index(drop=True).iloc[indices].sort_values(["preview_hash", "hash"])
    scanner, indices, locations = scan.scanner, images.index.to_numpy(), list_locations(images)

    def compare_pair(pair: Any) -> Comparison:
        source, target = locations[pair.source], locations[pair.target]
        with raise_on_memory_error(f"{source.path} and {target.path}"):
            oriented = orient_image(scanner.decode_for_matching(target), pair.orientation)
            box = np.array([[pair.top, pair.bottom], [pair.left, pair.right]], np.float32)
            pixels = scanner.decode_for_matching(source)
            return compare_images(pixels, oriented, box, pair.has_lookalikes)

    with threadpool_limits(1, "blas"):  # its rounding could depend on the thread count
        return indices[link_duplicates(ArrayView(scan.previews_path, indices), compare_pair)]


def link_duplicates(previews: ArrayView, compare_pair: PairComparer) -> np.ndarray:
    """Return pairs of rows of `previews`.

    The images of a burst are each other's nearest neighbors, which hides its other images. So the
    members of a group search again, outside the group, until it stops growing.
    """
    search, groups = CandidateSearch(previews), DuplicateGroups(len(previews))
    sources = np.arange(len(previews))
    while len(sources) and len(candidates := search.find_candidates(sources, groups.ids)):
        previous_sizes = groups.get_sizes()
        groups.merge_confirmed(screen_candidates(previews, candidates, groups.ids), compare_pair)
        sources = np.flatnonzero(groups.get_sizes() > previous_sizes)
    return groups.select_unambiguous_links()
