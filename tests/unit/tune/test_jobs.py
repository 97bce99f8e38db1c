import re
from pathlib import Path
from unittest.mock import Mock

import pytest

from cnnlab.core.config import Config
from cnnlab.core.errors import UserError
from cnnlab.core.schema import parse_schema
from cnnlab.tune import jobs
from support.drawings import write_characters


def create_config(train=None, **preprocess):
    sections = {
        "data": {"name": "mine"},
        "preprocess": {"size": 8, "validation": 0.3} | preprocess,
        "train": {"model": "mlp"} | (train or {}),
    }
    return parse_schema(Config, sections, "")


@pytest.fixture
def job_factory(working_directory):
    write_characters(Path("data/mine"), range(2))
    return jobs.JobFactory(working_directory / "search", print)


@pytest.mark.slow
def test_trials_share_the_download_and_equal_datasets(job_factory, monkeypatch):
    for name in "run_download", "run_preprocess":
        monkeypatch.setattr(jobs, name, Mock(wraps=getattr(jobs, name)))
    configs = [create_config(), create_config(size=10), create_config({"watch": ["test"]})]
    created_jobs = [job_factory.create_job(config) for config in configs]
    assert [job.dataset.inputs.size for job in created_jobs] == [8, 10, 8]
    assert (jobs.run_download.call_count, jobs.run_preprocess.call_count) == (1, 2)
    assert created_jobs[2].train_config.watch == ["validation"]
    assert not Path("artifacts").exists()


def test_audit_that_an_error_names_is_kept_when_the_images_are_removed(job_factory):
    for file in sorted(Path("data/mine").rglob("*.png"))[1:]:
        file.write_bytes(b"corrupt")
    with pytest.raises(UserError, match=r"files\.csv") as error:
        job_factory.create_job(create_config())
    job_factory.remove_images()
    [audit_file] = job_factory.artifacts_directory.rglob("files.csv")
    assert error.match(re.escape(str(audit_file)))
    assert [path.name for path in job_factory.artifacts_directory.glob("*/*")] == ["audit"]
