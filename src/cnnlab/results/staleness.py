"""Refuse an outcome that the settings, code or data beside it did not produce."""

from pathlib import Path

from cnnlab.core.config import Config
from cnnlab.core.errors import UserError
from cnnlab.core.paths import ARTIFACTS_DIRECTORY
from cnnlab.core.schema import parse_schema, read_yaml
from cnnlab.core.stage_settings import list_changed_keys
from cnnlab.download.signatures import describe_linked_directories
from cnnlab.results.outcome import Outcome
from cnnlab.train.causes import compute_model_digests, compute_package_digests

SOURCE_DIRECTORY = Path("src/cnnlab")
LINKS_FILES = [ARTIFACTS_DIRECTORY / "links", ARTIFACTS_DIRECTORY / "code/download"]
STAGES_TO_OUTCOME = ["download", "preprocess", "augment", "train", "evaluate"]


def list_changed_inputs(outcome: Outcome, root: Path) -> list[str]:
    """The settings and source files in the directory `root` that differ from the outcome's."""
    config = parse_schema(Config, read_yaml(root / "params.yaml"), "params.yaml", fields_only=True)
    changed = list_changed_keys(outcome.settings, config.to_flat_dict())
    if causes := outcome.causes:
        digests = compute_model_digests(causes.model_files, root)
        changed += [
            name for name, digest in causes.model_files.items() if digests.get(name) != digest
        ]
        if (root / SOURCE_DIRECTORY).is_dir():
            digests = compute_package_digests(causes.code, root / SOURCE_DIRECTORY)
            changed += [f"{SOURCE_DIRECTORY}/{n}" for n in digests if digests[n] != causes.code[n]]
    return changed


def list_changed_data(
    outcome: Outcome, project_root: Path, stage_names: list[str], revision: str | None = None
) -> list[str]:
    """The dataset, if it changed since the stages ran on it, as far as dvc.lock tells."""
    data_path = Path("data", outcome.settings["data.name"])
    if not (outcome.data and outcome.data.images):  # a built-in dataset is pinned
        return []
    from dvc.repo import Repo

    with Repo(str(project_root), rev=revision) as repository:
        pipeline = repository.fs.join(repository.root_dir, "dvc.yaml")
        stages = [repository.stage.load_one(pipeline, name) for name in stage_names]
        [data] = [path for path in stages[0].deps if path.def_path == data_path.as_posix()]
        is_changed = data.hash_info and data.exists and data.changed_checksum()
    # A run that stopped halfway leaves later stages on the earlier data.
    outputs = {path.def_path: path.hash_info for stage in stages for path in stage.outs}
    inputs = [path for stage in stages for path in stage.deps if path.def_path in outputs]
    is_partial = any(path.hash_info != outputs[path.def_path] for path in inputs)
    has_changed_links = not revision and has_new_links(project_root, data_path)
    return [str(data_path)] if is_changed or is_partial or has_changed_links else []


def has_new_links(project_root: Path, data_path: Path) -> bool:
    texts = [path.read_text() for name in LINKS_FILES if (path := project_root / name).is_file()]
    return bool(texts) and describe_linked_directories(project_root / data_path) not in texts[0]


def raise_if_stale(name: str, changed: list[str], remedy: str = "Run `dvc repro` first.") -> None:
    if changed:
        raise UserError(
            f"The result of {name} is stale: {', '.join(changed)} changed after it was computed. "
            f"{remedy}"
        )
