"""The gallery's public API: enroll, remove, list and identify."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from tqdm import tqdm

from cnnlab.core.errors import UserError
from cnnlab.core.files import write_text
from cnnlab.core.schema import format_suggestion
from cnnlab.gallery.enrollment import build_photo_records
from cnnlab.gallery.identification import Identification, build_identification_table
from cnnlab.gallery.names import map_photos_to_names, normalize_name
from cnnlab.gallery.probes import MAX_PROBES
from cnnlab.gallery.store import INDEX_FILE, Photo, Store, create_store
from cnnlab.gallery.threshold import compute_threshold
from cnnlab.use.sources import UNKNOWN_LABEL, PathArgument, Sources, list_files, read_batches

if TYPE_CHECKING:
    from cnnlab.gallery.embedder import Embedder

MODEL_FILE = "model.safetensors"
DEFAULT_FALSE_ACCEPT_RATE = 0.01
MAX_FALSE_ACCEPT_RATE = 0.25
PHOTOS_PER_COMMIT = 1024


class Gallery:
    def __init__(
        self, directory: PathArgument = "gallery", model: PathArgument | None = None
    ) -> None:
        """Open a gallery, or create it with `model`. An existing gallery's model must match it."""
        self.directory = Path(directory)
        if model:
            self.embedder = load_embedder(model)
            if not (self.directory / INDEX_FILE).exists():
                create_gallery(self.directory, self.embedder, str(model))
        elif not (self.directory / INDEX_FILE).exists():
            raise UserError(
                f"There is no gallery in {directory}. To create one, add a photo with a model, "
                "such as --model timm/resnet18.a1_in1k."
            )
        self.store = Store(self.directory)
        if model and self.embedder.digest != self.store.model_digest:
            raise UserError(
                f"{directory} was created with another model ({self.store.model_name}), whose "
                f"embeddings are incompatible with those of {model}. Omit the model, or create "
                "a new gallery."
            )

    @cached_property
    def embedder(self) -> Embedder:
        """Loaded from the gallery's copy of the model, which retraining does not affect."""
        model_file = self.directory / MODEL_FILE
        embedder = load_embedder(model_file) if model_file.is_file() else None
        if embedder is None or embedder.digest != self.store.model_digest:
            raise UserError(
                f"{model_file} is missing or is not the gallery's model. Restore it, or create a "
                "new gallery."
            )
        return embedder

    def add(self, name: str, photos: Sources) -> pd.DataFrame:
        """Enroll photos of one identity. Return a row per photo, with a `problem` if skipped."""
        files = list_files(photos)
        return self._store_photos(files, [normalize_name(name)] * len(files), is_enrolled=True)

    def add_folder(self, directory: PathArgument) -> pd.DataFrame:
        """Enroll a subdirectory per identity, or photos that are named after their identity."""
        name_by_path = map_photos_to_names(directory)
        return self._store_photos([*name_by_path], [*name_by_path.values()], is_enrolled=True)

    def calibrate(self, directory: PathArgument) -> pd.DataFrame:
        """Store the first photo of each identity, to set the threshold. They never match."""
        name_by_path = map_photos_to_names(directory)
        path_by_name = {name: path for path, name in reversed(name_by_path.items())}
        if seen_names := self.embedder.training_identities & path_by_name.keys():
            raise UserError(
                f"{directory} contains {min(seen_names)}, which the model was trained on. "
                "Use identities that are not in its training split."
            )
        return self._store_photos([*path_by_name.values()], [*path_by_name], is_enrolled=False)

    def remove(self, *names: str) -> None:
        """Remove the identities atomically: if any name is unknown, none is removed."""
        try:
            self.store.remove([normalize_name(name) for name in names])
        except KeyError as error:
            [unknown_name] = error.args
            suggestion = format_suggestion(unknown_name, self.identities()["name"].tolist(), 5)
            raise UserError(
                f"{self.directory} has no identity {unknown_name!r}. {suggestion}"
            ) from None

    def identities(self) -> pd.DataFrame:
        """Return a row per identity, with its counts of enrolled and validation-only photos."""
        rows = self.store.list_identities()
        return pd.DataFrame(rows, columns=["name", "photos", "validation_only"])

    def threshold(self, false_accepts: float = DEFAULT_FALSE_ACCEPT_RATE) -> float:
        """Return the score threshold that gives this false accept rate in the current gallery."""
        if not 0 < false_accepts <= MAX_FALSE_ACCEPT_RATE:
            raise UserError(
                f"The false accept rate is {false_accepts}, but must be above 0 and at most "
                f"{MAX_FALSE_ACCEPT_RATE}."
            )
        return compute_threshold(self.store.get_impostor_scores(), false_accepts)

    def identify(
        self, photos: Sources, top: int = 3, threshold: float | None = None
    ) -> pd.DataFrame:
        """Return a row per photo, with its `label` and its `top` best matches.

        The label is the best match if its score exceeds `threshold`, and otherwise `unknown`.
        """
        identifications = list(self.iterate_identifications(photos, top, threshold))
        return build_identification_table(identifications, top)

    def iterate_identifications(
        self, photos: Sources, top: int, threshold: float | None
    ) -> Iterator[Identification]:
        if top < 1:
            raise UserError(f"top is {top}, but must be at least 1.")
        if threshold is None:
            threshold = self.threshold()
        elif not (-1 <= threshold <= 1 or threshold == math.inf):
            raise UserError(f"threshold is {threshold}, but must be between -1 and 1.")
        for batch in read_batches(list_files(photos), self.embedder.model.inputs):
            search_results = iter(self.store.search(self.embedder(batch.images), top))
            for path, problem in zip(batch.paths, batch.problems, strict=True):
                if problem:
                    yield Identification(path, problem=problem)
                    continue
                matches = next(search_results)
                is_accepted = matches and matches[0].score > threshold
                label = matches[0].name if is_accepted else UNKNOWN_LABEL
                yield Identification(path, label, matches)

    def _store_photos(
        self, files: list[Path | bytes], names: list[str], is_enrolled: bool
    ) -> pd.DataFrame:
        paths: list[str] = []
        problems: list[str] = []
        pending: dict[int, Photo] = {}  # by index in `files`
        with tqdm(total=len(files), unit="photo", disable=None, delay=1) as progress:
            for batch in read_batches(files, self.embedder.model.inputs):
                indices = [len(paths) + index for index in batch.readable_indices]
                paths += batch.paths
                problems += batch.problems
                batch_names = [names[index] for index in indices]
                records = build_photo_records(self.embedder, batch_names, batch.images, is_enrolled)
                pending.update(zip(indices, records, strict=True))
                if len(pending) >= PHOTOS_PER_COMMIT or len(paths) == len(files):
                    conflicts = self.store.add(list(pending.values()))
                    for index, conflict in zip(pending, conflicts, strict=True):
                        problems[index] = conflict
                    pending.clear()
                progress.update(len(batch.paths))
        return pd.DataFrame({"path": paths, "name": names, "problem": problems})


def load_embedder(name: PathArgument) -> Embedder:
    from cnnlab.gallery.embedder import Embedder  # `list` and `remove` do not import PyTorch

    return Embedder.load(name)


def create_gallery(directory: Path, embedder: Embedder, model_name: str) -> None:
    """Build it in a staging directory and rename that, so the first concurrent creator succeeds."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "gallery")
        staging_directory.mkdir(0o700)
        write_text(staging_directory / ".gitignore", "*\n")
        embedder.model.save(staging_directory / MODEL_FILE)
        create_store(staging_directory, model_name, embedder.digest, embedder.embedding_size)
        if image_by_name := embedder.load_validation_images(MAX_PROBES):
            names, images = list(image_by_name), np.array(list(image_by_name.values()))
            records = build_photo_records(embedder, names, images, is_enrolled=False)
            Store(staging_directory).add(records)
        try:
            staging_directory.rename(directory)
        except OSError:
            if not (directory / INDEX_FILE).exists():
                raise UserError(
                    f"{directory} already exists and is not an empty directory. Specify a new "
                    "directory for the gallery."
                ) from None
