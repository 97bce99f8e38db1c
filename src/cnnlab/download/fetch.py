"""Download a file from the first mirror whose copy matches its checksum."""

import hashlib
import os
import posixpath
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pooch

from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_file_digest
from cnnlab.download.file_listing import list_matching_members
from cnnlab.download.source import Source

TIMEOUT_SECONDS = 15  # per read, not per file
MAX_RETRIES = 2
LISTING_KEYS: dict[str, Callable[[str], str]] = {"name": posixpath.basename, "path": str}


def fetch_file(dataset_name: str, source: Source, file_name: str, cache_directory: Path) -> Path:
    """Return the file's path in `cache_directory`. A valid cached file needs no network."""
    cached_path, failures = cache_directory / file_name, []
    if cached_path.exists() and matches_checksum(cached_path, source):
        return cached_path
    cache_directory.mkdir(parents=True, exist_ok=True)
    for source_url in list_source_urls(dataset_name, source):
        file_url = source_url + file_name if source_url.endswith("/") else source_url
        try:
            with TemporaryDirectory(dir=cache_directory) as temporary_directory:
                path = download_file(file_url, Path(temporary_directory, file_name))
                if matches_checksum(path, source):
                    return path.replace(cached_path)
            cause = "checksum mismatch"
        except OSError as error:
            cause = describe_error(error)
        failures.append(f"  {redact_credentials(source_url)}: {cause}\n")
    checksum = "Its SHA-256, or the digest of its images," if source.members else "Its SHA-256"
    raise UserError(
        f"Could not download {file_name} for the dataset {dataset_name}. Tried:\n"
        f"{''.join(failures)}Put the file in {cache_directory}, or set CNNLAB_MIRROR to a "
        f"directory or URL that contains {dataset_name}/{file_name}. "
        f"{checksum} must be {' or '.join(source.list_checksums(file_name))}."
    )


def list_source_urls(dataset_name: str, source: Source) -> list[str]:
    """Return URLs and local directories, in the order in which they are tried."""
    urls = []
    if mirror := os.environ.get("CNNLAB_MIRROR"):
        if is_http_url(mirror):
            urls.append(f"{mirror.rstrip('/')}/{dataset_name}/")
        else:  # relative to DVC_ROOT, since a queued experiment runs in a copy of the project
            directory = Path(mirror.removeprefix("file://")).expanduser()
            urls.append(f"{Path(os.environ.get('DVC_ROOT', ''), directory, dataset_name)}/")
    if source.package:
        package, _, subdirectory = source.package.partition("/")
        if (spec := find_spec(package)) and spec.origin:
            urls.append(f"{Path(spec.origin).parent / subdirectory}/")
    return urls + source.urls


def download_file(url: str, output_path: Path) -> Path:
    if not is_http_url(url):
        return Path(shutil.copyfile(url, output_path))
    pooch.get_logger().setLevel("ERROR")
    registry = pooch.create(
        output_path.parent,
        "",
        registry={output_path.name: None},
        urls={output_path.name: url},
        retry_if_failed=MAX_RETRIES,
    )
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    return Path(registry.fetch(output_path.name, downloader=downloader))


def matches_checksum(path: Path, source: Source) -> bool:
    expected = source.list_checksums(path.name)
    return compute_file_digest(path) in expected or bool(
        source.members and compute_listing_digest(path, source) in expected
    )


def compute_listing_digest(archive: Path, source: Source) -> str:
    """Hash the `sha256sum` listing of the members that match `source.members`."""
    get_key = LISTING_KEYS[source.listed_by]
    try:
        digests = sorted(
            (get_key(member.path), hashlib.sha256(member.read()).hexdigest())
            for member in list_matching_members(archive, source.members)
            if member.read
        )
    except UserError:  # not an archive: a login page, for example
        return ""
    listing = "".join(f"{digest}  {name}\n" for name, digest in digests)
    return hashlib.sha256(listing.encode()).hexdigest()


def is_http_url(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def redact_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def describe_error(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    if type(error).__name__ == "ChunkedEncodingError":
        return "incomplete transfer"
    return error.strerror or ("timed out" if "timed out" in str(error) else "connection failed")
