"""The `pattern` of source.yaml: labels, splits or groups come from file names."""

import posixpath
import re

from cnnlab.download.file_types import normalize_unicode
from cnnlab.download.layout_settings import LayoutError
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.readers.label_tables import check_label_case
from cnnlab.download.split_names import get_stated_splits, search_split_word


def search_pattern(pattern: str, path: str) -> dict[str, str]:
    """Return the named groups. Only a pattern with a slash sees the directories."""
    path = normalize_unicode(path)
    match = re.search(pattern, path if "/" in pattern else posixpath.basename(path))
    return match.groupdict("") if match else {}


def read_name_pattern(files: DatasetFiles) -> None:
    settings, images = files.settings, files.list_used_images()
    if not (settings.pattern and images):
        return
    matches = [search_pattern(settings.pattern, image.path) for image in images]
    if not any(matches):
        raise LayoutError(
            f"pattern in source.yaml matches no file name, such as {images[0].path}. Correct it."
        )
    stated_splits = get_stated_splits(settings)
    for image, groups in zip(images, matches, strict=True):
        image.label, image.group = groups.get("label", ""), groups.get("group", "").casefold()
        if name := groups.get("split"):
            image.split = stated_splits.get(name.casefold()) or search_split_word(name)
            if not image.split:
                raise LayoutError(
                    f"pattern in source.yaml gives {image.path} the split {name!r}. Map it to "
                    "train, validation or test in the key splits."
                )
        if settings.has_label_pattern and not image.label:
            image.exclude_entry("rejected", "the pattern in source.yaml finds no label in its name")
    check_label_case("pattern in source.yaml", {image.label for image in images})
