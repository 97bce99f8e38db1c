"""No result is recorded or compared under inputs that did not produce it."""

import re

import numpy as np
import pandas as pd
import pytest

from cnnlab.stats.intervals import estimate_accuracy
from support.photos import create_photo, write_class_directories, write_file
from support.projects import list_stages_run


def test_edit_during_training_fails_the_stage_and_keeps_the_checkpoints(project):
    project.edit_file("params.yaml", "epochs: 2", "epochs: 4")
    lock = (project.root / "dvc.lock").read_text()
    process = project.start("dvc repro train")
    assert any("Training lenet5" in line for line in process.stdout)
    project.edit_file("params.yaml", "lr: 0.001", "lr: 0.005")
    output, _ = process.communicate()
    assert process.returncode and "train.lr changed while the train stage ran" in output
    assert (project.root / "dvc.lock").read_text() == lock

    project.edit_file("params.yaml", "lr: 0.005", "lr: 0.001")
    assert "Resuming" in project.run("python -m stages.train")
    project.edit_file("params.yaml", "size: 32", "size: 28")
    output = project.run("python -m stages.evaluate", expect_failure=True)
    assert "artifacts/preprocess is stale: it was made with another preprocess.size" in output


def test_linked_data_is_followed_named_as_a_cause_and_clustered(project, tmp_path):
    photos = write_class_directories(tmp_path / "photos", {"a": 20, "b": 20})
    (data := project.root / "data/mine").mkdir()
    for name in "a", "b":
        (data / name).symlink_to(photos / name)
    rows = [f"{'ab'[i // 20]}/{i}.png,{'ab'[i // 20]},patient {i // 2}" for i in range(40)]
    (data / "labels.csv").write_text("\n".join(["path,label,group", *rows]))
    project.edit_file("params.yaml", "name: mnist5k", "name: mine")
    project.run("dvc repro evaluate")
    assert "8 test images in 4 groups" in project.run("cnnlab baseline")

    table = pd.read_csv(project.root / "artifacts/evaluate/predictions.csv")
    correct = (table.label == table.predicted).to_numpy(float).reshape(2, -1)
    patients = np.array([int(re.search(r"\d+", path)[0]) // 2 for path in table.path[:8]])
    expected = estimate_accuracy(correct, patients).to_rounded_dict()
    assert project.read_json("metrics/evaluate.json")["accuracy"] == pytest.approx(expected)

    files = pd.read_csv(project.root / "artifacts/audit/files.csv")
    write_file(photos / files.path[files.split == "train"].iloc[0], create_photo(99))
    assert "stale: data/mine changed" in project.run("cnnlab baseline", expect_failure=True)
    output = project.run("dvc repro")
    assert list_stages_run(output)[0] == "download"
    assert re.search(r"Changed +data: 1 training image modified\n", output)
    project.run("cnnlab compare baseline")
    (data / "labels.csv").write_text("\n".join(["path,label,group", *rows[1:]]))
    assert "stale: data/mine changed" in project.run("cnnlab compare baseline", expect_failure=True)
