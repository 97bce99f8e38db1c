import time
from pathlib import Path

import pytest

from cnnlab.core.errors import UserError
from cnnlab.pipeline.guard import guard_stage
from support.photos import write_file


@pytest.fixture(autouse=True)
def create_project(working_directory, monkeypatch):
    Path("params.yaml").write_text("data: {name: mine}")
    write_file(Path("photos/1.png"), b"1")
    Path("data/mine").mkdir(parents=True)
    Path("data/mine/linked").symlink_to(working_directory / "photos")
    write_file(Path("code/stage.py"), b"")
    monkeypatch.setattr("cnnlab.pipeline.guard.locate_dependency", lambda _: Path("code"))
    monkeypatch.setattr("cnnlab.pipeline.guard.START_TIME_NS", time.time_ns())


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        ("params.yaml", b"data: {name: other}", "data.name"),
        ("photos/2.png", b"2", "data/mine"),
        ("code/stage.py", b"# edited", "code/stage.py"),
        ("code/new.py", b"", "code/new.py"),
    ],
)
def test_changed_input_fails_the_stage(path, content, expected):
    message = f"{expected}.* changed while the download stage ran"
    with pytest.raises(UserError, match=message), guard_stage("download", None):
        write_file(Path(path), content)


def test_other_changes_do_not_fail_the_stage():
    with guard_stage("download", None) as (experiment, _):
        Path("params.yaml").write_text("data: {name: mine}\ntrain: {lr: 0.5}")
        write_file(Path("photos/.DS_Store"), b"")
        Path("code/stage.py").touch()
    assert experiment.config.train.lr == 0.001
