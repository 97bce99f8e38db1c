"""A digest of each stage's code and libraries, for pipelines that do not list the packages.

The studies would repeat the lists for every experiment, which slows every DVC command. A project
from `cnnlab init` does not contain the code.
"""

from pathlib import Path

from cnnlab import INSTALLED, PACKAGE, TEMPLATE
from cnnlab.core.code_digest import compute_code_digest
from cnnlab.core.files import compute_digest, write_text
from cnnlab.core.paths import ARTIFACTS_DIRECTORY
from cnnlab.core.schema import read_yaml
from cnnlab.core.versions import get_library_version, get_library_versions
from cnnlab.download.signatures import describe_all_linked_directories

STAGE_DIGESTS_DIRECTORY = ARTIFACTS_DIRECTORY / "code"
PACKAGE_DEPENDENCY = "src/cnnlab"


def is_code_dependency(dependency: str) -> bool:
    return dependency.startswith(("src/", "stages/"))


def locate_dependency(dependency: str) -> Path:
    if (path := Path(dependency)).is_relative_to(PACKAGE_DEPENDENCY):
        return PACKAGE / path.relative_to(PACKAGE_DEPENDENCY)
    return TEMPLATE / path


def compute_stage_digests() -> dict[str, str]:
    """The dvc.yaml that cnnlab ships defines the code of each stage."""
    versions = get_library_versions()
    if INSTALLED:
        versions["cnnlab"] = get_library_version("cnnlab")
    digests = {}
    for name, stage in read_yaml(TEMPLATE / "dvc.yaml")["stages"].items():
        paths = map(locate_dependency, filter(is_code_dependency, stage.get("deps", [])))
        digests[name] = compute_digest(versions, compute_code_digest(paths))
    return digests


def write_stage_digests() -> None:
    """The download stage also reruns when a linked directory changes."""
    for name, digest in compute_stage_digests().items():
        links = describe_all_linked_directories() if name == "download" else ""
        write_text(STAGE_DIGESTS_DIRECTORY / name, f"{digest}\n{links}")


def has_current_stage_digests() -> bool:
    """Whether the code and libraries are still those that the `code` stage digested."""
    return all(
        (path := STAGE_DIGESTS_DIRECTORY / name).is_file() and path.read_text().startswith(digest)
        for name, digest in compute_stage_digests().items()
    )
