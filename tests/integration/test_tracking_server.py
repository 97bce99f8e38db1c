"""MLflow's server in a thread on loopback, with injected errors and one search result per page."""

import shutil
import threading
from contextlib import chdir
from wsgiref.simple_server import WSGIRequestHandler, make_server

import optuna
import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType

from cnnlab.core.config import Config
from cnnlab.core.study import load_experiment
from cnnlab.results.outcome_files import read_outcome
from cnnlab.tracking import store
from cnnlab.tracking.live import LiveRuns
from cnnlab.tracking.mlflow_internals import create_schema
from cnnlab.tracking.publish import publish_experiment
from cnnlab.tracking.search import SearchRuns
from cnnlab.tracking.ui import publish_all_experiments
from cnnlab.train.record import get_seed_records

pytestmark = [
    pytest.mark.xdist_group("tracking_server"),  # so that the server is imported once
    pytest.mark.filterwarnings("ignore:starlette.middleware.wsgi"),  # which MLflow imports
]


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class FaultyServer:
    """`get_error` maps a request's path to an HTTP status, or to None for no error."""

    def __init__(self, application, database_uri):
        self.application, self.client = application, MlflowClient(database_uri)
        self.get_error = lambda path: None

    def __call__(self, environ, start_response):
        if (status := self.get_error(environ["PATH_INFO"])) is None:
            return self.application(environ, start_response)
        if status == 504:  # a gateway timeout, after the server has applied the request
            self.application(environ, lambda *_: None)
        else:
            environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"] or 0))
        start_response(f"{status} Error", [("Content-Length", "0")])
        return []

    def list_runs(self, view_type=ViewType.ACTIVE_ONLY):
        """Oldest first."""
        experiments = self.client.search_experiments(ViewType.ALL)
        experiment_ids = [experiment.experiment_id for experiment in experiments]
        return self.client.search_runs(experiment_ids, "", view_type, order_by=["start_time"])

    def list_epochs(self, run):
        points = self.client.get_metric_history(run.info.run_id, "running_loss")
        return sorted(point.step for point in points)


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mlflow")
    create_schema(f"sqlite:///{directory}/empty.db", directory.as_uri())
    return directory / "empty.db"


@pytest.fixture
def server(first_run, empty_database, tmp_path, monkeypatch):
    from mlflow.server import app
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    class PaginatedStore(SqlAlchemyStore):
        def search_runs(self, experiment_ids, filter_string, run_view_type, max_results, **options):
            return super().search_runs(experiment_ids, filter_string, run_view_type, 1, **options)

    database_uri = f"sqlite:///{shutil.copy(empty_database, tmp_path)}"
    backend = PaginatedStore(database_uri, (tmp_path / "artifacts").as_uri())
    monkeypatch.setattr("mlflow.server.handlers._tracking_store", backend)
    monkeypatch.setattr("cnnlab.tracking.publish.log_model", lambda *_: None)  # it is slow
    monkeypatch.setattr(store, "COOLDOWN_FACTOR", 0)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))  # keeps the state directory out of first_run
    faulty_server = FaultyServer(app, database_uri)
    with make_server("127.0.0.1", 0, faulty_server, handler_class=QuietHandler) as http_server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{http_server.server_port}")
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        with chdir(first_run.root):
            yield faulty_server
        http_server.shutdown()


def create_epoch(epoch):
    return {"epoch": epoch, "running_loss": 1 / epoch}


def get_result_id():
    return read_outcome(load_experiment().outcome_file).result


def test_single_rate_limit_response_delays_no_epoch(server):
    with LiveRuns(load_experiment(), "key") as tracker:
        tracker.log_epoch(0, create_epoch(1))
        errors = iter([429])
        server.get_error = lambda path: next(errors, None)
        tracker.log_epoch(0, create_epoch(2))
        assert server.list_epochs(server.list_runs()[1]) == [1, 2]


@pytest.mark.parametrize(
    ("status", "path_suffix"), [(429, ""), (503, "log-batch"), (504, "log-batch"), (504, "create")]
)
def test_live_logging_resumes_after_outages_with_each_epoch_once(
    server, capsys, status, path_suffix
):
    def get_error(path):
        return status if epoch in (1, 2, 4, 5) and path.endswith(path_suffix) else None

    server.get_error, epoch = get_error, 1
    with LiveRuns(load_experiment(), "key") as tracker:
        tracker.connect()
        for epoch in range(1, 7):
            tracker.log_epoch(0, create_epoch(epoch))
        _, seed_run = server.list_runs()
        assert server.list_epochs(seed_run) == [1, 2, 3, 4, 5, 6]
    assert seed_run.data.params["seed"] == "0" and "Warning" not in capsys.readouterr().err


def test_search_logs_pending_trials_within_the_length_limits(server, tmp_path):
    def create_trial(number):
        attributes = {"changes": {"augment.policy": "x" * 7000}, "problem": "y" * 9000}
        trial = optuna.trial.create_trial(value=0.5, user_attrs=attributes)
        trial.number = number
        return trial

    config = Config()
    config = config.model_copy(update={"data": config.data.model_copy(update={"name": "z" * 300})})
    runs, server.get_error = SearchRuns("key", config), lambda path: 429
    runs.log_trials([create_trial(0)])
    server.get_error = lambda path: None
    runs.log_trials([create_trial(1)])
    parent, *trials = server.list_runs()
    assert parent.info.run_name == "search from lenet5 on " + "z" * 225 + "..."
    assert [run.info.run_name for run in trials] == ["trial 0", "trial 1"]
    assert trials[0].data.params["augment.policy"] == "x" * 5997 + "..."
    assert trials[0].data.tags["mlflow.note.content"] == "y" * 5997 + "..."


def test_deleted_runs_stay_deleted(server, capsys):
    publish_all_experiments()
    parent, *seed_runs = runs = server.list_runs()
    assert ["accuracy" in run.data.metrics for run in seed_runs] == [True, True], "on two pages"
    for run in runs:
        server.client.delete_run(run.info.run_id)
    publish_all_experiments()
    assert server.list_runs() == []

    server.client.delete_experiment(parent.info.experiment_id)
    publish_all_experiments()
    assert server.client.get_experiment(parent.info.experiment_id).lifecycle_stage == "deleted"
    with LiveRuns(load_experiment(), "new training") as tracker:
        tracker.log_epoch(0, create_epoch(1))
    assert len(server.list_runs()) == 2 and len(server.list_runs(ViewType.DELETED_ONLY)) == 3
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(("deleted_count", "expected_active_count"), [(1, 2), (3, 0)])
def test_runs_deleted_during_training_stay_deleted(
    server, capsys, deleted_count, expected_active_count
):
    experiment = load_experiment()
    # Without timings, the training key is the result id.
    with LiveRuns(experiment, get_result_id()) as tracker:
        for seed, record in get_seed_records(experiment).items():
            tracker.log_epoch(seed, record.read_history()[0])
        for run in server.list_runs()[-deleted_count:]:
            server.client.delete_run(run.info.run_id)
        tracker.finish_run(get_result_id())
    publish_experiment(experiment)
    publish_all_experiments()
    assert [run.info.status for run in server.list_runs()] == ["FINISHED"] * expected_active_count
    assert "Warning" not in capsys.readouterr().err
