"""Edited copies of an image, and distinct images that resemble each other."""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from support.photos import encode_image


def create_scene(seed, size=(200, 150)):
    """Return overlapping discs. Radii that follow a power law give a photo's statistics."""
    rng = np.random.default_rng(seed)
    pixels = np.full((size[1], size[0], 3), 128, np.uint8)
    for rank in range(1, 300):
        center, radius = rng.integers(size).tolist(), round(max(size) / 2 / rank**0.6)
        cv2.circle(pixels, center, radius, (rng.uniform(30, 200) + rng.normal(0, 15, 3)), -1)
    return Image.fromarray(cv2.GaussianBlur(pixels, (0, 0), 0.7))


def crop_sides(image, *fractions):
    left, top, right, bottom = np.multiply(fractions, image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def scale_image(image, factor):
    return image.resize([round(length * factor) for length in image.size])


def change_brightness(image, factor):
    return ImageEnhance.Brightness(image).enhance(factor)


def compress_image(image, quality):
    return Image.open(io.BytesIO(encode_image(image, "JPEG", quality=quality)))


def apply_random_edits(image, rng):
    edits = [
        lambda image: crop_sides(image, *rng.uniform(0, 0.1, 4)),
        lambda image: change_brightness(image, rng.uniform(0.7, 1.3)),
        lambda image: image.convert("L"),
        lambda image: image.transpose(rng.integers(7)),
        lambda image: scale_image(image, rng.uniform(0.4, 1.5)),
        lambda image: compress_image(image, int(rng.integers(20, 90))),
    ]
    for index in np.sort(rng.choice(len(edits), rng.integers(1, len(edits) + 1), replace=False)):
        image = edits[index](image)
    return image


def create_part(seed, max_shift=2):
    """Return a plate with a hole, under a fixed camera with sensor noise."""
    rng, pixels = np.random.default_rng(seed), np.full((120, 160), 200, np.uint8)
    x, y = (rng.integers(-max_shift, max_shift + 1, 2) + np.array([80, 60])).tolist()
    cv2.rectangle(pixels, (x - 50, y - 30), (x + 50, y + 30), 80, -1)
    cv2.circle(pixels, (x - 20, y - 5), 12, 200, -1)
    return Image.fromarray(np.uint8(pixels + rng.normal(0, 3, pixels.shape)))


def create_ticket(serial_number):
    """Return a document that differs from the others only in its serial number."""
    lines = ["Admit one adult", "Valid on the day of issue only", "No refund or exchange"] * 3
    text = "\n".join([*lines, f"Serial {serial_number:05}"])
    ImageDraw.Draw(image := Image.new("L", (260, 220), 255)).text(
        (20, 20), text, 0, ImageFont.load_default(14)
    )
    return image
