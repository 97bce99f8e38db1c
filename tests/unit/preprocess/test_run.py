import shutil
from pathlib import Path

import pytest

from cnnlab.core.config import Config, Data, Preprocess
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.integrity import find_corrupt_files
from cnnlab.download.run import run_download
from cnnlab.preprocess.run import run_preprocess
from support.photos import PreparedDataset, write_class_directories


@pytest.fixture
def photos(working_directory):
    return write_class_directories(Path("data/photos"), {"a": 10, "b": 10})


def test_run_preprocess_writes_its_outputs_and_logs_a_summary(photos):
    config = Config(data=Data(name=photos.name), preprocess=Preprocess(size=16))
    experiment, messages = Experiment(config, artifacts_directory=Path("custom")), []
    run_download(experiment, lambda message: None)
    run_preprocess(experiment, messages.append)
    assert "\n".join(messages).splitlines() == [
        "20 files: 20 used, 0 litter, 0 rejected.",
        "Classes: a 10, b 10.",
        "Splits: train 14, validation 2, test 4.",
        f"16 x 16 px, RGB. Every file: {Path('custom/audit/files.csv')}",
    ]
    assert find_corrupt_files(Path("custom/preprocess")) == []
    assert Path("custom/preprocess.png").is_file() and Path("custom/audit/files.csv").is_file()


def test_test_digest_depends_on_the_split_but_not_on_the_size(photos):
    default, resized, reseeded = (
        PreparedDataset(photos, **options).dataset.metadata
        for options in ({}, {"size": 20, "validation": 0}, {"split_seed": 1})
    )
    assert default.test_digest == resized.test_digest != reseeded.test_digest
    assert default.digest != resized.digest


def test_size_that_exceeds_the_free_disk_space_is_rejected(photos, monkeypatch):
    usage = shutil.disk_usage(photos)._replace(free=20 * 1000**2 * 3 - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(UserError, match=r"preprocess\.size is 1000, which needs"):
        PreparedDataset(photos, size=1000)
