"""Images that no layout has labeled. A few are excluded, and a majority is an error."""

from cnnlab.download.layout_settings import LayoutError, Remedies, format_names
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.readers.directories import locate_images


def exclude_unlabeled_images(files: DatasetFiles) -> None:
    if not any(image.hash for image in files.images):
        raise LayoutError("it contains no images. Add one directory of images per class.")
    images = files.list_used_images()
    unlabeled = [image for image in images if not image.label]
    # The test split of a competition has no labels, and may be the largest.
    unexpected = [image for image in unlabeled if not files.split_directories.is_in_test(image)]
    labeled_count = len(images) - len(unlabeled)
    if len(unexpected) > labeled_count or (unlabeled and not labeled_count):
        example = (unexpected or unlabeled)[0].path
        raise LayoutError(
            f"{len(unlabeled):,} of {len(images):,} images, such as {example}, are in no class "
            f"directory.{describe_tables(files)} "
            "Use one directory per class, add a labels.csv with the columns path and label, or, "
            "if the file names have the labels, add a pattern to source.yaml.",
            suggest_directories(files),
        )
    for image in unlabeled:
        image.exclude_entry("rejected", "in no class directory")


def describe_tables(files: DatasetFiles) -> str:
    if not files.tables:
        return ""
    table = files.tables[0]
    return (
        f" {table.name} names images, but none of its columns ({format_names(table.header)}) "
        "resembles a label; columns.label in source.yaml can name one."
    )


def suggest_directories(files: DatasetFiles) -> Remedies:
    locations = locate_images(files.list_used_images(), files.split_directories)
    names = sorted({location.names[0] for location in locations})
    has_splits = any(map(files.split_directories.get_split, names))
    if len(names) < 2 or has_splits or files.settings.class_level:
        return {}
    return {f"Only if {format_names(names)} are the classes": {"class_level": 1}}
