"""Valid pixels under unusual or damaged metadata."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from cnnlab.preprocess.decode import decode_image
from support.photos import create_photo, encode_image

PHOTO = create_photo(0)


def decode_pixels(image, format, **options):
    return decode_image(encode_image(image, format, **options), 32).pixels


def test_fourth_tiff_band_is_dropped_unless_it_is_transparency():
    image = PHOTO.convert("RGBA")
    image.putalpha(create_photo(1).convert("L"))
    assert np.array_equal(decode_pixels(image, "TIFF"), PHOTO)
    image.putalpha(0)
    assert (decode_pixels(image, "TIFF") == 255).all()


def test_16_bit_white_is_zero_tiff_is_inverted():
    levels = np.asarray(PHOTO.convert("L"))
    image = Image.fromarray((255 - levels).astype(np.uint16) * 257)
    pixels = decode_pixels(image, "TIFF", tiffinfo={ExifTags.Base.PhotometricInterpretation: 0})
    assert np.array_equal(pixels[..., 0], levels)


@pytest.mark.parametrize(
    ("original", "damaged", "turns"),
    [(b"MM\0*", b"????", 0), (b"\x01\x0f\0\x02", b"\x01\x1a\0\x02", -1)],  # Make as XResolution
)
def test_damaged_exif_keeps_the_pixels_and_a_readable_orientation(original, damaged, turns):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "ab"})
    pixels = decode_pixels(
        PHOTO, "JPEG", exif=exif.tobytes().replace(original, damaged), dpi=(1, 1)
    )
    assert np.array_equal(pixels, np.rot90(decode_pixels(PHOTO, "JPEG"), turns))


def test_png_with_a_large_color_profile_is_decoded():
    assert np.array_equal(decode_pixels(PHOTO, "PNG", icc_profile=bytes(3 * 10**6)), PHOTO)
