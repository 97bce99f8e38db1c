from unittest.mock import Mock

import pytest

from cnnlab.tracking import store
from cnnlab.tracking.store import CircuitBreaker, get_tracking_uri


@pytest.mark.parametrize(
    ("configured_uri", "expected_uri"),
    [
        ("", "sqlite:///{root}/.cnnlab/mlflow.db"),
        ("sqlite:///custom.db", "sqlite:///{root}/custom.db"),
        ("sqlite:////srv/custom.db", "sqlite:////srv/custom.db"),
        ("http://127.0.0.1:5000", "http://127.0.0.1:5000"),
    ],
)
def test_relative_database_is_resolved_against_dvc_root(
    tmp_path, monkeypatch, configured_uri, expected_uri
):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", configured_uri)
    assert get_tracking_uri() == expected_uri.format(root=tmp_path.resolve())


def test_circuit_breaker_retries_after_a_cooldown(monkeypatch):
    monkeypatch.setattr(store, "time", clock := Mock())
    breaker, call_times = CircuitBreaker(), []

    def time_out_after_two_seconds():
        call_times.append(clock.monotonic())
        clock.monotonic.return_value += 2
        raise TimeoutError

    for seconds in range(25):
        clock.monotonic.return_value = seconds
        breaker.call_function(time_out_after_two_seconds)
    assert call_times == [0, 10, 20]


def test_move_is_detected_on_a_later_page_of_experiments(working_directory):
    class Page(list):
        token = None

    pages = {None: Page([Mock(artifact_location=store.get_artifact_root())])}
    pages[None].token = "second"
    pages["second"] = Page([Mock(artifact_location="file:///old/.cnnlab/mlruns")])
    assert store.has_project_moved(Mock(search_experiments=lambda _, page_token: pages[page_token]))
