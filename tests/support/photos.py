"""Synthetic photos, and the download and preprocess stages run on them in this process."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cnnlab.core.config import Preprocess
from cnnlab.core.csv_io import read_csv
from cnnlab.core.files import read_json
from cnnlab.download.run import download_dataset
from cnnlab.preprocess.run import build_dataset
from cnnlab.preprocess.splits.history import HistoryStore

BACKBONE = "test_resnet.r160_in1k"  # a tiny network from timm's test models


def create_photo(seed, tint=None, size=(96, 64)):
    """Return smooth random patches. `tint` is the index of a channel to brighten."""
    patches = np.random.default_rng(seed).integers(0, 170, (6, 6, 3), np.uint8)
    if tint is not None:
        patches[..., tint] += 80
    return Image.fromarray(cv2.resize(patches, size, interpolation=cv2.INTER_CUBIC))


def encode_image(image, format="PNG", **options):
    image.save(content := io.BytesIO(), format, **options)
    return content.getvalue()


def write_file(path, content):
    """`content` is bytes, or an image to save as PNG."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else encode_image(content))
    return path


def write_class_directories(root, counts, first_seed=0):
    """`counts` maps directory to photo count. Directories with the same name share a tint."""
    class_names = sorted({Path(directory).name.lower() for directory in counts})
    for directory, count in counts.items():
        tint = class_names.index(Path(directory).name.lower()) % 3
        for seed in range(first_seed, first_seed + count):
            write_file(root / directory / f"{seed}.png", create_photo(seed, tint))
        first_seed += count
    return root


class PreparedDataset:
    """Requires a temporary working directory, where the split history is written."""

    def __init__(self, data_path, size=16, **options):
        directory = Path(f"work-{len(list(Path().glob('work-*')))}")
        download_dataset(Path(data_path), directory / "cache", directory / "download")
        config = Preprocess(size=size, **options)
        self.dataset = build_dataset(
            directory / "download",
            config,
            directory / "preprocess",
            directory,
            HistoryStore(Path(data_path).name),
        )
        self.findings = read_json(directory / "findings.json")
        columns = ["path", "label", "split", "group", "status", "reason"]
        self.files = read_csv(directory / "files.csv", columns).set_index("path")

    @property
    def used_files(self):
        return self.files[self.files.status == "used"]

    @property
    def summary(self):
        return "\n".join(self.findings["summary"])
