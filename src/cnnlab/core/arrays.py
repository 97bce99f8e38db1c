"""Write .npy files atomically. Rows can be streamed, so memory use is constant."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cnnlab.core.files import atomic_write


@contextmanager
def open_row_writer(
    path: Path, shape: tuple[int, ...], dtype: type = np.uint8
) -> Iterator[Callable[[np.ndarray], object]]:
    """Yield a function that appends a row or a batch of rows."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        yield lambda rows: file.write(np.ascontiguousarray(rows, dtype).data)


def write_array(path: Path, array: np.ndarray) -> None:
    """Unlike `np.save`, this raises an OSError with an errno if the disk is full."""
    with open_row_writer(path, array.shape, array.dtype.type) as append_rows:
        append_rows(array)
