"""The 16 x 16 thumbnail of an image, which identifies it across re-encodings."""

import cv2
import numpy as np

from cnnlab.preprocess.resize import convert_channels, resize_image

THUMBNAIL_SIZE = 16
THUMBNAIL_SHAPE = (THUMBNAIL_SIZE, THUMBNAIL_SIZE, 3)


def create_thumbnail(image: np.ndarray) -> np.ndarray:
    intermediate = resize_image(image, 4 * THUMBNAIL_SIZE, 4 * THUMBNAIL_SIZE, "smooth")
    thumbnail = cv2.resize(intermediate, THUMBNAIL_SHAPE[:2], interpolation=cv2.INTER_AREA)
    return convert_channels(np.atleast_3d(thumbnail), 3)
