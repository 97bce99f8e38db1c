import pytest

from support.layouts import LayoutBuilder


@pytest.fixture
def layout(working_directory):
    return LayoutBuilder("photos")
