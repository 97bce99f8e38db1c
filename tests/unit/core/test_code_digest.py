import shutil

import pytest

from cnnlab.core.code_digest import compute_code_digest


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "package"
    (directory / "nested/deep").mkdir(parents=True)
    for name in "top.py", "policies.yaml", "nested/deep/module.py":
        (directory / name).write_text("x = 1\n")
    return directory


@pytest.mark.parametrize(
    "name", ["top.py", "policies.yaml", "nested/deep/module.py", "nested/a.py"]
)
def test_digest_covers_source_files_at_any_depth(package, name):
    original_digest = compute_code_digest([package])
    (package / name).write_text("x = 2\n")
    assert compute_code_digest([package]) != original_digest


def test_digest_covers_file_paths(package):
    original_digest = compute_code_digest([package])
    (package / "nested/deep/module.py").rename(package / "nested/module.py")
    assert compute_code_digest([package]) != original_digest


@pytest.mark.parametrize("name", ["top.cpython-314.pyc", "._top.py", "notes.txt"])
def test_digest_ignores_other_files(package, name):
    original_digest = compute_code_digest([package])
    (package / name).write_text("ignored")
    assert compute_code_digest([package]) == original_digest


@pytest.mark.parametrize("name", ["package", "package/top.py"])
def test_digest_is_independent_of_location(package, tmp_path, name):
    shutil.copytree(package, tmp_path / ".venv/lib/package")
    expected = compute_code_digest([tmp_path / name])
    assert compute_code_digest([tmp_path / ".venv/lib" / name]) == expected


@pytest.mark.parametrize("name", ["moved", "moved.py", "empty"])
def test_missing_or_empty_path_raises(package, tmp_path, name):
    (tmp_path / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match=name):
        compute_code_digest([package, tmp_path / name])
