import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from cnnlab.core.errors import UserError
from cnnlab.preprocess.decode import UnreadableImageError, decode_image, raise_on_memory_error
from cnnlab.preprocess.resize import convert_channels, resize_to_square
from cnnlab.use.prepare import prepare
from support.photos import PreparedDataset, create_photo, encode_image, write_file

PHOTO = create_photo(0)


def compute_mean_error(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second)).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "HEIF"])
def test_every_format_is_decoded(format):
    assert compute_mean_error(decode_image(encode_image(PHOTO, format), 32).pixels, PHOTO) < 6


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("L", "JPEG"), ("1", "PNG")],
)
def test_every_mode_is_decoded(mode, format):
    image = PHOTO.convert(mode)
    pixels = decode_image(encode_image(image, format), 32).pixels
    assert pixels.shape[2] == (1 if mode in "L1" else 3)
    assert compute_mean_error(convert_channels(pixels, 3), image.convert("RGB")) < 6


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_pixels_become_white(mode):
    image = Image.new("RGBA", (8, 8), (200, 0, 0, 0))
    image.putpixel((0, 0), (0, 0, 0, 255))
    pixels = decode_image(encode_image(image.convert(mode)), 8).pixels
    assert (pixels[0, 0] == 0).all() and (pixels[1:] == 255).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_exif_orientation_is_applied_once(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = encode_image(PHOTO.transpose(Image.Transpose.ROTATE_90), format, exif=exif.tobytes())
    assert compute_mean_error(decode_image(content, 32).pixels, PHOTO) < 6


def test_all_exif_orientations_give_the_same_image(shared_images):
    images = [
        resize_to_square(decode_image(path.read_bytes(), 64).pixels, 64, "smooth", "pad")
        for path in sorted(shared_images.glob("exif/*.jpg"))
    ]
    assert len(images) == 8 and max(compute_mean_error(image, images[0]) for image in images) < 2


def test_pngsuite_matches_opencv(shared_images):
    paths = sorted(shared_images.glob("pngsuite/*.png"))
    assert len(paths) > 150
    for path in paths:
        pixels = convert_channels(decode_image(path.read_bytes(), 32).pixels, 3)
        if path.name.startswith("t") and path.name[4] in "02":  # OpenCV ignores a grayscale tRNS
            assert (pixels[0, 0] == 255).all() or path.name.startswith("tp0"), path.name
            continue
        reference = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        reference = reference / np.iinfo(reference.dtype).max
        alpha = reference[..., 3:] if reference.shape[2] == 4 else 1
        expected = 255 * (reference[..., 2::-1] * alpha + 1 - alpha)
        assert np.abs(pixels - expected).max() <= 2, path.name


UNREADABLE_FILES = {
    "empty": (b"", "empty"),
    "html": (b"<html>", "not an image"),
    "postscript": (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    "truncated": (encode_image(PHOTO, "JPEG")[:900], "truncated"),
    "over_limit": (b"P5 20000 20000 255 ", "250 megapixels"),
    "over_pillow_limit": (b"P5 99999 99999 255 ", "250 megapixels"),
    "float": (encode_image(Image.new("F", (4, 4), 0.5), "TIFF"), "no known scale"),
}


@pytest.mark.parametrize("name", UNREADABLE_FILES)
def test_unreadable_file_raises_with_a_reason(name):
    content, reason = UNREADABLE_FILES[name]
    with pytest.raises(UnreadableImageError, match=reason):
        decode_image(content, 32)


@given(
    st.sampled_from(["JPEG", "PNG", "BMP", "GIF", "WEBP"]),
    st.integers(30, 600),
    st.binary(max_size=4),
)
def test_corrupt_file_gives_pixels_or_a_reason(format, offset, noise):
    content = bytearray(encode_image(PHOTO, format))
    content[offset : offset + len(noise)] = noise
    try:
        assert decode_image(bytes(content), 32).pixels.dtype == np.uint8
    except UnreadableImageError as error:
        assert str(error)


@pytest.mark.parametrize("bits", [12, 16])
def test_16_bit_grayscale_has_one_white_level_for_training_and_prediction(working_directory, bits):
    def create_pixels(seed):  # odd seeds are at half brightness, which must be preserved
        return np.asarray(create_photo(seed).convert("L")) / (1 + seed % 2)

    root, white_level = Path("scans"), 2**bits - 1
    for seed in range(12):
        values = (create_pixels(seed) / 255 * white_level).astype(np.uint16)
        write_file(root / f"{'ab'[seed % 2]}/{seed}.png", Image.fromarray(values))
    prepared = PreparedDataset(root)
    dataset = prepared.dataset
    assert (dataset.inputs.white, dataset.inputs.channels) == (white_level, 1)
    assert ("use 12 bits" in prepared.summary) == (bits == 12)
    for path, image in zip(dataset.get_paths("train"), dataset.get_images("train")[:], strict=True):
        assert image.mean() == pytest.approx(create_pixels(int(Path(path).stem)).mean(), abs=2)
        assert np.array_equal(prepare((root / path).read_bytes(), dataset.inputs), image)


def test_reduced_jpeg_decoding_matches_full_decoding():
    content = encode_image(create_photo(0, size=(3000, 2000)), "JPEG")
    reduced, full = decode_image(content, 64).pixels, np.asarray(Image.open(io.BytesIO(content)))
    assert reduced.shape[0] == 500
    assert decode_image(content, 64, "nearest").pixels.shape == full.shape
    resized = [resize_to_square(image, 64, "smooth", "crop") for image in (reduced, full)]
    assert compute_mean_error(*resized) < 1.5


def allocate_too_much_in_numpy(*_):
    np.empty(2**60, np.uint8)


def allocate_too_much_in_opencv(*_):
    cv2.resize(np.zeros((2, 2, 4)), (2**24, 2**24))


@pytest.mark.parametrize(
    ("target", "replacement"),
    [
        ("cnnlab.preprocess.decode.remove_transparency", allocate_too_much_in_numpy),
        ("cnnlab.preprocess.scan.resize_to_square", allocate_too_much_in_opencv),
        ("cnnlab.preprocess.duplicates.compare_images", allocate_too_much_in_opencv),
    ],
)
def test_failed_allocation_stops_preprocess(working_directory, monkeypatch, target, replacement):
    write_file(Path("photos/a/0.png"), PHOTO)
    write_file(Path("photos/b/0.jpg"), encode_image(PHOTO, "JPEG"))
    monkeypatch.setattr(target, replacement)
    with pytest.raises(UserError, match=r"Not enough memory to process [ab]/0\.\w+"):
        PreparedDataset("photos")


def test_other_opencv_errors_are_not_memory_errors():
    with pytest.raises(cv2.error), raise_on_memory_error("a.png"):
        cv2.resize(np.zeros((2, 2)), (0, 0))
