"""A project from version 1.0.0's `cnnlab init` runs through DVC on a wheel of this checkout."""

import shutil

import pytest

from support.projects import Project, list_stages_run
from support.released import V1, extract_archive, read_fixture, write_params

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("installed")]


def test_released_project_runs_on_the_current_wheel(installed, tmp_path):
    project = Project(tmp_path, installed.environment)
    for name in "project.tar.xz", "images.tar.xz":
        extract_archive(name, tmp_path)
    write_params(tmp_path, "classification")
    linked = next(path for path in sorted((tmp_path / "data/colors").iterdir()) if path.is_dir())
    linked.symlink_to(linked.rename(tmp_path / "linked"))
    (tmp_path / "metrics/arrivals").mkdir()
    shutil.copyfile(V1 / "classification/arrivals.json", tmp_path / "metrics/arrivals/colors.json")
    shutil.copyfile(V1 / "classification/baseline.json", tmp_path / "metrics/baseline.json")
    project.run("git init -q")
    project.configure_git_user()
    project.commit_all()

    module_path = project.run("python -c 'import stages, cnnlab; print(cnnlab.__file__)'")
    assert module_path.startswith(installed.environment["PYTHONPATH"])
    output = project.run("dvc repro")
    stages = ["download", "preprocess", "augment", "train", "evaluate", "compare"]
    assert list_stages_run(output) == ["studies/dvc.yaml:code", *stages]

    baseline, outcome = (
        project.read_json("metrics/baseline.json"),
        project.read_json("metrics/outcome.json"),
    )
    for key in "settings", "test_digest", "test_images":
        assert outcome[key] == baseline[key], key
    assert "Difference" in output or "Reproduced exactly" in output, output

    expected = read_fixture("expected.json")["outputs"]
    assert [path for path in expected["files"] if not (tmp_path / path).is_file()] == []
    for path, keys in expected["json_keys"].items():
        assert set(keys) <= project.read_json(path).keys(), path
    for path, header in expected["csv_headers"].items():
        assert (tmp_path / path).read_text().splitlines()[0] == header, path

    assert (tmp_path / ".cnnlab/mlflow.db").is_file()
    [run], _ = project.list_runs()
    assert set(expected["mlflow_metrics"]) <= run.data.metrics.keys()
    assert set(expected["mlflow_tags"]) <= run.data.tags.keys()
    model_files = project.get_mlflow_client().list_artifacts(run.info.run_id, "model")
    assert "model/MLmodel" in [file.path for file in model_files]

    next(linked.iterdir()).unlink()
    assert "download" in list_stages_run(project.run("dvc repro download"))
