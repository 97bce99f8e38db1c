"""The images and labels of a dataset, in the compact form that an outcome stores."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from cnnlab.core.files import compute_digest
from cnnlab.core.schema import Schema

if TYPE_CHECKING:  # `cnnlab compare` starts faster without it
    import pandas as pd

CONTENT_KEY_LENGTH = 4  # it only has to tell the versions of one image apart
ACTIONS = ["added", "removed", "relabelled", "modified", "moved in", "excluded"]
ROLE_NOUNS = {
    "train": "training image",
    "validation": "validation image",
    "test": "test image",
    "folds": "image",
}


class InventoryEntry(NamedTuple):
    role: str
    label: str
    content_key: str


class Inventory(Schema):
    digest: str  # of the images with their labels, predefined splits and groups; not of settings
    # By role and label: each image's id and content key. Empty for a built-in dataset.
    images: dict[str, dict[str, str]] = {}

    def index_images(self) -> dict[str, InventoryEntry]:
        return {
            key[:-CONTENT_KEY_LENGTH]: InventoryEntry(role, label, key[-CONTENT_KEY_LENGTH:])
            for role, keys_by_label in self.images.items()
            for label, keys in keys_by_label.items()
            for key in keys.split()
        }


def build_inventory(images: pd.DataFrame, splits: pd.DataFrame, lists_images: bool) -> Inventory:
    """From an Audit. A sampled validation split is part of the user's training images."""
    rows = images[["hash", "label", "predefined_split", "group"]][images["status"] != "broken"]
    digest = compute_digest(sorted(rows.to_numpy().tolist()))
    if not lists_images:
        return Inventory(digest=digest)
    is_sampled = (splits[0] == "validation") & (images["predefined_split"] != "validation")
    roles = splits[0].mask(is_sampled, "train") if splits.shape[1] == 1 else "folds"
    keys = images["id"] + images["hash"].str[:CONTENT_KEY_LENGTH]
    table = images.assign(role=roles, key=keys)
    table["role"] = table["role"].where(images["status"] == "used", "unused")
    listed: dict[str, dict[str, str]] = {}
    for (role, label), members in table[images["id"] != ""].groupby(["role", "label"])["key"]:
        listed.setdefault(str(role), {})[str(label)] = " ".join(sorted(members))
    return Inventory(digest=digest, images=listed)


def describe_data_change(old: Inventory, new: Inventory, same_split_settings: bool) -> str | None:
    """For example `200 training images added, 15 relabelled`. None if the data is the same.

    An image that other split settings moved is no change of the data.
    """
    old_images, new_images = old.index_images(), new.index_images()
    counts = Counter[tuple[str, str]]()
    for image_id in old_images.keys() | new_images.keys() if old_images and new_images else []:
        before, after = old_images.get(image_id), new_images.get(image_id)
        if before and after:
            role = before.role if after.role == "unused" else after.role
            counts[role, "relabelled"] += before.label != after.label
            counts[role, "modified"] += before.content_key != after.content_key
            if same_split_settings and before.role != after.role:
                counts[role, "excluded" if after.role == "unused" else "moved in"] += 1
        elif after:
            counts[after.role, "added"] += 1
        elif before:
            counts[before.role, "removed"] += 1

    phrases = []
    for role, noun in ROLE_NOUNS.items():
        for index, action in enumerate(name for name in ACTIONS if counts[role, name]):
            count = counts[role, action]
            subject = "" if index else f" {noun}{'s' * (count > 1)}"
            phrases.append(f"{count:,}{subject} {action}")
    if phrases or old.digest == new.digest:
        return ", ".join(phrases) or None
    if not (old_images and new_images):
        return "other images or labels"
    # Otherwise only unused images changed, or only the groups.
    return None if old_images != new_images else "other groups"
