"""Validate identity names, and derive them from a directory layout."""

from pathlib import Path

from cnnlab.core.errors import UserError
from cnnlab.download.file_types import normalize_unicode
from cnnlab.use.sources import UNKNOWN_LABEL, PathArgument, list_image_files, parse_path

MAX_NAME_LENGTH = 200


def normalize_name(raw_name: str) -> str:
    name = " ".join(normalize_unicode(raw_name).split())
    if name.casefold() == UNKNOWN_LABEL:
        raise UserError(
            f"The name {raw_name!r} is reserved for photos without a match. Choose another name."
        )
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(map(is_invalid_character, name)):
        raise UserError(
            f"{raw_name!r:.60} is not a valid name. Use 1 to {MAX_NAME_LENGTH} characters of "
            "UTF-8 text, without control characters."
        )
    return name


def is_invalid_character(character: str) -> bool:
    """A control character, or a surrogate, to which Python decodes invalid UTF-8 in a path."""
    return character < " " or "\ud800" <= character <= "\udfff"


def map_photos_to_names(directory_argument: PathArgument) -> dict[Path, str]:
    """A photo's identity is its top-level subdirectory or, if it has none, its file stem."""
    directory = parse_path(directory_argument)
    if directory.is_file():
        raise UserError(
            f"{directory} is a file, not a directory. To enroll it, pass an identity name first."
        )
    name_by_path = {}
    for path in list_image_files(directory):
        parts = path.relative_to(directory).parts
        try:
            name_by_path[path] = normalize_name(parts[0] if len(parts) > 1 else path.stem)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
    return name_by_path
