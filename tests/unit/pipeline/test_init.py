import pytest
from ruamel.yaml import YAML

from cnnlab.core.errors import UserError
from cnnlab.core.schema import read_yaml
from cnnlab.pipeline.init import build_project_files, init_project
from support.imports import ROOT
from support.projects import read_directory_bytes


def test_stage_digests_replace_all_code_dependencies():
    files = build_project_files()
    template_stages = read_yaml(ROOT / "dvc.yaml")["stages"]
    assert "src/cnnlab" in template_stages["compare"]["deps"]
    for name, stage in YAML(typ="safe").load(files["dvc.yaml"])["stages"].items():
        data_dependencies = [
            path
            for path in template_stages[name]["deps"]
            if path.split("/")[0] not in ("src", "stages") and path != "artifacts/links"
        ]
        assert stage["deps"] == [*data_dependencies, f"artifacts/code/{name}"]
    for name in "dvc.yaml", "studies/dvc.yaml":
        assert b"src/" not in files[name] and b"pyproject.toml" not in files[name]


@pytest.mark.parametrize("name", ["params.yaml", "studies"])
def test_init_never_overwrites_a_file(tmp_path, name):
    (tmp_path / name).write_text("existing content")
    expected_files = read_directory_bytes(tmp_path)
    with pytest.raises(UserError, match="nothing was written"):
        init_project(tmp_path)
    assert read_directory_bytes(tmp_path) == expected_files
