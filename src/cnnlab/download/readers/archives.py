"""Archives of image files, which are labeled as a custom dataset is."""

from pathlib import Path

from cnnlab.download.file_listing import list_matching_members
from cnnlab.download.ingest import ingest_members
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.base import SourceFiles


def read_image_archives(files: SourceFiles, output_directory: Path) -> list[ManifestEntry]:
    members = (
        (member, True)
        for archive in files.paths
        for member in list_matching_members(archive, files.member_pattern)
    )
    return ingest_members(files.data_directory, members, output_directory, files.settings)
