"""Classify files and directories by name."""

import posixpath
import re
import unicodedata
from functools import lru_cache

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".dib", ".tif", ".tiff", ".gif"),
    *(".avif", ".heic", ".heif", ".hif", ".pgm", ".ppm", ".pbm", ""),
}
UNSUPPORTED_IMAGE_SUFFIXES = {
    *(".cr2", ".cr3", ".nef", ".arw", ".dng"),  # camera raw
    *(".psd", ".svg", ".dcm", ".jxl", ".jp2"),
}
WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods"}
DELIMITED_SUFFIXES = {".csv", ".tsv"}
LIST_SUFFIXES = {".txt", ".lst", ".list"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
ANNOTATION_SUFFIXES = {
    *(*WORKBOOK_SUFFIXES, *DELIMITED_SUFFIXES, *LIST_SUFFIXES, *JSON_SUFFIXES),
    *(".parquet", ".yaml"),
}
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
SYSTEM_NAMES = {
    *("__macosx", "_ds_store", "icon\r"),  # macOS
    *("thumbs.db", "desktop.ini", "$recycle.bin"),  # Windows
    "@eadir",  # Synology
}
DOCUMENT_NAMES = {"readme", "license", "licence", "copying", "makefile"}
LIST_NAME = re.compile(
    r"(train|test|val|valid|validation|trainval)(ing)?[_-]?(list|split|set|files|images)?", re.I
)
WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")
STORAGE_NAME = re.compile(  # of the words of a name, joined by spaces
    r"((all|jpe?g|png) ?)?(images?|imgs?|photos|data( ?set)?)( \d+)?"
    r"|unlabell?ed|unknown|pred|predict|predictions?|inference|extra"
    r"|(.* )?(images|imgs|shard|chunk|batch|fold)( part)? (\d+|[a-z])"
)


def get_suffix(path: str) -> str:
    """A file without a suffix is an image, unless it is named like a split list."""
    is_list = LIST_NAME.fullmatch(posixpath.basename(path))
    return ".txt" if is_list else posixpath.splitext(path)[1].lower()


def get_stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def is_hidden(path: str) -> bool:
    parts = [part for part in path.lower().split("/") if part != ".."]
    return any(part.startswith((".", "~$")) or part in SYSTEM_NAMES for part in parts)


def is_image(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return get_suffix(path) in IMAGE_SUFFIXES and name not in DOCUMENT_NAMES and not is_hidden(path)


def normalize_unicode(name: str) -> str:
    """Convert to NFC, since macOS stores file names in NFD."""
    return unicodedata.normalize("NFC", name)


def list_parents(path: str) -> list[str]:
    """Return the directory names in `path`. An archive counts as a directory without its suffix."""
    return [ARCHIVE_SUFFIX.sub("", name) for name in normalize_unicode(path).split("/")[:-1]]


def split_words(name: str) -> list[str]:
    """Return the case-folded words and numbers: TrainImages_2 gives train, images and 2."""
    return [word.casefold() for word in WORD.findall(name)]


def normalize_name(name: str) -> str:
    """Remove case and separators, so that `File Name` equals `file_name`."""
    return re.sub(r"[\s_-]", "", normalize_unicode(name).casefold())


@lru_cache(maxsize=4096)
def is_storage_name(name: str) -> bool:
    """Whether a directory's name describes how images are stored, rather than their class."""
    return bool(STORAGE_NAME.fullmatch(" ".join(split_words(name))))
