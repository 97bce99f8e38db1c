import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

# Before PyTorch loads. Test processes share the cores, so a test that needs two requests them.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from filelock import FileLock
from hypothesis import settings

from cnnlab.core.config import Preprocess
from cnnlab.download.run import download_dataset
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.run import build_dataset
from support.drawings import write_characters
from support.imports import ROOT
from support.photos import BACKBONE, PreparedDataset
from support.projects import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def build_warning_filters():
    """A PYTHONWARNINGS value that raises the project's deprecation warnings as errors.

    Before Python 3.15 the module field is not a regular expression, so every module is listed.
    """
    paths = [path.relative_to(ROOT / "src") for path in ROOT.glob("src/cnnlab/**/*.py")]
    for directory in ("stages", "benchmarks"):
        paths += [path.relative_to(ROOT) for path in (ROOT / directory).rglob("*.py")]
    modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
    return ",".join(
        f"error::{category}:{module}"
        for module in ["__main__", *modules]
        for category in ("DeprecationWarning", "PendingDeprecationWarning", "FutureWarning")
    )


@pytest.hookimpl(tryfirst=True)  # before -m deselects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(ROOT / "tests/integration"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def isolate_environment(tmp_path_factory):
    """Keep the developer's tracking server, mirror and device out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("MLFLOW_TRACKING", "CNNLAB_", "AWS_", "RAY_ADDRESS", "DVC_ROOT", "GIT_DIR")
            ):
                patch.delenv(name)
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("CNNLAB_DEVICE", "cpu")
        patch.setenv("PYTHONWARNINGS", build_warning_filters())
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc")))
        yield


@pytest.fixture(scope="session")
def shared_datasets():
    directory = ROOT.parent / "shared" / "datasets"
    if not directory.is_dir():
        pytest.skip("needs a mirror of the datasets in ../shared/datasets")
    return directory


@pytest.fixture(scope="session")
def shared_images(shared_datasets):
    return shared_datasets.parent / "images"


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cached_backbone(working_directory, monkeypatch):
    """A Hugging Face cache that holds one small backbone, with random weights."""
    import timm
    import torch
    from safetensors.torch import save_file

    repository = working_directory / "hub" / f"models--timm--{BACKBONE}"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("0" * 40)
    (repository / "snapshots" / ("0" * 40)).mkdir(parents=True)
    torch.manual_seed(0)
    network = timm.create_model(BACKBONE, zero_init_last=False)
    save_file(network.state_dict(), repository / "snapshots" / ("0" * 40) / "model.safetensors")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(working_directory / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    network.reset_classifier(0)
    return network.eval()


@pytest.fixture(scope="session")
def downloaded(tmp_path_factory):
    directory = tmp_path_factory.mktemp("download")
    download_dataset(ROOT / "data/mnist5k", tmp_path_factory.mktemp("cache"), directory)
    return directory


@pytest.fixture(scope="session")
def digits(downloaded, tmp_path_factory):
    """900 training digits at 32 px."""
    return build_dataset(downloaded, Preprocess(test=0.8), tmp_path_factory.mktemp("digits"))


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """A project with a short recipe, run once and committed with its own baseline."""
    directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # all workers use one project
        directory = directory.parent
    project, done_marker = Project(directory / "first-run"), directory / "first-run.done"
    with FileLock(directory / "first-run.lock"):
        if not done_marker.exists():
            Project.create(project.root)
            project.edit_file("params.yaml", "epochs: 10", "epochs: 2")
            project.edit_file("params.yaml", "seeds: [0, 1, 2, 3]", "seeds: [0, 1]")
            project.run("dvc repro evaluate")
            project.run("cnnlab baseline")
            project.run("dvc repro")
            project.commit_all()
            done_marker.touch()
    return project


@pytest.fixture
def project(first_run, tmp_path):
    """A copy of that project with its DVC cache, and an empty MLflow store."""
    return first_run.copy(tmp_path / "my проект")


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A project from `cnnlab init`. The wheel's cnnlab is first on sys.path."""
    directory = tmp_path_factory.mktemp("installed")
    subprocess.run(["hatchling", "build", "-t", "wheel", "-d", directory], cwd=ROOT, check=True)
    # Without a cache, since uv links files into it and a test edits the installed ones.
    options = ["--offline", "--no-cache", "--no-deps", "--python", sys.executable]
    install = ["uv", "pip", "install", *options, "--target", directory / "site"]
    subprocess.run([*install, *directory.glob("*.whl")], check=True)
    project = Project(directory / "my project", {"PYTHONPATH": str(directory / "site")})
    Project(directory, project.environment).run("cnnlab init 'my project'")
    project.configure_git_user()
    return project


@pytest.fixture
def needs_compiler():
    if not shutil.which(os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")):
        pytest.skip("needs a C++ compiler")


@pytest.fixture(scope="session")
def characters(tmp_path_factory):
    """Six drawings each of 48 characters to train on, 8 to validate and 24 to test, at 24 px."""
    with contextlib.chdir(directory := tmp_path_factory.mktemp("characters")):
        splits = {"split_by": "identity", "test": 0.3, "validation": 0.15}
        prepared = PreparedDataset(
            write_characters(Path("mine"), range(80)), 24, scaling="invert", **splits
        )
    return Dataset(directory / prepared.dataset.directory)
