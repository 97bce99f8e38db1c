"""The images of `benchmarks.duplicates`. The detector's thresholds were chosen on other images.

A case yields (identity, variant, image). Images are duplicates if their identities are equal.
"""

import io
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from benchmarks.work import WORK_DIRECTORY, fetch_dataset
from cnnlab.download.manifest import Download
from cnnlab.download.readers.mnist import read_packed_images

# It duplicates cat.4126.jpg.
EXCLUDED_PHOTO = "cat.4575.jpg"


def compress_image(image, quality):
    image.save(content := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(content)


def crop_image(image, rng):
    """Remove 0%, 10% or a random fraction between them from each side."""
    left, top, right, bottom = rng.uniform(-0.03, 0.13, 4).clip(0, 0.1) * (image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def resize_image(image, rng):
    scale = 2 ** rng.uniform(-2, 1)
    size = [max(32, round(length * scale)) for length in image.size]
    return image.resize(size, Image.Resampling(rng.integers(6)))


# In the order in which they are combined.
EDITS = {
    "cropped": crop_image,
    "brightness": lambda image, rng: ImageEnhance.Brightness(image).enhance(rng.uniform(0.7, 1.4)),
    "grayscale": lambda image, rng: image.convert("L"),
    "mirrored": lambda image, rng: image.transpose(Image.Transpose(rng.integers(2))),
    "rotated": lambda image, rng: image.rotate(90 * rng.integers(1, 4), expand=True),
    "resized": resize_image,
    "recompressed": lambda image, rng: compress_image(image, int(rng.integers(10, 76))),
}


def edit_image(image, variant, rng):
    """The variant `combined` applies each edit with probability 1/2."""
    for name, edit in EDITS.items():
        if name == variant or (variant == "combined" and rng.random() < 0.5):
            image = edit(image, rng)
    return image


def read_test_images(dataset_name):
    entries, download = fetch_dataset(dataset_name), Download(WORK_DIRECTORY / dataset_name)
    for entry in entries:
        if entry.split == "test" and not entry.path.endswith(EXCLUDED_PHOTO):
            yield Image.open(io.BytesIO(download.read_unpacked(entry.offset, entry.size)))


def generate_photos():
    rng, variants = np.random.default_rng(1), cycle([*EDITS, *["combined"] * 3])
    for identity, image in enumerate(read_test_images("cats-dogs")):
        variant = next(variants)
        yield identity, "original", image
        yield identity, variant, edit_image(image.convert("RGB"), variant, rng)


def generate_gears(count=500):
    """Gears on a textured belt. They differ by position, angle, exposure and sensor noise."""
    rng = np.random.default_rng(2)
    belt = Image.fromarray(rng.integers(50, 80, (24, 32, 3), np.uint8)).resize((320, 240))
    for identity in range(count):
        image, center = belt.copy(), rng.normal((160, 120), 1.5)
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False) + rng.normal(0, 0.01)
        outline = center + (np.tile([90, 90, 75, 75], 12) * [np.cos(angles), np.sin(angles)]).T
        draw = ImageDraw.Draw(image)
        draw.polygon(outline.ravel().tolist(), (190, 170, 110))
        draw.circle(tuple(center), 18, (30, 30, 30))
        pixels = np.asarray(image) * rng.normal(1, 0.02) + rng.normal(0, 4, (240, 320, 3))
        yield identity, "original", Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def generate_forms(count=500):
    """Copies of one printed form, with other numbers in three of its twelve fields."""
    rng, font = np.random.default_rng(3), ImageFont.load_default(13)
    draw = ImageDraw.Draw(template := Image.new("L", (500, 700), 250))
    draw.text((40, 30), "Customs declaration", 0, ImageFont.load_default(28))
    for row in range(12):
        draw.rectangle((40, 100 + 45 * row, 460, 145 + 45 * row), outline=90)
        draw.text((50, 115 + 45 * row), f"Field {row + 1}: quantity and declared value", 20, font)
    for identity in range(count):
        draw = ImageDraw.Draw(image := template.copy())
        for row in 1, 5, 11:
            draw.text((380, 115 + 45 * row), str(rng.integers(1000)), 0, font)
        yield identity, "original", image


def generate_digits(count=3000):
    paths = [entry.path for entry in fetch_dataset("mnist") if entry.split == "test"][:count]
    for identity, pixels in enumerate(read_packed_images(WORK_DIRECTORY / "mnist", paths)):
        yield identity, "original", Image.fromarray(pixels[..., 0])


def generate_characters(count=3000):
    for identity, image in zip(range(count), read_test_images("omniglot"), strict=False):
        yield identity, "original", image.convert("L")


# Each case's generator and file suffix.
CASES = {
    "photos": (generate_photos, "jpg"),
    "gears": (generate_gears, "jpg"),
    "forms": (generate_forms, "png"),
    "mnist": (generate_digits, "png"),
    "omniglot": (generate_characters, "png"),
}
