"""Synthetic handwritten characters: a random polyline per character, with jitter per sample."""

import cv2
import numpy as np
from PIL import Image

from support.photos import write_file


def create_drawing(character_id, sample_index):
    vertices = np.random.default_rng(character_id).uniform(8, 40, (6, 2))
    rng = np.random.default_rng([character_id, sample_index])
    vertices += rng.normal(0, 1.5, vertices.shape) + rng.uniform(-3, 3, 2)
    canvas = np.full((48, 48), 255, np.uint8)
    return Image.fromarray(cv2.polylines(canvas, [vertices.astype(np.int32)], False, 0, 2))


def write_characters(root, character_ids, sample_count=6):
    for character_id in character_ids:
        for index in range(sample_count):
            path = root / f"c{character_id}" / f"{index}.png"
            write_file(path, create_drawing(character_id, index))
    return root
