"""Omniglot, with MNIST digits as its transfer split.

The background alphabets are the training split. Of the evaluation alphabets, those in the official
episodes are the test split, and the others are the validation split.
"""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

from cnnlab.download.content_store import ContentStore
from cnnlab.download.file_listing import Member, list_archive_members, list_matching_members
from cnnlab.download.ingest import ingest_member
from cnnlab.download.manifest import UNPACKED_FILE, Download, ManifestEntry
from cnnlab.download.readers.base import SourceFiles
from cnnlab.download.readers.mnist import read_idx

MNIST_TEST_FILES = ["t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"]
MNIST_STRIDE = 5


def read_omniglot(files: SourceFiles, output_directory: Path) -> list[ManifestEntry]:
    """Entries are in path order, so that the nth image of every character is by the nth drawer."""
    mnist_paths = [files.fetch_file("mnist", file_name) for file_name in MNIST_TEST_FILES]
    background_archive, evaluation_archive, episode_archive = files.paths
    background = read_members(list_matching_members(background_archive, files.member_pattern))
    evaluation = read_members(list_matching_members(evaluation_archive, files.member_pattern))
    episode_files = read_members(list_archive_members(episode_archive))
    trials = list(iterate_official_trials(episode_files, evaluation))
    test_alphabets = {get_alphabet(query) for *_, query in trials}

    samples = [(path, get_character(path), "train", png) for path, png in background.items()]
    for path, png in evaluation.items():
        split = "test" if get_alphabet(path) in test_alphabets else "validation"
        samples.append((path, get_character(path), split, png))
    samples += iterate_transfer_samples(*mnist_paths)

    Download(output_directory).write_official_trials(trials)
    entries = []
    with (output_directory / UNPACKED_FILE).open("wb") as unpacked_file:
        for path, label, split, png in samples:
            entries.append(entry := ManifestEntry(path, label, split))
            ingest_member(
                entry, Member(path, len(png), io.BytesIO(png).read), ContentStore(unpacked_file)
            )
    return entries


def read_members(members: Iterable[Member]) -> dict[str, bytes]:
    return {member.path: member.read() for member in members if member.read}


def get_alphabet(path: str) -> str:
    return path.split("/")[1]


def get_character(path: str) -> str:
    return "/".join(path.split("/")[1:3])


def iterate_official_trials(
    episode_files: dict[str, bytes], images: dict[str, bytes]
) -> Iterator[tuple[str, str, str]]:
    """Yield (episode, support path, query path).

    The episodes contain renamed duplicates of `images`, so they are matched by their pixels.
    """

    def decode_pixels(png: bytes) -> bytes:
        return Image.open(io.BytesIO(png)).convert("1").tobytes()

    paths_by_pixels = {decode_pixels(png): path for path, png in images.items()}
    for name, content in episode_files.items():
        if name.endswith("class_labels.txt"):
            for line in content.decode().splitlines():
                query, support = (
                    paths_by_pixels[decode_pixels(episode_files[path])] for path in line.split()
                )
                yield name.partition("/")[0], support, query


def iterate_transfer_samples(
    images_path: Path, labels_path: Path
) -> Iterator[tuple[str, str, str, bytes]]:
    """Yield (path, label, split, PNG). The digits are inverted to match Omniglot's polarity."""
    images, labels = read_idx(images_path), read_idx(labels_path)
    for index in range(0, len(labels), MNIST_STRIDE):
        Image.fromarray(255 - images[index]).save(png := io.BytesIO(), "PNG")
        yield f"mnist/{index}.png", f"MNIST/{labels[index]}", "transfer", png.getvalue()
