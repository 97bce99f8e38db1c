"""Recognize the images of the split history after they were renamed, tagged or saved again."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import count

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cnnlab.core.files import compute_digest
from cnnlab.preprocess.dataset import ArrayView
from cnnlab.preprocess.splits.history import ImageRecord
from cnnlab.preprocess.thumbnails import THUMBNAIL_SIZE

ID_LENGTH, KEY_LENGTH = 10, 12  # hexadecimal digits
FINGERPRINT_LENGTH = 16
FINGERPRINT_SCALE = 32  # units of fingerprint distance per level of RMS difference
MAX_FINGERPRINT_DISTANCE = 12 * FINGERPRINT_SCALE
SAME_PATH_DISCOUNT = 0.5
LUMA_WEIGHTS = np.array([299, 587, 114]) / 1000
CHUNK_SIZE = 4096

type Matches = Iterator[tuple[int, ImageRecord]]  # (index of a current image, record), best first


def track_images(
    images: pd.DataFrame, thumbnails: ArrayView, records: list[ImageRecord]
) -> pd.DataFrame:
    """Return each image's `id`, `arrival` and `hash`, and append its record if that is new.

    Images and ids are matched one to one, by the strongest evidence first. A false match is
    harmless: a new image then takes the split of a deleted one.
    """
    next_arrival = max([-1, *images["arrival"], *(record.arrival for record in records)]) + 1
    current = [
        ImageRecord(
            id="",
            arrival=int(row.arrival) if row.arrival >= 0 else next_arrival,
            hash=row.hash,
            pixel_key=compute_digest(row.pixel_hash)[:KEY_LENGTH],
            path_key=compute_digest(row.path.rpartition(".")[0])[:KEY_LENGTH],
            fingerprint=fingerprint,
        )
        for row, fingerprint in zip(
            images.itertuples(), compute_fingerprints(thumbnails), strict=True
        )
    ]
    claimed_ids: set[str] = set()
    for find_matches in MATCHERS:
        pending = {index: image for index, image in enumerate(current) if not image.id}
        absent = [record for record in reversed(records) if record.id not in claimed_ids]
        for index, record in find_matches(pending, absent) if pending and absent else []:
            if not (image := current[index]).id and record.id not in claimed_ids:
                claimed_ids.add(record.id)
                file_hash = record.hash if record.pixel_key == image.pixel_key else image.hash
                current[index] = image._replace(
                    id=record.id, arrival=record.arrival, hash=file_hash
                )

    known_ids, known_records = {record.id for record in records}, set(records)
    for index, image in enumerate(current):
        if not image.id:
            current[index] = image._replace(id=create_id(image.hash, known_ids))
    records += [image for image in current if image not in known_records]
    return pd.DataFrame(current, images.index, ImageRecord._fields)[["id", "arrival", "hash"]]


def create_id(file_hash: str, known_ids: set[str]) -> str:
    """A prefix of the hash, so that separate projects agree, unless a duplicate has taken it."""
    image_id, attempts = file_hash[:ID_LENGTH], count(len(known_ids))
    while image_id in known_ids:
        image_id = compute_digest(file_hash, next(attempts))[:ID_LENGTH]
    known_ids.add(image_id)
    return image_id


def compute_fingerprints(thumbnails: ArrayView) -> Iterator[str]:
    """A random projection of the luma, which preserves distances but does not show the image."""
    pixel_count = THUMBNAIL_SIZE**2
    random_bytes = hashlib.shake_128(b"cnnlab").digest(pixel_count * FINGERPRINT_LENGTH // 8)
    signs = 2.0 * np.unpackbits(np.frombuffer(random_bytes, np.uint8)).reshape(pixel_count, -1) - 1
    projection = signs * FINGERPRINT_SCALE / np.sqrt(signs.size)
    for start in range(0, len(thumbnails), CHUNK_SIZE):
        luma = (thumbnails[start : start + CHUNK_SIZE] @ LUMA_WEIGHTS).reshape(-1, pixel_count)
        for values in np.rint(luma @ projection).astype("<i2"):
            yield base64.b64encode(values.tobytes()).decode()


def decode_fingerprints(records: list[ImageRecord]) -> np.ndarray:
    content = b"".join(base64.b64decode(record.fingerprint) for record in records)
    return np.frombuffer(content, "<i2").reshape(-1, FINGERPRINT_LENGTH).astype(float)


def match_by_key(
    get_key: Callable[[ImageRecord], Hashable],
) -> Callable[[dict[int, ImageRecord], list[ImageRecord]], Matches]:
    def find_matches(pending: dict[int, ImageRecord], absent: list[ImageRecord]) -> Matches:
        candidates: dict[Hashable, dict[str, ImageRecord]] = defaultdict(dict)
        for record in reversed(absent):  # so that popitem returns the newest
            candidates[get_key(record)][record.id] = record
        for index, image in pending.items():
            if records_by_id := candidates.get(get_key(image)):
                yield index, records_by_id.popitem()[1]

    return find_matches


def match_by_fingerprint(pending: dict[int, ImageRecord], absent: list[ImageRecord]) -> Matches:
    """The closest pairs first. Among similar images, an unchanged path decides."""
    indices, images = list(pending), list(pending.values())
    queries, fingerprints = decode_fingerprints(images), decode_fingerprints(absent)
    _, neighbors = KDTree(fingerprints).query(
        queries, 3, eps=0.2, distance_upper_bound=MAX_FINGERPRINT_DISTANCE
    )
    by_path = {record.path_key: index for index, record in reversed(list(enumerate(absent)))}
    same_path = np.array([by_path.get(image.path_key, len(absent)) for image in images])
    candidates = np.column_stack([neighbors, same_path])
    rows, columns = np.nonzero(candidates < len(absent))
    targets = candidates[rows, columns]
    distances = np.linalg.norm(queries[rows] - fingerprints[targets], axis=1)
    distances[targets == same_path[rows]] *= SAME_PATH_DISCOUNT
    for pair in np.argsort(distances, kind="stable"):
        if distances[pair] < MAX_FINGERPRINT_DISTANCE:
            yield indices[rows[pair]], absent[targets[pair]]


MATCHERS = [
    match_by_key(lambda image: (image.pixel_key, image.path_key)),  # unchanged, or tagged
    match_by_key(lambda image: (image.pixel_key, image.hash)),  # renamed, or relabeled
    match_by_key(lambda image: image.pixel_key),  # both
    match_by_fingerprint,  # saved again
    match_by_key(lambda image: image.path_key),  # edited in place
]
