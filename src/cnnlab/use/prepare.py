"""Decode and resize an image file for a model. This module does not import PyTorch."""

import numpy as np

from cnnlab.preprocess.dataset import Inputs
from cnnlab.preprocess.decode import decode_image
from cnnlab.preprocess.resize import convert_channels, resize_to_square


def prepare(content: bytes, inputs: Inputs) -> np.ndarray:
    """Return the uint8 image, shaped (size, size, channels), that preprocess would store."""
    image, _ = decode_image(content, inputs.size, inputs.resize, inputs.white)
    resized = resize_to_square(image, inputs.size, inputs.resize, inputs.fit)
    return convert_channels(resized, inputs.channels)
