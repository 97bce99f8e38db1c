"""The image decoder that training and prediction share."""

import io
import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError, WebPImagePlugin
from pillow_heif import register_heif_opener

from cnnlab.core.config import Resize
from cnnlab.core.errors import UserError

FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "HEIF", "PPM"]
MAX_PIXELS = 250_000_000  # phone cameras reach 200 megapixels
MAX_WHITE_LEVEL = 65_535
# A large JPEG is decoded at 1/2, 1/4 or 1/8 scale, but not below this size, so that the audit sees
# the same pixels at every common preprocess.size.
MIN_DRAFT_SIZE = 352
MAX_CODEC_BYTES_PER_PIXEL = 12
OPENCV_MEMORY_ERROR = re.compile("Insufficient memory|bad.alloc")

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# A printer's ICC profile exceeds the default of 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
warnings.filterwarnings("ignore", module=r"PIL\.")  # its metadata warnings do not name the file


class UnreadableImageError(Exception):
    """The message is the value for the `reason` column."""


class DecodedImage(NamedTuple):
    pixels: np.ndarray  # uint8, with shape (height, width, 1 or 3)
    peak: int = 0  # for 16-bit grayscale, the maximum value before scaling


@contextmanager
def raise_on_memory_error(file_name: str) -> Iterator[None]:
    """Raise a UserError: if the file were skipped, the splits would depend on free memory."""
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and not OPENCV_MEMORY_ERROR.search(str(error)):
            raise
        raise UserError(
            f"Not enough memory to process {file_name}. Free some memory, raise the memory limit, "
            "or downscale the image. CNNLAB_CORES=1 decodes one image at a time."
        ) from None


def decode_image(
    content: bytes, size: int, method: Resize = "smooth", white_level: int = MAX_WHITE_LEVEL
) -> DecodedImage:
    """Decode the first frame, apply the EXIF orientation, and composite transparency on white.

    `size` and `method` describe the resize that follows. `white_level` is the 16-bit value that is
    mapped to 255. A lack of memory raises MemoryError, never UnreadableImageError.
    """
    # WebP's codec allocates its buffers in `open`.
    dimensions = WebPImagePlugin._get_size(content[:30]) or (0, 0)
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
        dimensions = image.size
        if math.prod(dimensions) > MAX_PIXELS:
            raise Image.DecompressionBombError
        if method != "nearest":  # nearest must sample the full-resolution pixels
            image.draft(None, (max(size, MIN_DRAFT_SIZE),) * 2)
        image.load()
        # Damaged EXIF data fails to parse, or fails to serialize after the pixels are transposed.
        with suppress(SyntaxError, TypeError, ValueError, AttributeError, struct.error):
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return convert_16_bit_grayscale(image, white_level)
        return DecodedImage(np.atleast_3d(np.asarray(remove_transparency(image))))
    except UnidentifiedImageError:
        reason = "not an image in a known format" if content else "empty"
        raise UnreadableImageError(reason) from None
    except Image.DecompressionBombError:
        raise UnreadableImageError(f"over {MAX_PIXELS // 10**6} megapixels, the limit") from None
    except MemoryError:
        raise
    except Exception as error:  # each codec raises different exception types
        # Most codecs report a failed allocation as corrupt data, so test that allocation here.
        np.empty(min(math.prod(dimensions), MAX_PIXELS) * MAX_CODEC_BYTES_PER_PIXEL, np.uint8)
        raise UnreadableImageError(f"cannot be decoded: {str(error).strip():.80}") from None


def remove_transparency(image: Image.Image) -> Image.Image:
    """Return an image in mode L or RGB."""
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data and not has_extra_band(image):
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def has_extra_band(image: Image.Image) -> bool:
    """Whether a TIFF's alpha is data, such as near infrared: mostly neither opaque nor clear."""
    if image.format != "TIFF" or image.mode not in ("RGBA", "LA"):
        return False
    counts = image.getchannel("A").histogram()
    return 2 * (counts[0] + counts[255]) < sum(counts)


def convert_16_bit_grayscale(image: Image.Image, white_level: int) -> DecodedImage:
    """Rescale to 8 bits. Pillow's conversion would clip every value above 255."""
    values = np.atleast_3d(np.asarray(image))
    if image.mode == "F" or values.min() < 0 or values.max() > MAX_WHITE_LEVEL:
        raise ValueError("its values have no known scale; save it as unsigned 8 or 16 bits")
    scaled = np.rint(np.arange(MAX_WHITE_LEVEL + 1) * 255 / white_level)
    lookup_table = np.minimum(scaled, 255).astype(np.uint8)
    # Pillow inverts a WhiteIsZero TIFF only up to 8 bits.
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
        lookup_table = 255 - lookup_table
    if "transparency" in image.info:
        lookup_table[image.info["transparency"]] = 255
    return DecodedImage(lookup_table[values], int(values.max()))


def infer_white_level(peak: int) -> int:
    """Infer the bit depth from a dataset's maximum: cameras store 10 to 14 bits in 16-bit files."""
    return next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
