"""Align the previews of candidate pairs, and keep the pairs that are unlikely to be chance."""

import numpy as np
import pandas as pd

from cnnlab.core.parallel import map_in_threads
from cnnlab.preprocess.dataset import ArrayView
from cnnlab.preprocess.matching.alignment import Alignment, align_images
from cnnlab.preprocess.matching.candidates import CROP_BOXES
from cnnlab.preprocess.matching.geometry import FULL_BOX, orient_image
from cnnlab.preprocess.matching.index import split_rows
from cnnlab.preprocess.matching.previews import measure_detail

BOX_COLUMNS = ["top", "bottom", "left", "right"]
GRID_SIZE, STEP_COUNT = 24, 4
BATCH_SIZE = 32
MAX_ERROR = 0.3
# A pair is distinctive if its error is under this fraction of each image's third lowest.
MAX_ERROR_RATIO, REFERENCE_RANK = 0.3, 2
SAMPLING_ERROR = 0.005  # lower errors depend on how edges fall on the pixel grid
MAX_UNCROPPED_ERROR, MAX_BOX_ERROR = 0.02, 0.005


def align_candidates(previews: ArrayView, candidates: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `error` and BOX_COLUMNS."""

    def align_batch(batch: np.ndarray) -> Alignment:
        sources, targets, orientations, crops = batch.T
        target_previews = zip(previews[targets], orientations, strict=True)
        oriented = np.stack([orient_image(*arguments) for arguments in target_previews])
        return align_images(previews[sources], oriented, CROP_BOXES[crops], GRID_SIZE, STEP_COUNT)

    rows = candidates[["source", "target", "orientation", "crop"]].to_numpy()
    alignments = map_in_threads(align_batch, split_rows(rows, BATCH_SIZE))
    boxes, errors = map(np.concatenate, zip(*alignments, strict=True))
    sides = dict(zip(BOX_COLUMNS, boxes.reshape(-1, 4).T, strict=True))
    return candidates.assign(error=errors, **sides)


def screen_candidates(
    previews: ArrayView, candidates: pd.DataFrame, group_ids: np.ndarray
) -> pd.DataFrame:
    """Return the aligned pairs that may be duplicates, in the order of their errors.

    The less detail two images have, the closer they can be by chance: a circle is a crop of any
    smaller circle. The limits are below the errors between distinct handwritten characters.
    """
    pairs = align_candidates(previews, candidates).sort_values("error", kind="stable")
    pairs = pairs.assign(reference=find_reference_errors(pairs, group_ids))[
        pairs["error"] < MAX_ERROR
    ]
    if pairs.empty:
        return pairs
    images, positions = np.unique(pairs[["source", "target"]].to_numpy(), return_inverse=True)
    details = [measure_detail(previews[rows]) for rows in split_rows(images, BATCH_SIZE)]
    detail, error = np.concatenate(details)[positions].min(1), pairs["error"]

    is_close = error < 2.5 * detail**2
    is_distinctive = error + SAMPLING_ERROR < MAX_ERROR_RATIO * pairs["reference"]
    # The images of a burst are not distinctive, so they need stronger evidence.
    is_detailed = error < 0.4 * (detail - 0.15)
    box_errors = np.abs(pairs[BOX_COLUMNS].to_numpy() - FULL_BOX.ravel()).max(1)
    is_uncropped = (error < MAX_UNCROPPED_ERROR) & (box_errors < MAX_BOX_ERROR)
    pairs = pairs.assign(has_lookalikes=pairs["reference"] < MAX_ERROR)
    return pairs[is_close & (is_distinctive | is_detailed | is_uncropped)]


def find_reference_errors(pairs: pd.DataFrame, group_ids: np.ndarray) -> np.ndarray:
    """Return the error with which each pair's images match other groups. `pairs` is sorted."""
    images = pairs[["source", "target"]].to_numpy()
    matches = pd.DataFrame({"image": images.ravel(), "group": group_ids[images[:, ::-1]].ravel()})
    matches = matches.assign(error=pairs["error"].to_numpy().repeat(2))
    references = matches.drop_duplicates(["image", "group"]).groupby("image").nth(REFERENCE_RANK)
    errors = np.full(len(group_ids), np.inf)
    errors[references["image"]] = references["error"]
    return errors[images].min(1)
