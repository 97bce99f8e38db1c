"""Versions of the installed libraries that affect numerical results."""

from importlib.metadata import version

# pyproject.toml pins them in the dependency group `numerics`.
NUMERICS_LIBRARIES = [
    *("albumentations", "numba", "numpy", "opencv-python-headless", "pillow", "pillow-heif"),
    *("pytorch-metric-learning", "timm", "torch", "torchvision"),
]


def get_library_version(library: str) -> str:
    """Without the local version label, such as +cpu."""
    return version(library).partition("+")[0]


def get_library_versions() -> dict[str, str]:
    return {library: get_library_version(library) for library in NUMERICS_LIBRARIES}
