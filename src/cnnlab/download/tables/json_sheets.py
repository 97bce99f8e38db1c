"""Flatten JSON and JSON Lines into rows: lists of records, mappings, and COCO annotations."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cnnlab.download.tables.sheets import (
    SAMPLE_SIZE,
    ImagePredicate,
    Sheet,
    decode_text,
    format_cell,
    sample_rows,
)

MAX_COLUMN_COUNT = 256
WHITESPACE = re.compile(r"\s*")

Record = dict[str, str]


def read_json_sheets(path: str, content: bytes, names_image: ImagePredicate) -> Iterator[Sheet]:
    text, error = decode_text(path, content)
    try:
        documents = list(parse_documents(text))
        document = documents[0] if len(documents) == 1 else documents
        records = join_coco_tables(document) or list(iterate_records(document, (), names_image))
    except (ValueError, RecursionError) as cause:
        error = f"{path} is not valid JSON: {cause}. Correct it."
        yield Sheet(path, [[cell] for cell in text.split('"')[1::2]], error=error)
        return
    # Records without a column of image names belong to other sections of the document.
    path_columns = {
        name for record in sample_rows(records) for name in record if names_image(record[name])
    }
    records = [record for record in records if not path_columns.isdisjoint(record)]
    counts = Counter(name for record in records for name in record)
    header = [name for name, _ in counts.most_common(MAX_COLUMN_COUNT)]
    rows = [[record.get(name, "") for name in header] for record in records]
    yield Sheet(path, [header, *rows], has_header=True, error=error)


def parse_documents(text: str) -> Iterator[Any]:
    """Yield the one value of a JSON file, or each value of a JSON Lines file."""
    decoder, position = json.JSONDecoder(), 0
    while (match := WHITESPACE.match(text, position)) and match.end() < len(text):
        document, position = decoder.raw_decode(text, match.end())
        yield document


def join_coco_tables(document: Any) -> list[Record]:
    """Return one record for each annotation, or none if `document` has another format."""
    try:
        paths = {image["id"]: image["file_name"] for image in document["images"]}
        labels = {category["id"]: category["name"] for category in document["categories"]}
        return [
            create_record({"file": paths[item["image_id"]], "label": labels[item["category_id"]]})
            for item in document["annotations"]
        ]
    except KeyError, TypeError:
        return []


def iterate_records(
    value: Any, keys: tuple[str, ...], names_image: ImagePredicate
) -> Iterator[Record]:
    """The enclosing `keys` become columns, so {"train": ["a.jpg"]} has the row train, a.jpg."""
    if isinstance(value, dict) and not (keys and is_record(value, names_image)):
        for key, child in value.items():
            yield from iterate_records(child, (*keys, key), names_image)
    else:
        context = {f"key{depth}": key for depth, key in enumerate(keys, 1)}
        for item in value if isinstance(value, list) else [value]:
            yield context | create_record(item)


def is_record(mapping: dict[str, Any], names_image: ImagePredicate) -> bool:
    """Whether `mapping` has the fields of one row, rather than one entry for each row."""
    items = list(islice(mapping.items(), SAMPLE_SIZE))
    has_scalar = any(not isinstance(value, dict | list) for _, value in items)
    return has_scalar and not any(names_image(key) for key, _ in items)


def create_record(item: Any) -> Record:
    if isinstance(item, list):
        item = {f"value{number}": cell for number, cell in enumerate(item, 1)}
    elif not isinstance(item, dict):
        item = {"value": item}
    record: Record = {}
    for name, value in item.items():
        fields = value if isinstance(value, dict) else {"": value}
        record |= {f"{name}.{key}".rstrip("."): format_cell(cell) for key, cell in fields.items()}
    return record
