"""Store the contents of many files in one, so that no member name becomes a file system path."""

import hashlib
import os
from dataclasses import dataclass
from typing import BinaryIO

from cnnlab.download.manifest import ManifestEntry


@dataclass(frozen=True)
class ContentStore:
    file: BinaryIO

    def append_content(self, content: bytes) -> int:
        """Return the content's offset."""
        offset = self.file.seek(0, os.SEEK_END)
        self.file.write(content)
        return offset

    def read_content(self, offset: int, size: int) -> bytes:
        self.file.seek(offset)
        return self.file.read(size)


def register_content(entry: ManifestEntry, content: bytes, store: ContentStore | None) -> None:
    """Set the hash of `entry`. Without a `store`, the image is later read from its path."""
    entry.hash, entry.size = hashlib.sha256(content).hexdigest(), len(content)
    if store:
        entry.offset = store.append_content(content)
