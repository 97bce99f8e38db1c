from pathlib import Path

import pytest

from cnnlab.core.errors import UserError
from cnnlab.core.files import write_json
from cnnlab.results.outcome_files import load_result
from support.outcomes import create_outcome

OUTCOME = create_outcome([50, 51])


@pytest.mark.parametrize(
    ("name", "file_name"),
    [
        ("workspace", "outcome.json"),
        ("baseline", "baseline.json"),
        ("lenet/mlp", "outcomes/lenet/mlp.json"),
        ("../metrics/other.json", "other.json"),
    ],
)
def test_result_loads_from_a_subdirectory(tmp_path, monkeypatch, name, file_name):
    write_json(tmp_path / "metrics" / file_name, OUTCOME.model_dump())
    (tmp_path / "dvc.yaml").touch()
    (tmp_path / "params.yaml").write_text("data: {name: toy}")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    assert load_result(name) == OUTCOME


def test_only_a_path_loads_outside_a_project(working_directory):
    write_json(Path("stored"), OUTCOME.model_dump())
    assert load_result(Path("stored")) == OUTCOME
    with pytest.raises(UserError, match="inside a cnnlab project"):
        load_result("baseline")
    with pytest.raises(UserError, match=r"missing\.json is not a file"):
        load_result("missing.json")
