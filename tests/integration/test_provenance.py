"""A study's results record a commit only if it contains exactly the code that ran."""

import shutil
from pathlib import Path

import pytest

from cnnlab.core.git import run_git
from cnnlab.core.study import list_studies
from cnnlab.pipeline.provenance import find_code_commit
from cnnlab.pipeline.stage_digests import write_stage_digests
from cnnlab.results.provenance import read_provenance
from support.imports import ROOT
from support.projects import Project


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A committed project with current stage digests, as if its code were the imported one."""
    project = Project.create(tmp_path.resolve())
    monkeypatch.chdir(project.root)
    for module in "provenance", "stage_digests":
        monkeypatch.setattr(f"cnnlab.pipeline.{module}.PACKAGE", project.root / "src/cnnlab")
    monkeypatch.setattr("cnnlab.pipeline.stage_digests.TEMPLATE", project.root)
    write_stage_digests()
    return project


def append_comment(name):
    with Path(name).open("a") as file:
        file.write("# edited\n")


def test_head_is_recorded_despite_modified_inputs(repository):
    for name in "params.yaml", "studies/lenet.yaml", "models/example.py", "src/cnnlab/notes.txt":
        append_comment(name)
    assert find_code_commit() == repository.run("git rev-parse HEAD").strip()


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("src/cnnlab/train/loop.py", "git status"),
        ("stages/train.py", "git add -A"),
        ("pyproject.toml", "git status"),
        ("studies/dvc.yaml", "git status"),
        ("src/cnnlab/train/untracked.py", "git status"),
        ("src/cnnlab/train/staged.py", "git add -A"),
    ],
)
def test_modified_code_records_no_commit(repository, name, command):
    append_comment(name)
    repository.run(command)
    write_stage_digests()
    assert find_code_commit() is None


def test_code_committed_during_the_run_records_no_commit(repository):
    append_comment("src/cnnlab/train/loop.py")
    repository.commit_all()
    assert find_code_commit() is None
    write_stage_digests()
    assert find_code_commit() is not None


@pytest.mark.parametrize("directory", [".git", "artifacts/code"])
def test_missing_repository_or_digests_record_no_commit(repository, directory):
    shutil.rmtree(directory)
    assert find_code_commit() is None


def test_installed_package_records_no_commit(repository, monkeypatch):
    monkeypatch.setattr("cnnlab.pipeline.provenance.PACKAGE", ROOT / "src/cnnlab")
    assert find_code_commit() is None


def test_dvc_experiment_records_its_baseline_commit(repository, monkeypatch):
    baseline_commit = repository.run("git rev-parse HEAD").strip()
    monkeypatch.setenv("DVC_EXP_BASELINE_REV", baseline_commit)
    repository.run("git checkout -q --detach")
    append_comment("params.yaml")
    repository.commit_all()
    assert find_code_commit() == baseline_commit

    append_comment("src/cnnlab/train/loop.py")
    repository.commit_all()
    write_stage_digests()
    assert find_code_commit() is None


def test_bundled_studies_record_an_ancestor_of_head(monkeypatch):
    """A rebase orphans a commit, so a study must run from a commit that is already on main."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git repository")
    if run_git(ROOT, "rev-parse", "--is-shallow-repository") == "true":
        pytest.skip("needs the full history")
    monkeypatch.chdir(ROOT)
    ancestors = set(run_git(ROOT, "rev-list", "HEAD").split())
    assert [name for name in list_studies() if read_provenance(name).commit not in ancestors] == []
