"""A file of float32 embeddings, one row per slot, updated in place and memory-mapped for reads."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cnnlab.core.errors import UserError

DTYPE = np.dtype("<f4")


class EmbeddingFile:
    def __init__(self, path: Path, embedding_size: int) -> None:
        self.path, self.embedding_size = path, embedding_size
        self.row_bytes = embedding_size * DTYPE.itemsize
        self._mapped_rows, self._mapped_inode = np.empty((0, embedding_size), DTYPE), 0

    def map_rows(self, row_count: int) -> np.ndarray:
        """Map the first rows. The mapping is cached, since page faults cost more than a search."""
        stat = self.path.stat()
        if stat.st_size < row_count * self.row_bytes:
            raise UserError(f"{self.path} is truncated. Restore it, or create a new gallery.")
        if row_count and (len(self._mapped_rows) < row_count or self._mapped_inode != stat.st_ino):
            shape = (row_count, self.embedding_size)
            self._mapped_rows = np.memmap(self.path, DTYPE, "r", shape=shape)
            self._mapped_inode = stat.st_ino
        return np.asarray(self._mapped_rows[:row_count])

    def write_rows(self, embedding_by_slot: Mapping[int, np.ndarray]) -> None:
        with self.path.open("r+b") as file:
            for slot, embedding in embedding_by_slot.items():
                file.seek(slot * self.row_bytes)
                file.write(embedding.astype(DTYPE).tobytes())
            file.flush()
            os.fsync(file.fileno())

    def truncate_rows(self, row_count: int) -> None:
        self.map_rows(row_count)  # raises if the file has fewer rows
        if self.path.stat().st_size > row_count * self.row_bytes:
            self._mapped_rows = np.empty((0, self.embedding_size), DTYPE)
            os.truncate(self.path, row_count * self.row_bytes)
