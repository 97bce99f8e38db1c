"""Find duplicates and data leakage, and assign each image a status and a split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cnnlab.core.config import Preprocess
from cnnlab.preprocess.components import find_components, link_equal_keys
from cnnlab.preprocess.dataset import ArrayView
from cnnlab.preprocess.duplicates import find_near_duplicates
from cnnlab.preprocess.scan import Scan
from cnnlab.preprocess.splits.assign import LEAKED, assign_splits
from cnnlab.preprocess.splits.draws import Draws
from cnnlab.preprocess.splits.duplicates_v1 import find_near_duplicates_v1
from cnnlab.preprocess.splits.history import Decisions, SplitHistory
from cnnlab.preprocess.splits.matching import track_images

# When related images are in several splits, only those in the highest-priority split are kept.
SPLIT_PRIORITY = {"test": 3, "validation": 2, "train": 1, "transfer": 0.5, "": 0}
LEAKED_REASON = "now a duplicate, group mate or identity mate of images in another split"
PathSets = list[list[str]]


@dataclass(frozen=True)
class Audit:
    images: pd.DataFrame  # one row per scanned image
    files: pd.DataFrame  # one row per file: path, label, split, group, status, reason
    splits: pd.DataFrame  # one row per scanned image, and one column per fold
    exact_duplicates: PathSets
    near_duplicates: PathSets
    label_conflicts: PathSets  # duplicates with different labels
    leakage: PathSets  # duplicates or groups that span predefined splits
    flat_images: list[str]


def audit_images(scan: Scan, config: Preprocess, history: SplitHistory) -> Audit:
    """Appends the new images and their splits to `history`."""
    images = scan.images.assign(id="", predefined_split=scan.images["split"])
    exclude_images(images, images["error"] != "", images["error"], "broken")
    is_readable = images["status"] == "used"
    is_from_v1 = is_readable & (images["arrival"] >= 0)
    if scan.thumbnails_path and is_readable.any():
        thumbnails = ArrayView(scan.thumbnails_path, np.flatnonzero(is_readable))
        tracked = track_images(images[is_readable], thumbnails, history.records)
        images.loc[is_readable, tracked.columns] = tracked

    near_links = np.empty((0, 2), int)
    if config.copies == "near" and scan.thumbnails_path and is_readable.any():
        is_distinct = is_readable & ~images["pixel_hash"].duplicated()
        if is_from_v1.any() and not history.decisions:  # migrate the splits of version 1.0.0
            indices, areas = np.flatnonzero(is_distinct & is_from_v1), images["area"].to_numpy()
            v1_links = find_near_duplicates_v1(scan.thumbnails_path, indices, areas)
            v1_images = group_images(images, v1_links, config)[is_from_v1].copy()
            split_images(v1_images, config, history.decisions)
        near_links = find_near_duplicates(scan, np.flatnonzero(is_distinct))
    images = group_images(images, near_links, config)
    readable = images[is_readable]  # a snapshot before the exclusions, for the findings
    splits = split_images(images, config, history.decisions)

    test_fold = "fold " + ((splits == "test").idxmax(axis=1) + 1).astype(str)
    split_names = splits[0] if config.folds == 1 else test_fold
    images["split"] = split_names.where(images["status"] == "used", "")
    columns = ["path", "label", "split", "group", "status", "reason"]
    files = pd.concat([images[columns], scan.excluded_files[columns].assign(split="")])
    return Audit(
        images,
        files.sort_values("path", kind="stable"),
        splits,
        exact_duplicates=find_mixed_groups(readable.reset_index(), "pixel_hash", "index"),
        near_duplicates=find_mixed_groups(readable, "duplicate_group", "pixel_hash"),
        label_conflicts=find_mixed_groups(readable, "duplicate_group", "label"),
        leakage=find_mixed_groups(readable[readable["split"] != ""], "split_group", "split"),
        flat_images=readable["path"][readable["is_flat"]].tolist(),
    )


def group_images(images: pd.DataFrame, near_links: np.ndarray, config: Preprocess) -> pd.DataFrame:
    """Add the columns `duplicate_group` and `split_group`."""
    duplicate_links = [link_equal_keys(images["pixel_hash"]), near_links]
    split_links = [link_equal_keys(images["group"].where(images["status"] == "used", ""))]
    if config.copies != "ignore":
        split_links += duplicate_links
    return images.assign(
        duplicate_group=find_components(len(images), duplicate_links),
        split_group=find_components(len(images), split_links),
    )


def split_images(images: pd.DataFrame, config: Preprocess, decisions: Decisions) -> pd.DataFrame:
    """Return each image's split in each fold, and exclude the images that have none."""
    tracked = images[images["id"] != ""].sort_values("arrival", kind="stable")
    ids = tracked["id"]
    if config.copies != "ignore":
        exclude_duplicates(images)
        originals = images["pixel_hash"][images["status"] == "used"]
        rows = tracked["pixel_hash"].map(pd.Series(originals.index, originals)).dropna()
        ids = ids[rows.index].set_axis(rows.astype(int))
    folds = assign_splits(images[images["status"] == "used"], config, Draws(decisions, ids))
    splits = pd.concat(folds, axis=1, ignore_index=True).reindex(images.index, fill_value="")
    is_leaked, splits = (splits == LEAKED).any(axis=1), splits.replace(LEAKED, "")
    exclude_images(images, is_leaked & (splits == "").all(axis=1), LEAKED_REASON)
    exclude_unassigned(images, splits, config)
    return splits


