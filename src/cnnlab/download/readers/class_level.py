"""Detect a directory tree in which more than one level could be the classes."""

import glob
import re
from collections import Counter, defaultdict
from itertools import count
from typing import Any, NamedTuple

from cnnlab.download.file_types import is_storage_name
from cnnlab.download.layout_settings import LayoutError, Remedies, format_names
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.split_names import SplitDirectories

DATE = re.compile(
    r"\d{4}|(19|20)\d\d(\d\d){1,2}|(19|20)\d\d[\W_].*"
    r"|(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)([\W_]*\d+)?",
    re.IGNORECASE,
)
# `abbey` or `01_abbey`, but not an identifier such as patient7 or 3fa9.
WORD_NAME = re.compile(r"(?:\d+[\W_]+)?([^\W\d_]\D+)")
NUMBERED_NAME = re.compile(r"(?!class|label|category)(\D{3,}?)(\d+|[\W_][a-z])|()(19|20)\d\d")


class Location(NamedTuple):
    image: ManifestEntry
    split: str
    names: list[str]  # its directories from level 1, without wrapper and split directories


def is_date(name: str) -> bool:
    return bool(DATE.fullmatch(name))


def is_series(names: set[str]) -> bool:
    """Whether the names are like part1 and part2, or site_a and site_b: perhaps not classes."""
    matches = [NUMBERED_NAME.fullmatch(name.lower()) for name in names]
    return len(names) > 1 and all(matches) and len({match[1] for match in matches if match}) == 1


def check_class_level(locations: list[Location], splits: SplitDirectories) -> None:
    """Examine the first level at which the directories of level 1 branch."""
    image_counts = Counter(location.names[0] for location in locations)
    if len(image_counts) < 2:
        return
    for level in count(2):
        nested_counts, children = Counter[str](), defaultdict(set)
        for *_, names in locations:
            if len(names) >= level:
                nested_counts[names[0]] += 1
                children[names[0]].add(names[level - 1])
        subdirectories = {
            parent: {name for name in names if not is_date(name)}
            for parent, names in children.items()
            if 2 * nested_counts[parent] > image_counts[parent]
        }
        is_complete = len(subdirectories) == len(image_counts)
        has_wrapper = any(is_storage_name(p) and len(subdirectories[p]) > 1 for p in subdirectories)
        if has_wrapper or (is_complete and resemble_classes(subdirectories)):
            raise describe_ambiguity(locations, level, splits)
        if not is_complete or any(len(names) > 1 for names in children.values()):
            return


def resemble_classes(subdirectories: dict[str, set[str]]) -> bool:
    """Whether they are like part1/cat and part2/cat, animals/cat and animals/dog, or a/abbey."""
    if len(set.intersection(*subdirectories.values())) > 1:
        return True
    words = {
        parent: {match[1].casefold() for name in names if (match := WORD_NAME.fullmatch(name))}
        for parent, names in subdirectories.items()
    }
    word_count, name_count = (sum(map(len, sets.values())) for sets in (words, subdirectories))
    has_initials = all(
        len(parent) == 1 and word.startswith(parent.casefold())
        for parent in words
        for word in words[parent]
    )
    return 2 * word_count > name_count and (has_initials or max(map(len, words.values())) > 1)


def describe_ambiguity(
    locations: list[Location], level: int, splits: SplitDirectories
) -> LayoutError:
    parents = sorted({location.names[0] for location in locations})
    nested = [location for location in locations if len(location.names) >= level]
    pairs = sorted({(names[0], names[level - 1]) for *_, names in nested})
    children = sorted({child for _, child in pairs})
    message = (
        f"the class level is ambiguous: the directories {format_names(parents)} have the "
        f"subdirectories {format_names(children)}."
    )
    trained = {names[level - 1] for _, split, names in nested if split in ("train", "")}
    merging: dict[str, Any] = {}
    if trained and (untrained := sorted(set(children) - trained)):
        message += (
            f" No training image is in {format_names(untrained)}, as in an anomaly detection "
            "dataset, so using them as classes requires new splits."
        )
        merging = splits.suggest_merging()
    remedies: Remedies = {
        f"If the classes are {format_names(children)}": {"class_level": level} | merging
    }
    if not any(map(is_storage_name, parents)):
        remedies[f"If the classes are {format_names(parents)}"] = {"class_level": 1}
        joined_names = format_names(map("/".join, pairs))
        remedies[f"If the classes are {joined_names}"] = {"class_level": [1, level]} | merging
    if len(kept := list(filter(is_storage_name, children))) == 1:  # cat/images and cat/depth
        ignored = [glob.escape(child) for child in children if child not in kept]
        description = f"If the classes are {format_names(parents)}, and only {kept[0]} is needed"
        remedies = {description: {"class_level": 1, "ignore": ignored}} | remedies
    return LayoutError(message, remedies)
