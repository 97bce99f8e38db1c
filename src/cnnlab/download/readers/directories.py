"""Class directories: labels and splits come from directory names."""

from collections import Counter, defaultdict
from typing import NamedTuple

from cnnlab.download.file_types import is_storage_name, list_parents
from cnnlab.download.layout_settings import LayoutError, escape_paths, format_names
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.readers.class_level import Location, check_class_level, is_date
from cnnlab.download.split_names import SPLIT_NAME, SplitDirectories

# The images under a directory, each with the directory names between it and the image.
Subtree = list[tuple[ManifestEntry, list[str]]]
Subdirectories = dict[str, Subtree]


class ClassLocation(NamedTuple):
    label: str
    split: str


def read_class_directories(files: DatasetFiles) -> None:
    """Label the images that have no label yet, and apply the split directories to all."""
    images = files.list_used_images()
    is_needed = not files.settings.has_label_pattern and not all(image.label for image in images)
    locations = locate_classes(files) if is_needed else {}
    for image in images:
        if not image.label and image.path in locations:
            image.label, split = locations[image.path]
        else:
            split = files.split_directories.infer_split(image, image.label)
        image.split = image.split or split
    if locations:
        merge_label_case(files.list_labeled_images())
        check_training_classes(files)


def locate_classes(files: DatasetFiles) -> dict[str, ClassLocation]:
    """Return the result for each path in a class directory. An ambiguous tree is an error."""
    split_directories, levels = files.split_directories, files.settings.class_level
    locations = locate_images(files.list_used_images(), split_directories)
    if not levels:
        check_class_level(locations, split_directories)
        if not has_class_names(locations, split_directories):
            return {}
    elif all(len(location.names) < max(levels) for location in locations):
        raise LayoutError(
            f"class_level in source.yaml is {max(levels)}, but no image is in a directory of that "
            "level. Lower it; split and wrapper directories do not count."
        )
    levels = levels or [1]
    return {
        image.path: ClassLocation("/".join(names[level - 1] for level in levels), split)
        for image, split, names in locations
        if len(names) >= max(levels)
    }


def locate_images(images: list[ManifestEntry], splits: SplitDirectories) -> list[Location]:
    """Remove the wrapper and split directories from the path of each image."""
    directories = group_by_subdirectory([(image, list_parents(image.path)) for image in images])
    while (
        len(directories) == 1
        and not has_split_directories(directories, splits)
        and is_nested(*directories.values())
    ):
        directories = group_by_subdirectory(*directories.values())
    branches = [("", directories)]
    if has_split_directories(directories, splits):
        branches = list_split_directories(directories, splits)
    locations = [
        Location(image, split, [name, *parents])
        for split, class_directories in branches
        for name, subtree in class_directories.items()
        for image, parents in subtree
    ]
    # A wrapper directory may also be inside every split directory.
    while (
        len({names[0] for *_, names in locations}) == 1
        and all(len(names) > 1 for *_, names in locations)
        and not all(splits.get_split(names[1]) for *_, names in locations)
    ):
        locations = [location._replace(names=location.names[1:]) for location in locations]
    return remove_inner_splits(locations, splits)


def group_by_subdirectory(subtree: Subtree) -> Subdirectories:
    directories = defaultdict(list)
    for image, parents in subtree:
        if parents:
            directories[parents[0]].append((image, parents[1:]))
    return dict(directories)


def is_nested(subtree: Subtree) -> bool:
    """Whether more than half of the images are in subdirectories."""
    return 2 * sum(bool(parents) for _, parents in subtree) > len(subtree)


def has_split_directories(directories: Subdirectories, splits: SplitDirectories) -> bool:
    names = [name for name in directories if splits.get_split(name)]
    if {splits.get_split(name) for name in names} == {"train"}:  # train/2019 may be a class
        names = [n for n in names if not all(map(is_date, group_by_subdirectory(directories[n])))]
    return any(is_nested(directories[name]) for name in names)


