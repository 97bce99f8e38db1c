"""Write small datasets in the layouts of public ones, and record how each should be read."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.core.errors import UserError
from cnnlab.download.ingest import ingest_images
from support.photos import encode_image, write_file


def iterate_samples(*labels, count=6):
    """Yield (index, label, split). A third of each class is in the test split."""
    for index, label in enumerate(labels * count):
        yield index, label, "test" if index // len(labels) % 3 == 1 else "train"


class LayoutBuilder:
    def __init__(self, root):
        self.root, self.rng = Path(root), np.random.default_rng(0)
        self.expected = {}  # path -> (label, split), for the images that should be used

    def create_image(self):
        return encode_image(Image.fromarray(self.rng.integers(0, 256, (12, 12, 3), np.uint8)))

    def add_image(self, path, label=None, split=""):
        """An image without a `label` should not be used."""
        write_file(self.root / path, self.create_image())
        if label is not None:
            self.expected[path] = label, split

    def add_mask(self, path, label=None):
        pixels = np.zeros((32, 32), np.uint8)
        top, left = self.rng.integers(0, 20, 2)
        pixels[top : top + 11, left : left + 11] = 255
        format = "JPEG" if path.endswith(".jpg") else "PNG"
        write_file(self.root / path, encode_image(Image.fromarray(pixels), format))
        if label is not None:
            self.expected[path] = label, ""

    def add_line(self, path, line, header=None):
        file = self.root / path
        text = file.read_text() if file.exists() else f"{header}\n" if header else ""
        self.write_text(path, f"{text}{line}\n")

    def write_text(self, path, text):
        write_file(self.root / path, text.encode())

    def write_json(self, path, value):
        self.write_text(path, json.dumps(value))

    def ingest_entries(self):
        return ingest_images(self.root, self.root.with_name("output"))

    def read_images(self):
        """Map the path of each used image to its label and split."""
        entries = [entry for entry in self.ingest_entries() if entry.status == "used"]
        assert len({entry.path for entry in entries}) == len(entries)
        return {entry.path.split(".zip/")[-1]: (entry.label, entry.split) for entry in entries}

    def read_groups(self):
        groups = {}
        for entry in self.ingest_entries():
            if entry.group:
                groups.setdefault(entry.group, set()).add(entry.path)
        return sorted(map(sorted, groups.values()))

    def pack_archive(self):
        """Replace the files with a zip of them."""
        archive = shutil.make_archive(self.root.with_name("images"), "zip", self.root)
        shutil.rmtree(self.root)
        self.root.mkdir()
        shutil.move(archive, self.root)

    def list_remedies(self, message):
        """Return each source.yaml that the refusal prints. It must match `message`."""
        with pytest.raises(UserError, match=message) as error:
            self.ingest_entries()
        return str(error.value).split("\n\n")[1:]

    def apply_remedy(self, message, description):
        """Write the printed source.yaml whose comment contains `description`."""
        remedies = self.list_remedies(message)
        self.write_text("source.yaml", next(r for r in remedies if description in r.split("\n")[0]))
