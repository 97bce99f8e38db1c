"""Labels in file names, such as cat.1.jpg.

A prefix may also be a camera or a patient, so it is read only if it names a known class.
"""

import posixpath
import re
from collections import Counter, defaultdict

from cnnlab.download.file_types import normalize_name
from cnnlab.download.layout_settings import LayoutError, Remedies, escape_paths, format_names
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.readers.class_level import is_series
from cnnlab.download.readers.name_pattern import search_pattern
from cnnlab.download.split_names import search_split_word

LABEL_PATTERNS = [
    r"^(?P<label>\D+?)[ ._(-]*\d",  # before the first number
    r"\d[ ._-]*(?P<label>[^\W\d_]\D*)\.\w+$",  # after the last number
    r"^(?P<label>.+?)[ ._-]+[^ ._-]+\.\w+$",  # before the last field
    r"^(?P<label>[^ ._-]+)[ ._-].*\.",  # the first field
    r"[ ._-](?P<label>[^ ._-]+)\.\w+$",  # the last field
]
CAMERA_PREFIX = re.compile(
    r"(img|imge|image|mg|dsc[nf]?|dji|gopr|pxl|p|pic|pict|photo|scan|screenshot|frame|cimg|sam"
    r"|mvimg|vid|wp|whatsappimage|\d{6,})"
)
MIN_MATCH_FRACTION = 0.9
MIN_CROSSED_COUNT = 5  # images per combination of a directory and a prefix


def read_file_names(files: DatasetFiles) -> None:
    settings, images = files.settings, files.list_used_images()
    if settings.has_label_pattern or settings.class_level:
        return
    if classes := {normalize_name(image.label): image.label for image in images if image.label}:
        label_known_classes([image for image in images if not image.label], classes)
        if any("label" in table.used_columns for table in files.tables):
            return
        check_crossed_names(files.list_labeled_images())
    # Next to one or two other directories, train may be a split rather than a class.
    if not classes or ("train" in classes and len(classes) <= 3):
        check_training_names(files, has_classes=bool(classes))


def check_training_names(files: DatasetFiles, has_classes: bool) -> None:
    """Refuse train/cat.1.jpg. The images outside train may have no labels."""
    images, splits = files.list_used_images(), files.split_directories
    training_images = [image for image in images if splits.infer_split(image) == "train"]
    training_images = training_images or [i for i in images if not splits.is_in_test(i)]
    training_paths = {image.path for image in training_images}
    other_images = [image for image in images if image.path not in training_paths]
    labels_by_pattern = find_label_patterns(training_images)
    if not labels_by_pattern or (has_classes and find_label_patterns(other_images)):
        return
    remedies = suggest_patterns(labels_by_pattern, other_images)
    if has_classes:
        remedies["If the directories are the classes"] = {"class_level": 1}
    raise LayoutError(
        f"the file names, such as {training_images[0].path}, may contain the labels.", remedies
    )


def extract_labels(pattern: str, images: list[ManifestEntry]) -> list[str]:
    return [search_pattern(pattern, image.path).get("label", "") for image in images]


def find_label_patterns(images: list[ManifestEntry]) -> dict[str, list[str]]:
    """Return each image's label for the patterns that give distinct, plausible classes."""
    results: dict[str, list[str]] = {}
    for pattern in LABEL_PATTERNS:
        labels = extract_labels(pattern, images)
        counts = Counter(filter(None, labels))
        classes = [
            label
            for label in counts
            if not (CAMERA_PREFIX.fullmatch(normalize_name(label)) or search_split_word(label))
        ]
        match_count = sum(counts[label] for label in classes)
        is_plausible = 2 <= len(classes) <= len(images) / 3
        if is_plausible and match_count >= MIN_MATCH_FRACTION * len(images):
            results |= {} if labels in results.values() else {pattern: labels}
    # The number in cat.1.jpg is a counter, but that in 3_0001.jpg may be a label.
    named = {p: labels for p, labels in results.items() if not "".join(labels).isdigit()}
    return named or results


def suggest_patterns(
    labels_by_pattern: dict[str, list[str]], other_images: list[ManifestEntry]
) -> Remedies:
    remedies: Remedies = {}
    for pattern, labels in labels_by_pattern.items():
        classes, other_classes = (
            set(labels) - {""},
            set(extract_labels(pattern, other_images)) - {""},
        )
        changes: dict[str, object] = {"pattern": pattern}
        if other_classes and classes.isdisjoint(other_classes):  # img_1.jpg has no label
            directories = {posixpath.dirname(image.path) for image in other_images}
            changes["ignore"] = escape_paths(sorted(directories - {""}))
        remedies.setdefault(f"If the classes are {format_names(sorted(classes))}", changes)
    return remedies


def label_known_classes(images: list[ManifestEntry], classes: dict[str, str]) -> None:
    """Label test/cat.1.jpg, given train/cat. A number such as 7.jpg is not a label."""
    images = [image for image in images if image.split]
    for pattern in LABEL_PATTERNS[:2]:
        labels = [classes.get(normalize_name(name), "") for name in extract_labels(pattern, images)]
        if sum(map(bool, labels)) >= MIN_MATCH_FRACTION * len(images):
            for image, label in zip(images, labels, strict=True):
                image.label = label
            return


def check_crossed_names(images: list[ManifestEntry]) -> None:
    """Refuse part1/cat.1.jpg, part2/cat.2.jpg: a series of directories with the same prefixes."""
    directories = sorted({image.label for image in images})
    if not is_series(set(directories)):
        return
    pattern = LABEL_PATTERNS[0]
    if not (labels := find_label_patterns(images).get(pattern)):
        return
    prefixes = defaultdict(set)
    for image, label in zip(images, labels, strict=True):
        prefixes[image.label].add(label)
    shared_prefixes = set.intersection(*prefixes.values()) - {""}
    combination_count = sum(map(len, prefixes.values()))
    if len(shared_prefixes) > 1 and len(images) >= MIN_CROSSED_COUNT * combination_count:
        raise LayoutError(
            f"the directories {format_names(directories)} each have file names that start with "
            f"{format_names(sorted(shared_prefixes))}, so either could be the classes.",
            suggest_patterns({pattern: labels}, [])
            | {f"If the classes are {format_names(directories)}": {"class_level": 1}},
        )
