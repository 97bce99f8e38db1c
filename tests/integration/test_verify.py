"""`cnnlab verify` recomputes a revision's results with the code that produced them."""

import json
import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from cnnlab.core.errors import UserError
from cnnlab.core.schema import read_yaml
from cnnlab.results.provenance import Provenance
from cnnlab.verify.checkout import check_out_code, extract_results
from cnnlab.verify.code_version import select_code_version
from cnnlab.verify.environment import prepare_environment
from support.projects import Project

RUNNING_PYTHON = "{}.{}".format(*sys.version_info)
TINY_STUDY = """
studies:
  tiny:
    title: Tiny
    data: {name: mnist5k}
    figures: []
    claims:
      learns: {says: it learns, checks: [{measure: accuracy, of: mlp, above: 0.2}]}
inputs:
  tiny/digits: {study: tiny, preprocess: {size: 8, copies: ignore}}
experiments:
  tiny/mlp:
    study: tiny
    input: tiny/digits
    augment: {policy: none}
    train: {model: mlp, epochs: 1, batch_size: 256, seeds: [0]}
"""


def parse_statuses(output):
    return dict(re.findall(r"(?m)^(\S.*?)  +(identical|within tolerance|different)", output))


def get_head(project):
    return project.run("git rev-parse HEAD").strip()


def break_code(project):
    """Make the first stage that imports the package's core fail."""
    (project.root / "src/cnnlab/core/__init__.py").write_text("raise SystemExit('broken code')\n")


def test_study_is_verified_with_its_recorded_commit(tmp_path):
    project = Project.create(tmp_path / "my проект")
    (project.root / "studies/tiny.yaml").write_text(TINY_STUDY)
    project.edit_file("studies/dvc.yaml", "vars:\n", "vars:\n  - tiny.yaml\n")
    project.commit_all()
    code_commit = get_head(project)
    project.run("dvc exp run studies/dvc.yaml:compare@tiny")
    provenance = project.read_json("metrics/provenance/tiny.json")
    assert (provenance["commit"], provenance["python"]) == (code_commit, RUNNING_PYTHON)
    break_code(project)
    project.commit_all()

    output = project.run("cnnlab verify --study tiny")
    assert f"Running the code of commit {code_commit[:10]}, which produced" in output
    assert output.index("should take about") < output.index("Running stage")
    statuses = parse_statuses(output)
    assert {"data", "tiny/mlp accuracy", "tiny.learns"} <= statuses.keys()
    assert set(statuses.values()) == {"identical"}
    assert "The machine is the same" in output
    assert project.run("git status --porcelain") == ""

    output = project.run("cnnlab verify --study tiny --code HEAD", expect_failure=True)
    assert f"Running the code of commit {get_head(project)[:10]}, selected by --code" in output
    assert "broken code" in output and "nothing is verified" in output

    project.run(f"git clone -q --depth 1 {project.root.as_uri()} {tmp_path}/shallow")
    output = Project(tmp_path / "shallow").run("cnnlab verify --study tiny", expect_failure=True)
    assert code_commit[:10] in output and "git fetch --unshallow" in output
    assert len(output.splitlines()) == 1

    assert "'v2' is not a git revision" in project.run("cnnlab verify v2", expect_failure=True)
    output = project.run("cnnlab verify --study tinny", expect_failure=True)
    assert "no result of tinny. Did you mean 'tiny'" in output


def test_edited_metric_data_and_recipe_are_detected_at_a_tag(project):
    loss = project.read_json("metrics/evaluate.json")["loss"]["mean"]
    project.edit_file("metrics/evaluate.json", str(loss), str(round(loss - 1e-5, 6)))
    project.edit_file("data/mnist5k/source.yaml", "title: ", "title: Other ")
    project.edit_file("metrics/outcome.json", '"train.epochs": 2', '"train.epochs": 3')
    project.commit_all()
    project.run("git tag v1")
    # The command imports this working tree's code, but the stages must not.
    (project.root / "src/cnnlab/train/loop.py").write_text("raise SystemExit('broken code')\n")
    git_status = project.run("git status --porcelain")

    output = project.run(
        "cnnlab verify v1", expect_failure=True, PYTHONPATH=str(project.root / "src")
    )
    statuses = parse_statuses(output)
    assert {statuses.pop(name) for name in ("data", "recipe", "loss")} == {"different"}
    assert set(statuses.values()) == {"identical"}, output
    assert {"accuracy", "difference"} <= statuses.keys()
    assert "since the results record no commit" in output
    assert project.run("git status --porcelain") == git_status


@pytest.fixture
def repository(working_directory):
    project = Project(working_directory)
    project.run("git init -q")
    project.configure_git_user()
    return project


