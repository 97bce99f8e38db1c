"""Create a project from the template. The code stays in the installed package."""

import io
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cnnlab import TEMPLATE
from cnnlab.core.errors import UserError
from cnnlab.core.git import run_git
from cnnlab.pipeline.stage_digests import STAGE_DIGESTS_DIRECTORY, is_code_dependency


def init_project(directory: Path) -> None:
    files = build_project_files()
    if conflicts := [name for name in files if has_path_conflict(directory, Path(name))]:
        raise UserError(
            f"{directory / conflicts[0]} conflicts with an existing path, so nothing was written. "
            "Move that path, or choose another directory."
        )
    directory.mkdir(parents=True, exist_ok=True)
    run_git(directory, "init", "--quiet")
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    # `dvc exp run` needs a commit. Naming the files keeps the user's staged files out of it.
    try:
        run_git(directory, "add", "--force", "--", *files)
        identity_options = get_git_identity_options(directory)
        run_git(
            directory, *identity_options, "commit", "-m", "Start a cnnlab project", "--", *files
        )
    except UserError as error:
        raise UserError(
            f"{error}\nThe project's files are written. Commit them to finish."
        ) from None


def has_path_conflict(directory: Path, relative_path: Path) -> bool:
    path = directory / relative_path
    has_file_as_parent = any((directory / parent).is_file() for parent in relative_path.parents)
    return has_file_as_parent or path.exists() or path.is_symlink()


def get_git_identity_options(directory: Path) -> list[str]:
    """Options that set a placeholder author and committer, if git has none configured."""
    try:
        for role in "AUTHOR", "COMMITTER":
            run_git(directory, "var", f"GIT_{role}_IDENT")
    except UserError:
        return ["-c", "user.name=cnnlab", "-c", "user.email="]
    return []


def build_project_files() -> dict[str, bytes]:
    """The wheel's template files by name, except the stage scripts and pyproject.toml."""
    pyproject = tomllib.loads((TEMPLATE / "pyproject.toml").read_text(encoding="utf-8"))
    template_names = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    names = sorted({*template_names, "stages/__init__.py"} - {"stages", "pyproject.toml"})
    return {name: (TEMPLATE / name).read_bytes() for name in names} | {
        "dvc.yaml": render_pipeline("dvc.yaml", replace_code_dependencies),
        "studies/dvc.yaml": render_pipeline("studies/dvc.yaml", reset_studies_pipeline),
    }


def render_pipeline(name: str, edit_pipeline: Callable[[Any], None]) -> bytes:
    """Edit a dvc.yaml of the template, and preserve its comments and formatting."""
    yaml, content = YAML(), io.BytesIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 120, True
    edit_pipeline(pipeline := yaml.load(TEMPLATE / name))
    yaml.dump(pipeline, content)
    return content.getvalue()


def replace_code_dependencies(pipeline: Any) -> None:
    """Make each stage depend on its digest instead of source paths and pinned versions."""
    del pipeline["stages"]["links"]  # the digests cover linked directories too
    pipeline["stages"]["download"]["deps"].remove("artifacts/links")
    for name, stage in pipeline["stages"].items():
        stage["deps"] = [
            *(dependency for dependency in stage["deps"] if not is_code_dependency(dependency)),
            (STAGE_DIGESTS_DIRECTORY / name).as_posix(),
        ]
        if "params" in stage:
            stage["params"] = [key for key in stage["params"] if isinstance(key, str)]


def reset_studies_pipeline(pipeline: Any) -> None:
    """List no study, and recompute the stage digests on every run."""
    pipeline["vars"] = [{"studies": {}, "inputs": {}, "experiments": {}}]
    code_stage = pipeline["stages"]["code"]
    del code_stage["params"], code_stage["deps"]
    code_stage["always_changed"] = True  # an installed package cannot be a DVC dependency