def list_split_directories(
    directories: Subdirectories, splits: SplitDirectories
) -> list[tuple[str, Subdirectories]]:
    """Return (split, class directories) for each split directory."""
    branches = []
    for name, subtree in directories.items():
        if split := splits.get_split(name):
            class_directories = group_by_subdirectory(subtree)
            # Kaggle archives repeat the split directory, and some datasets add one named images.
            while len(class_directories) == 1 and (wrapper := next(iter(class_directories))):
                if splits.get_split(wrapper) != split and not is_storage_name(wrapper):
                    break
                class_directories = group_by_subdirectory(class_directories[wrapper])
            branches.append((split, class_directories))
    classes = {name.casefold() for _, class_directories in branches for name in class_directories}
    for name, subtree in directories.items():
        children = group_by_subdirectory(subtree)
        if not splits.get_split(name) and classes & {child.casefold() for child in children}:
            path = get_directory_path(*subtree[0])
            raise LayoutError(
                f"{path} has the class directories {format_names(children)}, but unlike its "
                "siblings it is not named after a split.",
                {
                    **{
                        f"If {name} belongs to the {split} split": {"splits": {name: split}}
                        for split in ("test", "validation", "train")
                    },
                    f"If {name} is not needed": {"ignore": escape_paths([path])},
                },
            )
    return branches


def get_directory_path(image: ManifestEntry, inner_names: list[str]) -> str:
    """Return the path of the directory that has `inner_names` between it and `image`."""
    return "/".join(image.path.split("/")[: -1 - len(inner_names)])


def remove_inner_splits(locations: list[Location], splits: SplitDirectories) -> list[Location]:
    """Apply the split directories inside class directories. vehicles/train is not one."""
    splits_by_depth = defaultdict(set)
    for names in {tuple(location.names) for location in locations}:
        for depth, name in enumerate(names[1:], 1):
            splits_by_depth[depth].add(splits.get_split(name))
    depths = [
        depth
        for depth, found in sorted(splits_by_depth.items())
        if found == {"train"} or (found - {"", "train"} and (depth == 1 or "train" in found))
    ]

    def remove_splits(location: Location) -> Location:
        image, split, names = location
        found = {d: s for d in depths if d < len(names) and (s := splits.get_split(names[d]))}
        names = [name for depth, name in enumerate(names) if depth not in found]
        return Location(image, split or next(iter(found.values()), ""), names)

    return list(map(remove_splits, locations)) if depths else locations


def has_class_names(locations: list[Location], splits: SplitDirectories) -> bool:
    """Whether the first level has classes, unlike train_images and test1, or batch1 and batch2."""
    names = {location.names[0]: location for location in locations}
    found_splits = {splits.get_split(name) for name in names} - {""}
    is_one_kind = len(found_splits) == 1 and sum(map(bool, map(splits.get_split, names))) > 1
    # freight_train and passenger_train are classes.
    if not is_one_kind and all(splits.get_split(name) or is_storage_name(name) for name in names):
        return False
    for name, (image, *_) in names.items():
        match = SPLIT_NAME.fullmatch(name.lower())
        if splits.get_split(name) and match and not match[1] and name.lower() != "train":
            depth = list_parents(image.path).index(name) + 1
            path = "/".join(image.path.split("/")[:depth])
            raise LayoutError(
                f"the split directory {path} has no class directories, and is next to "
                f"{format_names(other for other in names if other != name)}.",
                {
                    f"If the images in {name} have no labels": {"ignore": escape_paths([path])},
                    f"If {name} is a class": {"splits": {name: None}},
                },
            )
    return True


def merge_label_case(images: list[ManifestEntry]) -> None:
    """Merge train/Cat and test/cat into one class. The siblings a and A remain two classes."""
    spellings = {(image.split, image.label) for image in images}
    counts = Counter((split, label.casefold()) for split, label in spellings)
    case_sensitive = {label for (_, label), count in counts.items() if count > 1}
    canonical_labels: dict[str, str] = {}
    for label, _ in Counter(image.label for image in images).most_common():
        canonical_labels.setdefault(label.casefold(), label)
    for image in images:
        if image.label.casefold() not in case_sensitive:
            image.label = canonical_labels[image.label.casefold()]


def check_training_classes(files: DatasetFiles) -> None:
    """Refuse an anomaly detection dataset, which has only the normal class in training."""
    images = files.list_labeled_images()
    classes = {image.label for image in images}
    training_classes = {image.label for image in images if image.split in ("train", "")}
    if len(training_classes) == 1 and len(classes) > 1:
        raise LayoutError(
            f"No training image for: {format_names(sorted(classes - training_classes))}. Only "
            f"{min(training_classes)} has any, as in an anomaly detection dataset.",
            {"To sample new splits from all images": files.split_directories.suggest_merging()},
        )
