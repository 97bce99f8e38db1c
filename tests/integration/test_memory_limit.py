"""A valid image that does not fit in memory is never reported as corrupt."""

import subprocess
import sys

import pytest
from PIL import Image

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS"),
]

# The allocation that fails, in Pillow or in a codec, depends on the limit.
DECODE_WITH_INCREASING_LIMITS = """
import resource, sys, psutil
from pathlib import Path
from cnnlab.core.errors import UserError
from cnnlab.preprocess.decode import decode_image, raise_on_memory_error

_, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
for path in map(Path, sys.argv[1:]):
    content = path.read_bytes()
    decode_image(path.with_stem("small").read_bytes(), 1)  # loads the codec
    for free_megabytes in range(10, 1000, 20):
        limit = psutil.Process().memory_info().vms + free_megabytes * 10**6
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard_limit))
        try:
            with raise_on_memory_error(path.name):
                print(path.name, decode_image(content, 1, "nearest").pixels.shape)
            break
        except UserError as error:
            print(error)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (hard_limit, hard_limit))
"""


def test_every_limit_gives_the_pixels_or_a_memory_error(tmp_path):
    paths = [tmp_path / f"large.{suffix}" for suffix in ("png", "jpg", "webp")]
    for path in paths:
        for name, size in ("small", 8), ("large", 4000):
            image = Image.new("RGB", (size, size), "teal")
            image.save(path.with_stem(name), progressive=True, method=0, compress_level=1)
    command = [sys.executable, "-c", DECODE_WITH_INCREASING_LIMITS, *paths]
    output = subprocess.check_output(command, text=True)
    for path in paths:
        assert f"Not enough memory to process {path.name}." in output
        assert f"{path.name} (4000, 4000, 3)" in output
