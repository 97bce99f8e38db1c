"""The commands of docs/oneshot.md."""

import io
import re
import shlex

import pandas as pd

from support.drawings import write_characters
from support.imports import ROOT


def test_guide_trains_on_identities_and_builds_a_gallery(project):
    write_characters(project.root / "data/parts", range(150), 4)
    guide = (ROOT / "docs/oneshot.md").read_text(encoding="utf-8")
    command = re.search(r"dvc exp run -S data.name=parts.+?[^\\]\n", guide, re.DOTALL)[0]
    command = shlex.join([*shlex.split(command.replace("\\\n", "")), "-S", "train.epochs=6"])
    output = project.run(command)
    assert "240 20-way one-shot trials of parts" in output and "test sets differ" in output
    metrics = project.read_json("metrics/evaluate.json")
    assert metrics["accuracy"]["mean"] > 0.6 and metrics["verification"]["mean"] > 0.8
    [parent_run], _ = project.list_runs()
    assert parent_run.data.metrics["verification"] == metrics["verification"]["mean"]
    report = (project.root / "artifacts/report.md").read_text(encoding="utf-8")
    assert "| validation | validation | 12 | 1 |" in report and "roc.png" in report
    assert "does not predict classes" in project.run(
        "cnnlab predict data/parts/c0", expect_failure=True
    )
    project.run("cnnlab baseline")
    assert "Reproduced exactly" in project.run("dvc repro")

    write_characters(project.root / "new", range(200, 203), 1)
    project.run("cnnlab gallery add new --model artifacts/train")
    identities = pd.read_csv(io.StringIO(project.run("cnnlab gallery list")))
    files = pd.read_csv(project.root / "artifacts/audit/files.csv")
    validation_labels = set(files.label[files.split == "validation"])
    assert set(identities.name[identities.photos == 0]) == validation_labels
    output = project.run("cnnlab gallery identify new/c200")
    assert "Validation identities: 15." in output and "new/c200/0.png,c200," in output
