"""CUB-200's splits: images.txt numbers the images, and train_test_split.txt flags each number."""

import posixpath

from cnnlab.download.layout_settings import LayoutError, escape_paths
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.tables.sheets import decode_text

INDEX_FILE, SPLIT_FILE = "images.txt", "train_test_split.txt"
SPLITS_BY_FLAG = {"1": "train", "0": "test"}


def read_indexed_splits(files: DatasetFiles) -> None:
    if files.settings.split_lists is not None:
        return
    table_paths = {path for table in files.tables for path in table.files}
    for table in files.tables:
        path = posixpath.join(posixpath.dirname(table.files[0]), SPLIT_FILE)
        is_index = posixpath.basename(table.files[0]) == INDEX_FILE and table.path_column == 1
        if not is_index or path not in files.annotations or path in table_paths:
            continue
        cells = decode_text(path, files.annotations[path]())[0].split()
        flags = dict(zip(cells[::2], cells[1::2], strict=False))
        table.use_columns("split", [0])
        for row in table.rows:
            if (flag := flags.get(row.cells[0], "")) not in SPLITS_BY_FLAG:
                raise LayoutError(
                    f"{path} has neither 1 (train) nor 0 (test) for the image {row.cells[0]} of "
                    f"{row.file}. Correct it.",
                    {"To sample new splits": {"ignore": escape_paths([path])}},
                )
            row.image.split = SPLITS_BY_FLAG[flag]
        files.notes[path] = f"read the split of each number in {INDEX_FILE}"
