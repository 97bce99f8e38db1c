"""A project from `cnnlab init`, on a wheel of this checkout."""

import pytest

from support.projects import list_stages_run

pytestmark = pytest.mark.xdist_group("installed")


def test_experiment_runs_and_upgrade_invalidates_it(installed):
    assert installed.run("git status --porcelain") == ""
    assert not list(installed.root.glob("src")) and not list(installed.root.glob("stages/t*"))
    short_run_options = "-S train.epochs=1 -S train.seeds=[0]"
    output = installed.run(f"dvc exp run -S train.batchnorm=true {short_run_options}")
    assert "train.batchnorm: false -> true" in output and "Difference" in output
    assert list_stages_run(installed.run("dvc repro")) == ["studies/dvc.yaml:code"]

    [metadata] = installed.root.parent.glob("site/cnnlab-*/METADATA")
    metadata.write_text(metadata.read_text().replace("\nVersion: ", "\nVersion: 9", 1))
    assert "download" in list_stages_run(installed.run("dvc repro download"))
