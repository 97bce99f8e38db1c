import shutil

import pytest

from cnnlab.gallery.gallery import Gallery
from support.inference import IDENTITY_NAMES, encode_photo, save_untrained_model
from support.photos import write_file


@pytest.fixture(scope="session")
def staff_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("staff")
    for seed, name in enumerate(IDENTITY_NAMES):
        write_file(directory / "staff" / f"{name}.png", encode_photo(seed))
    model_file = save_untrained_model(directory / "model.safetensors")
    Gallery(directory / "gallery", model_file).add_folder(directory / "staff")
    return directory


@pytest.fixture
def staff_gallery(staff_template, working_directory):
    """The working directory has `model.safetensors`, and `gallery` with all of `staff` enrolled."""
    shutil.copytree(staff_template, working_directory, dirs_exist_ok=True)
    return Gallery()
