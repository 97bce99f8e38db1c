"""Recognize the names of splits in directories, table names and cells."""

import re
from collections import defaultdict
from collections.abc import Iterable

from cnnlab.download.file_types import list_parents, split_words
from cnnlab.download.layout_settings import LayoutSettings
from cnnlab.download.manifest import ManifestEntry

SPLIT_ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
SPLIT_NAME = re.compile(
    rf"(\w+[_-])?({'|'.join(SPLIT_ALIASES)})(?:[_ -]?(?:set|data|dataset|images))?"
)
# The test split, unless the dataset has another one; see resolve_evaluation_split.
EVALUATION = "evaluation"
SPLIT_WORDS = SPLIT_ALIASES | {
    **dict.fromkeys(["trainval", "trn"], "train"),
    **dict.fromkeys(["eval", "evaluation", "holdout", "heldout"], EVALUATION),
    "validate": "validation",
    "tst": "test",
}
SPLIT_WORD = re.compile(
    rf"({'|'.join(SPLIT_WORDS)})(?:set|data|dataset|image|img|list|label|file|split|id)?s?"
)


def parse_split_name(name: str) -> str:
    """Return the split that a name such as `Training_Set` or `seg_test` denotes, or ""."""
    match = SPLIT_NAME.fullmatch(name.strip().lower())
    return SPLIT_ALIASES[match[2]] if match else ""


def search_split_word(name: str) -> str:
    """Return the split that any word of `name` denotes, as in `val2017` or `TrainImages`, or "".

    `test_tube` also has one, so a directory's name needs the evidence of its siblings.
    """
    matches = map(SPLIT_WORD.fullmatch, split_words(name))
    splits = {SPLIT_WORDS[match[1]] for match in matches if match}
    if splits == {"train", "validation"}:
        return "train"
    return splits.pop() if len(splits) == 1 else ""


def get_stated_splits(settings: LayoutSettings) -> dict[str, str]:
    return {name.casefold(): split or "" for name, split in settings.splits.items()}


class SplitDirectories:
    """The directory names of one dataset that denote splits."""

    def __init__(self, paths: Iterable[str], settings: LayoutSettings) -> None:
        children = defaultdict(set)
        for directory in {path.rpartition("/")[0] for path in paths}:
            parents = list_parents(f"{directory}/")
            for depth, name in enumerate(parents):
                children[*parents[:depth]].add(name)
        self.splits = {
            name.casefold(): parse_split_name(name) for names in children.values() for name in names
        }
        for names in children.values():
            splits = {name.casefold(): word for name in names if (word := search_split_word(name))}
            if len(set(splits.values())) > 1 and 2 * len(splits) > len(names):
                self.splits |= splits
        if not settings.columns.split:  # its values, such as 0 and 1, may also be class names
            self.splits |= get_stated_splits(settings)

    def get_split(self, name: str) -> str:
        return self.splits.get(name.casefold(), "")

    def infer_split(self, image: ManifestEntry, label: str = "") -> str:
        """Return the split that the image's directories name, or "". `label` may be train."""
        names = [name.casefold() for name in list_parents(image.path)]
        if label.casefold() in names:
            names.remove(label.casefold())
        return next(filter(None, map(self.get_split, names)), "")

    def is_in_test(self, image: ManifestEntry) -> bool:
        return self.infer_split(image) in ("test", EVALUATION)

    def suggest_merging(self) -> dict[str, dict[str, str]]:
        """Return the keys of source.yaml that discard the predefined splits."""
        names = sorted(name for name, split in self.splits.items() if split not in ("", "train"))
        return {"splits": dict.fromkeys(names, "train")}


def resolve_evaluation_split(images: list[ManifestEntry]) -> None:
    has_test = any(image.split == "test" and image.status == "used" for image in images)
    for image in images:
        if image.split == EVALUATION:
            image.split = "validation" if has_test else "test"
