"""What produced a set of weights, apart from the settings. This module imports no PyTorch."""

from collections.abc import Iterable
from pathlib import Path

from cnnlab import PACKAGE
from cnnlab.core.code_digest import compute_code_digest
from cnnlab.core.config import Train
from cnnlab.core.files import compute_file_digest
from cnnlab.core.registry import CUSTOM_MODEL
from cnnlab.core.schema import Schema
from cnnlab.core.versions import get_library_version, get_library_versions

CAUSES_FILE = "causes.json"
TRAINING_PACKAGES = ("core", "preprocess", "models", "augment", "train")
DIGEST_LENGTH = 16


class Causes(Schema):
    dataset: str  # the digest of the preprocessed images, labels and splits
    model_files: dict[str, str]  # the path and digest of a custom model
    code: dict[str, str]  # a digest per package of cnnlab
    versions: dict[str, str]


def collect_causes(train_config: Train, dataset_digest: str) -> Causes:
    is_custom = train_config.model_spec is CUSTOM_MODEL
    return Causes(
        dataset=dataset_digest,
        model_files=compute_model_digests([train_config.model] * is_custom, Path()),
        code=compute_package_digests(TRAINING_PACKAGES),
        versions={"cnnlab": get_library_version("cnnlab")} | get_library_versions(),
    )


def compute_model_digests(names: Iterable[str], project_root: Path) -> dict[str, str]:
    """A missing file is left out."""
    paths = {name: project_root / name for name in names if (project_root / name).is_file()}
    return {name: compute_file_digest(path)[:DIGEST_LENGTH] for name, path in paths.items()}


def compute_package_digests(names: Iterable[str], package: Path = PACKAGE) -> dict[str, str]:
    return {name: compute_code_digest([package / name])[:DIGEST_LENGTH] for name in names}
