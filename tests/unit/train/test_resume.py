import shutil

import pytest

from cnnlab import PACKAGE
from cnnlab.core.config import Train
from cnnlab.train.job import Job
from cnnlab.train.resume import compute_resume_key


@pytest.fixture
def package_copy(tmp_path, monkeypatch):
    ignore_bytecode = shutil.ignore_patterns("__pycache__")
    directory = shutil.copytree(PACKAGE, tmp_path / "cnnlab", ignore=ignore_bytecode)
    monkeypatch.setattr("cnnlab.train.resume.PACKAGE", directory)
    return directory


def test_resume_key_depends_on_settings(digits):
    job = Job(digits, Train())
    first, repeated, changed = (compute_resume_key(job, {"lr": lr}) for lr in (1, 1, 2))
    assert first == repeated != changed


def test_resume_key_depends_on_training_code_at_any_depth(digits, package_copy):
    job = Job(digits, Train())

    def is_key_changed_by_edit(path):
        key, file = compute_resume_key(job, {}), package_copy / path
        file.write_bytes(file.read_bytes() + b"# edited\n")
        return compute_resume_key(job, {}) != key

    for path in (
        "train/loop.py",
        "train/acceleration/kernels.py",
        "train/executors/distributed.py",
        "train/objectives/pairs.py",
        "models/architectures/koch.py",
    ):
        assert is_key_changed_by_edit(path), path
    assert not is_key_changed_by_edit("cli.py")
