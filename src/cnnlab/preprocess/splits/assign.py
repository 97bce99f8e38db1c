"""Create the splits that a dataset does not predefine: stratified, grouped and seeded.

The sampling unit is the split group: an image, its near duplicates and the images of its `group`.
"""

import hashlib
import re
from functools import partial

import pandas as pd

from cnnlab.core.config import Preprocess
from cnnlab.preprocess.components import find_components, link_equal_keys
from cnnlab.preprocess.splits.draws import Draws
from cnnlab.preprocess.splits.samplers import SAMPLERS

LEAKED = "leaked"  # in place of a split: an edit linked the image to the images of another split


def assign_splits(images: pd.DataFrame, config: Preprocess, draws: Draws) -> list[pd.Series]:
    """Return each image's split in each fold; "" or LEAKED for an excluded image.

    A draw is named by the settings that it depends on. The test split is drawn first, so
    preprocess.validation does not affect it.
    """
    shuffled = shuffle_images(images, config.split_seed)
    by_identity = config.split_by == "identity"
    if by_identity:
        shuffled = group_by_identity(shuffled)
    has_groups = (images["group"] != "").any()
    base_name = f"by {config.split_by}, copies {config.copies}{', grouped' if has_groups else ''}"
    predefined = complete_predefined_splits(shuffled, base_name, draws)

    def draw_split(
        name: str, is_candidate: pd.Series, fraction: float
    ) -> tuple[pd.Index, pd.Index]:
        candidates = shuffled[is_candidate]
        sample = partial(SAMPLERS[config.split_by], candidates, fraction)
        return draws.draw_groups(name, candidates["split_group"], sample)

    base_name += f", seed {config.split_seed}"
    test_folds = pd.Series(config.folds - 1, shuffled.index).mask(predefined == "test", -1)
    for fold in range(config.folds - 1):
        name = f"{base_name}, fold {fold + 1} of {config.folds}"
        is_untested = (test_folds == config.folds - 1) & (predefined != LEAKED)
        test_rows, leaked_rows = draw_split(name, is_untested, 1 / (config.folds - fold))
        test_folds[test_rows], predefined[leaked_rows] = fold, LEAKED

    folds = []
    for fold in range(config.folds):
        name, splits = base_name, predefined.copy()
        if config.folds > 1:  # cross-validation holds out a predefined test split for a final run
            name += f", fold {fold + 1} of {config.folds}"
            splits[:] = "train"
            splits[test_folds == fold], splits[test_folds < 0] = "test", ""
            splits[predefined == LEAKED] = LEAKED
        for split, fraction in ("test", config.test), ("validation", config.validation):
            if not (splits == split).any() and (config.folds == 1 or split != "test"):
                name += f", {split} {fraction}"
                rows, leaked_rows = draw_split(name, splits == "train", fraction)
                splits[rows], splits[leaked_rows] = split, LEAKED
        for label, fraction in config.keep.items():
            rows = shuffled.index[(splits == "train") & (shuffled["label"] == label)]
            is_kept = subsample_rows(rows, fraction, f"{name}, keep {fraction} of {label}", draws)
            splits[rows[~is_kept]] = ""
        for split, pattern in config.only.items():
            splits[(splits == split) & shuffled["path"].map(re.compile(pattern).search).isna()] = ""
        if by_identity:
            is_leaked = splits == LEAKED
            splits[find_unmatchable_images(shuffled, splits.mask(is_leaked, "")) & ~is_leaked] = ""
        folds.append(splits.reindex(images.index, fill_value=""))
    return folds


def complete_predefined_splits(images: pd.DataFrame, name: str, draws: Draws) -> pd.Series:
    """An image without a predefined split inherits that of its split group, or else is `train`."""
    is_missing, groups = images["split"] == "", images["split_group"]
    inherited = images["split"].mask(is_missing).groupby(groups).transform("first")
    splits = images["split"].mask(is_missing, "train")
    if is_missing.any() and not is_missing.all():
        for split in sorted(set(splits) - {"train"}):
            is_member = draws.record_draw(f"{name}, {split}", inherited[is_missing] == split)
            splits[is_member.index[is_member]] = split
        expected = inherited.fillna(splits.groupby(groups).transform("first"))
        splits[is_missing & (splits != expected)] = LEAKED
    return splits


def subsample_rows(rows: pd.Index, fraction: float, name: str, draws: Draws) -> pd.Series:
    recorded = draws.get_recorded(name, rows)
    missing_count = max(1, round(fraction * len(rows))) - recorded.sum()
    added_rows = rows[~rows.isin(recorded.index)][: max(0, missing_count)]
    return draws.record_draw(name, pd.Series(rows.isin(added_rows), rows))


def shuffle_images(images: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Shuffle each batch of arrivals by content, so that names and order have no effect."""
    keys = [hashlib.sha256(f"{seed}:{digest}".encode()).hexdigest() for digest in images["hash"]]
    return images.assign(sort_key=keys).sort_values(["arrival", "sort_key"], kind="stable")


def group_by_identity(images: pd.DataFrame) -> pd.DataFrame:
    """Drop the identities without two distinct images, and merge each identity's split groups."""
    images = images[images.groupby("label")["duplicate_group"].transform("nunique") > 1]
    links = [link_equal_keys(images["split_group"]), link_equal_keys(images["label"])]
    return images.assign(split_group=find_components(len(images), links))


def find_unmatchable_images(images: pd.DataFrame, splits: pd.Series) -> pd.Series:
    """Mark held-out duplicates, which would make a trial trivial, and the resulting singletons."""
    labels = images["label"].where(splits != "")
    is_repeated = images.assign(label=labels).duplicated(["label", "duplicate_group"])
    is_duplicate = (splits != "train") & is_repeated
    return is_duplicate | ~labels.mask(is_duplicate).duplicated(keep=False)
