"""Parquet files: a table that names images, or that contains them, as on the Hugging Face Hub."""

import io
import json
import posixpath
from typing import TYPE_CHECKING, Any

from cnnlab.download.content_store import register_content
from cnnlab.download.file_listing import check_limits
from cnnlab.download.file_types import get_suffix
from cnnlab.download.image_probe import is_encoded_image
from cnnlab.download.layout_settings import LayoutError
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.tables.sheets import Sheet, format_cell

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_SIZE = 32


def read_parquet_files(files: DatasetFiles) -> None:
    for path, read_content in files.annotations.items():
        if get_suffix(path) == ".parquet":
            content = read_content()
            try:
                files.sheets.append(extract_sheet(files, path, content))
            except (ValueError, OverflowError, NotImplementedError, OSError) as error:
                if isinstance(error, OSError) and error.errno:  # from writing an image
                    raise
                cause = str(error).partition("\n")[0]
                raise LayoutError(
                    f"{path} cannot be read: {cause:.120} Download it again, or remove it."
                ) from None


def extract_sheet(files: DatasetFiles, path: str, content: bytes) -> Sheet:
    """Add each embedded image to `files` as FILE#COLUMN-ROW, and put that name in its cell."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    parquet_file = pq.ParquetFile(pa.BufferReader(content))
    schema = parquet_file.schema_arrow
    check_limits(files.source, path, len(files.images) + parquet_file.metadata.num_rows)
    header = [field.name for field in schema if not is_embedding(field.type)]
    class_names, image_columns = read_class_names(schema), set()

    def convert_cell(column: str, row_index: int, value: Any) -> str:
        if isinstance(value, dict) and "bytes" in value:
            value = value["bytes"] or value.get("path")
        if isinstance(value, bytes):
            if column not in image_columns and not is_encoded_image(io.BytesIO(value)):
                return ""
            image_columns.add(column)
            files.images.append(image := ManifestEntry(f"{path}#{column}-{row_index}"))
            register_content(image, value, files.store)
            check_limits(files.source, path, len(files.images), image.offset + image.size)
            return posixpath.basename(image.path)
        if column in class_names and isinstance(value, int):  # -1 is an unlabeled image
            return class_names[column].get(value, "")
        return format_cell(value)

    rows = [header]
    for batch in parquet_file.iter_batches(BATCH_SIZE, columns=header, use_threads=False):
        for record in batch.to_pylist():
            rows.append([convert_cell(name, len(rows) - 1, record[name]) for name in header])
    return Sheet(path, rows, has_header=True, class_columns=tuple(class_names))


def is_embedding(data_type: pa.DataType) -> bool:
    import pyarrow as pa

    return pa.types.is_floating(getattr(data_type, "value_type", pa.null()))


def read_class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """Return the names of each ClassLabel column by index, from Hugging Face's metadata."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(map(str, feature["names"])))
            for column, feature in features.items()
            if "names" in feature
        }
    except TypeError, KeyError, ValueError:
        return {}
