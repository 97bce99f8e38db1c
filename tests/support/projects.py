"""A temporary cnnlab project, controlled through the real commands."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from support.imports import ROOT

PROJECT_FILES = [
    "data.dvc",
    "dvc.yaml",
    "params.yaml",
    "tune.yaml",
    "pyproject.toml",
    ".gitattributes",
    ".gitignore",
    ".dvcignore",
]
EMPTY_STUDY = "  - {studies: {}, inputs: {}, experiments: {}}\n"
BUILT_IN_DATASETS = ["cats-dogs", "mnist", "mnist5k", "omniglot"]
PROJECT_DIRECTORIES = [
    *("src", "stages", "models", "studies"),
    *(f"data/{name}" for name in BUILT_IN_DATASETS),
]


@dataclass
class Project:
    root: Path
    environment: dict = field(default_factory=dict)

    @classmethod
    def create(cls, root):
        for directory in PROJECT_DIRECTORIES:
            ignore_generated = shutil.ignore_patterns("__pycache__", "dvc.lock")
            shutil.copytree(ROOT / directory, root / directory, ignore=ignore_generated)
        (root / ".dvc").mkdir()
        for file in [*PROJECT_FILES, ".dvc/config", ".dvc/.gitignore"]:
            shutil.copy(ROOT / file, root / file)
        project = cls(root)
        # Every DVC command parses the stages of all listed studies, which is slow.
        pipeline = root / "studies/dvc.yaml"
        pipeline.write_text(re.sub(r"(  - \w+\.yaml\n)+", EMPTY_STUDY, pipeline.read_text()))
        project.run("git init -q")
        project.configure_git_user()
        project.commit_all()
        return project

    def configure_git_user(self):
        self.run("git config user.name test")
        self.run("git config user.email test@example.invalid")
        self.run("git config commit.gpgsign false")

    def copy(self, root):
        """The copy has the DVC cache, but no MLflow store or other machine state."""
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns(".cnnlab"))
        return Project(root)

    def start(self, command, **environment):
        return subprocess.Popen(
            shlex.split(command),
            cwd=self.root,
            env=os.environ | self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, command, expect_failure=False, **environment):
        process = self.start(command, **environment)
        output, _ = process.communicate(timeout=600)
        assert bool(process.returncode) == expect_failure, output
        assert "Traceback" not in output, output
        return output

    def commit_all(self):
        self.run("git add -A")
        self.run("git commit -qm step")

    def edit_file(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text, f"{path} does not contain {old!r}."
        (self.root / path).write_text(text.replace(old, new))

    def read_json(self, path):
        return json.loads((self.root / path).read_text())

    def get_mlflow_client(self):
        from mlflow import MlflowClient

        return MlflowClient(f"sqlite:///{self.root}/.cnnlab/mlflow.db")

    def list_runs(self, experiment="workbench", client=None):
        """Returns the parent runs and the child runs of an MLflow experiment."""
        client = client or self.get_mlflow_client()
        runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
        children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
        return [run for run in runs if "mlflow.parentRunId" not in run.data.tags], children


def list_stages_run(output):
    """Without `links`, which always runs."""
    return [name for name in re.findall(r"Running stage '(.+)'", output) if name != "links"]


def read_directory_bytes(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in sorted(directory.rglob("*"))
        if path.is_file()
    }


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"Timed out after {timeout} s."
        time.sleep(0.02)