def commit_files(project, names, value):
    for name in names:
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_text(json.dumps({"value": value}))
    project.commit_all()
    return get_head(project)


@pytest.mark.parametrize("study_name", ["tiny", None])
def test_clone_has_old_code_new_inputs_and_no_results(repository, tmp_path_factory, study_name):
    config_files = ["studies/tiny.yaml", "params.yaml"]
    config_file = config_files.pop(0 if study_name else 1)
    code_files = ["src/a.py", "stages/a.py", "dvc.yaml", "studies/dvc.yaml", "uv.lock"]
    code_files += [".python-version", *config_files]
    input_files = [config_file, "data/a/source.yaml", "models/a.py"]
    input_files += ["metrics/arrivals/a.json", "metrics/baseline.json"]
    result_files = ["metrics/claims.json", "dvc.lock", "studies/dvc.lock"]
    all_files = [*code_files, *input_files, *result_files]
    old_commit = commit_files(repository, [*all_files, "models/deleted.py"], "old")
    repository.run("git rm -q models/deleted.py")
    new_commit = commit_files(repository, [*all_files, "src/added.py"], "new")

    directory = tmp_path_factory.mktemp("verify")
    clone, extracted = directory / "clone", directory / "extracted"
    extract_results(new_commit, clone, extracted)
    check_out_code(old_commit, study_name, clone, extracted)

    assert {read_yaml(clone / name)["value"] for name in code_files} == {"old"}
    assert {read_yaml(clone / name)["value"] for name in input_files} == {"new"}
    assert {read_yaml(extracted / name)["value"] for name in result_files} == {"new"}
    absent_files = [*result_files, "models/deleted.py", "src/added.py"]
    assert [name for name in absent_files if (clone / name).exists()] == []
    expected_vars = ["tiny.yaml"] if study_name else None
    assert read_yaml(clone / "studies/dvc.yaml").get("vars") == expected_vars


def test_recorded_python_applies_only_to_the_recorded_commit(repository):
    old_commit, new_commit = (commit_files(repository, ["a"], value) for value in ("old", "new"))

    def select_code(recorded_commit, code_revision=None):
        provenance = Provenance(commit=recorded_commit, python="3.11", results_digest="")
        code = select_code_version(new_commit, provenance, code_revision)
        return code.commit, code.python_version

    assert select_code(old_commit) == select_code(old_commit, "HEAD~") == (old_commit, "3.11")
    assert select_code(old_commit, "HEAD") == select_code(None) == (new_commit, None)
    assert select_code("0" * 40, "HEAD") == (new_commit, None)
    with pytest.raises(UserError, match="Fetch a branch that contains it"):
        select_code("0" * 40)


@pytest.fixture
def create_locked_project(tmp_path, monkeypatch):
    """Create a uv project named cnnlab, whose only possible dependency is a local wheel."""
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    wheel_name = "toy-1-py3-none-any.whl"
    with ZipFile(tmp_path / wheel_name, "w") as wheel:
        wheel.writestr("toy.py", "")
        wheel.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
        wheel.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("toy-1.dist-info/RECORD", "")

    def create_locked_project(dependencies=()):
        (tmp_path / "pyproject.toml").write_text(
            '[project]\nname = "cnnlab"\nversion = "1"\nrequires-python = ">=3.8"\n'
            f"dependencies = {json.dumps(dependencies)}\n"
            f'[tool.uv.sources]\ntoy = {{ path = "{wheel_name}" }}\n'
        )
        subprocess.run(["uv", "lock", "-q", "--python", sys.executable], cwd=tmp_path, check=True)
        return tmp_path

    return create_locked_project


@pytest.mark.parametrize("python_version", [None, RUNNING_PYTHON])
def test_matching_environment_is_reused(create_locked_project, python_version):
    clone, messages = create_locked_project(), []
    assert prepare_environment(clone, python_version, messages.append) == Path(sys.prefix)
    assert messages == ["The running Python and the installed packages match that commit."]


def test_other_packages_are_installed_in_a_new_environment(create_locked_project):
    clone = create_locked_project(["toy"])
    (clone / ".python-version").write_text(f"# comment\n{RUNNING_PYTHON}\n")
    assert prepare_environment(clone, None, print) == clone / ".venv"
    subprocess.run([clone / ".venv/bin/python", "-c", "import toy"], check=True)


@pytest.mark.parametrize(("recorded", "pinned"), [("3.99", RUNNING_PYTHON), (None, "3.99")])
def test_other_python_version_is_requested_from_uv(create_locked_project, recorded, pinned):
    clone = create_locked_project()
    (clone / ".python-version").write_text(f"{pinned}\n")
    with pytest.raises(UserError, match=r"(?s)for Python 3\.99:.*No interpreter found.*3\.99"):
        prepare_environment(clone, recorded, print)
