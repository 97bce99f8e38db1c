from cnnlab.tracking.run_markers import find_orphaned_runs, lock_run_marker


def test_marker_is_reported_once_after_its_lock_is_released(working_directory):
    with lock_run_marker("key", "7"):
        assert list(find_orphaned_runs()) == []
    assert list(find_orphaned_runs()) == [("key", "7")]
    assert list(find_orphaned_runs()) == []


def test_markers_are_separate_for_each_tracking_uri(working_directory, monkeypatch):
    with lock_run_marker("key", "7"):
        pass
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other.db")
    assert list(find_orphaned_runs()) == []