def exclude_duplicates(images: pd.DataFrame) -> None:
    def sort_used_images() -> pd.DataFrame:
        used = images[images["status"] == "used"]
        ranks = [-SPLIT_PRIORITY[split] for split in used["split"]]
        return used.assign(rank=ranks).sort_values(["rank", "arrival"], kind="stable")

    used = sort_used_images()
    has_conflict = used.groupby("pixel_hash")["label"].transform("nunique") > 1
    exclude_images(images, has_conflict, "a duplicate has another label")

    used = sort_used_images()
    original_paths = used.groupby("pixel_hash")["path"].transform("first")
    exclude_images(images, used["pixel_hash"].duplicated(), "a duplicate of " + original_paths)

    used = sort_used_images()
    kept = used.groupby("split_group")[["path", "split"]].transform("first")
    is_leaked = (used["split"] != "") & (used["split"] != kept["split"])
    reasons = "a near copy or group mate of the " + kept["split"] + " image " + kept["path"]
    exclude_images(images, is_leaked, reasons)


def exclude_unassigned(images: pd.DataFrame, splits: pd.DataFrame, config: Preprocess) -> None:
    """Exclude the images that are in no split of any fold. The last matching reason is kept."""
    used = images[images["status"] == "used"]
    unassigned = (images["status"] == "used") & (splits == "").all(axis=1)
    exclude_images(images, unassigned, "thinned out by preprocess.keep or preprocess.only")
    is_test = images["split"] == "test"
    exclude_images(images, unassigned & is_test, "kept aside by preprocess.folds")
    if config.split_by == "identity":
        is_duplicate = used.duplicated(["label", "duplicate_group"], keep=False)
        is_singleton = ~used["label"].duplicated(keep=False)
        exclude_images(
            images, unassigned & is_duplicate, "a near duplicate of another image of its identity"
        )
        exclude_images(images, unassigned & is_singleton, "the only image of its identity")


def exclude_images(
    images: pd.DataFrame, mask: pd.Series, reason: str | pd.Series, status: str = "rejected"
) -> None:
    rows = mask.index[mask]
    images.loc[rows, "status"] = status
    images.loc[rows, "reason"] = reason if isinstance(reason, str) else reason[rows]


def find_mixed_groups(images: pd.DataFrame, key: str, column: str) -> PathSets:
    """Group by `key`, and return the paths of each group with several values in `column`."""
    members = images[images.groupby(key)[column].transform("nunique") > 1]
    return sorted(sorted(paths) for _, paths in members.groupby(key)["path"])
