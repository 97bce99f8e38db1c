"""A dataset of class directories, and the edits that users make to one."""

import io
from itertools import count
from random import Random

from PIL import Image, PngImagePlugin

from support.photos import create_photo, encode_image, write_file

CLASSES = ["a", "b", "c"]


class EditedDataset:
    """`paths` maps each image's number to its current file, however it was edited."""

    def __init__(self, root, image_count, seed=0):
        self.root, self.rng, self.paths = root, Random(seed), {}
        self.numbers, self.names = count(), count()
        for index in range(image_count):
            self.add_image(CLASSES[index % len(CLASSES)])

    def create_path(self, label, suffix):
        return self.root / label / f"{next(self.names)}{suffix}"

    def replace_file(self, number, path, content=None):
        content = content or self.paths[number].read_bytes()
        self.paths[number].unlink()
        self.paths[number] = write_file(path, content)

    def open_image(self, number):
        return Image.open(io.BytesIO(self.paths[number].read_bytes()))

    def add_image(self, label=None):
        number, path = (
            next(self.numbers),
            self.create_path(label or self.rng.choice(CLASSES), ".png"),
        )
        self.paths[number] = write_file(path, create_photo(number))

    def delete_image(self, number):
        self.paths.pop(number).unlink()

    def rename_image(self, number):
        path = self.paths[number]
        self.replace_file(number, self.create_path(path.parent.name, path.suffix))

    def relabel_image(self, number):
        path = self.paths[number]
        label = self.rng.choice([label for label in CLASSES if label != path.parent.name])
        self.replace_file(number, self.root / label / path.name)

    def tag_image(self, number):
        (info := PngImagePlugin.PngInfo()).add_text("Copyright", str(self.rng.random()))
        content = encode_image(self.open_image(number), pnginfo=info)
        self.replace_file(number, self.paths[number].with_suffix(".png"), content)

    def resave_image(self, number):
        content = encode_image(self.open_image(number), "JPEG", quality=self.rng.randint(50, 95))
        self.replace_file(number, self.paths[number].with_suffix(".jpg"), content)

    def apply_random_edits(self, edit_count):
        edits = [
            *(self.delete_image, self.rename_image, self.relabel_image),
            *(self.tag_image, self.resave_image, lambda _: self.add_image()),
        ]
        for _ in range(edit_count):
            self.rng.choice(edits)(self.rng.choice(list(self.paths)))

    def get_splits(self, files):
        """By image number, from an audit's file table that is indexed by path."""
        return {
            number: files.split[path.relative_to(self.root).as_posix()]
            for number, path in self.paths.items()
        }
