"""Build the records that the store keeps for each image."""

import hashlib
import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from cnnlab.gallery.store import Photo
from cnnlab.preprocess.resize import convert_channels, resize_image

if TYPE_CHECKING:
    from cnnlab.gallery.embedder import Embedder

MAX_THUMBNAIL_SIZE = 96


def build_photo_records(
    embedder: Embedder, names: list[str], images: np.ndarray, is_enrolled: bool
) -> list[Photo]:
    return [
        Photo(
            name=name,
            is_enrolled=is_enrolled,
            is_unseen=name not in embedder.training_identities,
            digest=hashlib.sha256(image.data).hexdigest(),
            embedding=embedding,
            thumbnail=encode_thumbnail(image),
        )
        for name, image, embedding in zip(names, images, embedder(images), strict=True)
    ]


def encode_thumbnail(image: np.ndarray) -> bytes:
    size, buffer = min(len(image), MAX_THUMBNAIL_SIZE), io.BytesIO()
    thumbnail = convert_channels(resize_image(image, size, size, "smooth"), 3)
    Image.fromarray(thumbnail).save(buffer, "JPEG")
    return buffer.getvalue()
