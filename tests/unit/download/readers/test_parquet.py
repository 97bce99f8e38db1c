import hashlib
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cnnlab.download.manifest import Download
from support.layouts import iterate_samples
from support.photos import write_file

NAMES = ["rust", "healthy", "mildew"]


def write_parquet(path, rows, class_names=None):
    features = {name: {"names": names} for name, names in (class_names or {}).items()}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    table = pa.Table.from_pylist(rows).replace_schema_metadata(metadata)
    pq.write_table(table, write_file(path, b""))


def read_samples(layout):
    """Return (content, label, split) for each used image."""
    entries = [entry for entry in layout.ingest_entries() if entry.status == "used"]
    download = Download(layout.root.with_name("output"))
    contents = [download.read_unpacked(entry.offset, entry.size) for entry in entries]
    assert [hashlib.sha256(c).hexdigest() for c in contents] == [entry.hash for entry in entries]
    return {(c, entry.label, entry.split) for c, entry in zip(contents, entries, strict=True)}


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize(
    ("template", "image_column", "label_column"),
    [("data/{}-0000{}-of-00003", "image", "label"), ("default/{}/000{}", "jpg", "disease")],
)
def test_embedded_images_get_their_class_names(
    layout, template, image_column, label_column, is_archived
):
    shards, expected = {}, set()
    for index, label, split in iterate_samples(*NAMES):
        content, code = layout.create_image(), NAMES.index(label)
        expected.add((content, label, split))
        row = {
            image_column: {"bytes": content, "path": None},
            label_column: code,
            "plot": index % 2,
        }
        shards.setdefault(template.format(split, code), []).append(row)  # one class in each
    rows = shards[template.format("test", 0)]
    rows.append(rows[0] | {image_column: {"bytes": layout.create_image()}, label_column: -1})
    for name, rows in shards.items():
        write_parquet(layout.root / f"{name}.parquet", rows, {label_column: NAMES})
    if is_archived:
        layout.pack_archive()
    assert read_samples(layout) == expected


def test_two_class_columns_are_refused_with_a_working_remedy(layout):
    rows = [
        {"img": layout.create_image(), "fine_label": index % 3, "coarse_label": index % 3 // 2}
        for index in range(9)
    ]
    class_names = {"fine_label": NAMES, "coarse_label": ["leaf", "stem"]}
    write_parquet(layout.root / "train.parquet", rows, class_names)
    layout.apply_remedy("coarse_label, fine_label", "column fine_label")
    assert read_samples(layout) == {(r["img"], NAMES[r["fine_label"]], "train") for r in rows}


def test_parquet_table_labels_image_files(layout):
    rows = []
    for index, label, _ in iterate_samples(*NAMES):
        layout.add_image(f"a{index}.png", label)
        rows.append({"file_name": f"a{index}.png", "kind": label, "md5": b"1", "vector": [0.5]})
    write_parquet(layout.root / "metadata.parquet", rows)
    assert layout.read_images() == layout.expected


def test_truncated_file_is_refused(layout):
    write_parquet(path := layout.root / "train.parquet", [{"image": layout.create_image()}])
    path.write_bytes(path.read_bytes()[:-20])
    layout.list_remedies(r"train\.parquet cannot be read")
