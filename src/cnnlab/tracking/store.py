"""Connect to the MLflow tracking store, and tolerate its failures."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from cnnlab.core.files import atomic_write
from cnnlab.core.paths import get_state_directory
from cnnlab.tracking.client import ExperimentClient, iterate_search_results
from cnnlab.tracking.mlflow_internals import EXPERIMENT_TAGS, create_schema, relocate_artifact_uris

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE_SCHEME = "sqlite:///"
ARTIFACT_ROOT_SUFFIX = "/.cnnlab/mlruns"
ENVIRONMENT_DEFAULTS = {
    # By default, MLflow retries an unreachable server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "8",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
COOLDOWN_FACTOR = 4  # so failing calls take at most a fifth of the caller's time


def get_tracking_uri() -> str:
    """A relative SQLite path is resolved against the project, not a temporary copy of DVC's."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE_SCHEME}.cnnlab/mlflow.db"
    path = uri.removeprefix(SQLITE_SCHEME)
    if uri.startswith(SQLITE_SCHEME) and not Path(path).is_absolute():
        project_root = quote(get_state_directory().parent.as_posix(), safe="/: ")
        return f"{SQLITE_SCHEME}{project_root}/{path}"
    return uri


def get_database_path() -> Path:
    return get_state_directory() / "mlflow.db"


def get_artifact_root() -> str:
    return (get_state_directory() / "mlruns").as_uri()


def is_tracking_server() -> bool:
    return get_tracking_uri().startswith(("http:", "https:", "databricks"))


def get_store_lock() -> FileLock:
    get_state_directory().mkdir(exist_ok=True)
    return FileLock(get_state_directory() / "mlflow.lock")


def connect_experiment(name: str) -> ExperimentClient:
    """The MLflow experiment `name` is created if it is missing."""
    for variable, value in ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    with get_store_lock():  # concurrent schema creation crashes both processes
        client = create_client()
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            # A database defaults to the working directory, which may be temporary.
            location = None if is_tracking_server() else get_artifact_root()
            experiment_id = client.create_experiment(name, location, EXPERIMENT_TAGS)
            return ExperimentClient(client, experiment_id)
        return ExperimentClient(client, experiment.experiment_id)


def create_client() -> MlflowClient:
    """Only the default store is created and relocated here."""
    from mlflow import MlflowClient

    if os.environ.get("MLFLOW_TRACKING_URI"):
        return MlflowClient(get_tracking_uri())
    if not get_database_path().exists():
        create_database()
    client = MlflowClient(get_tracking_uri())
    if has_project_moved(client):
        relocate_artifact_uris(get_database_path(), get_artifact_root(), ARTIFACT_ROOT_SUFFIX)
    return client


def create_database() -> None:
    """Atomically, because MLflow cannot complete a schema whose creation was interrupted."""
    database_file = get_database_path()
    with atomic_write(database_file) as temporary_path:
        temporary_uri = get_tracking_uri().removesuffix(database_file.name) + temporary_path.name
        create_schema(temporary_uri, get_artifact_root())


def has_project_moved(client: MlflowClient) -> bool:
    """Whether an experiment's artifact location is under an earlier path of the project."""
    return any(
        ARTIFACT_ROOT_SUFFIX in experiment.artifact_location
        and not experiment.artifact_location.startswith(get_artifact_root())
        for experiment in iterate_search_results(client.search_experiments)
    )


@contextmanager
def warn_on_tracking_error() -> Iterator[None]:
    """The output files are the record, so a tracking error must not fail a stage."""
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        if os.environ.get("MLFLOW_TRACKING_URI"):  # the message could contain the URI's password
            cause = f"{type(error).__name__} from MLFLOW_TRACKING_URI"
        dvc_experiment = os.environ.get("DVC_EXP_NAME")
        remedy = f"dvc exp apply {dvc_experiment} && cnnlab ui" if dvc_experiment else "cnnlab ui"
        print(
            f"Warning: not logged to MLflow: {cause}. The result is safe; "
            f"`{remedy}` logs it later.",
            file=sys.stderr,
        )


class CircuitBreaker:
    """For calls whose work a later call repeats. It ignores a failure, and then skips calls for a
    cooldown that is proportional to the duration of the failed call."""

    def __init__(self) -> None:
        self._retry_time = -math.inf

    def call_function(self, function: Callable[[], object]) -> None:
        if (start_time := time.monotonic()) < self._retry_time:
            return
        try:
            function()
        except BaseException as error:  # after Ctrl-C, the cleanup must not wait for the store too
            end_time = time.monotonic()
            self._retry_time = end_time + COOLDOWN_FACTOR * (end_time - start_time)
            if not isinstance(error, Exception):
                raise
