"""Every use of MLflow's private modules, database tables and undocumented UI settings.

Check this module when upgrading MLflow.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

# Without these, the UI opens its views for generative AI instead of the table of runs.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
RUNS_PAGE_PATH = "/#/experiments/{experiment_id}/runs?workflowType=machine_learning"

ARTIFACT_URI_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def create_schema(database_uri: str, artifact_root: str) -> None:
    """Create the tables and disconnect. MlflowClient would cache an open connection."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(database_uri, artifact_root).engine.dispose()


def relocate_artifact_uris(database_file: Path, artifact_root: str, root_suffix: str) -> None:
    """In each stored URI, replace the prefix that ends in `root_suffix` with `artifact_root`.

    MLflow stores absolute URIs, and has no API to update them.
    """
    with closing(sqlite3.connect(database_file, timeout=30)) as connection, connection:
        for table, column in ARTIFACT_URI_COLUMNS:
            relative_path = f"substr({column}, instr({column}, :suffix) + length(:suffix))"
            connection.execute(
                f"UPDATE {table} SET {column} = :root || {relative_path} "
                f"WHERE instr({column}, :suffix) AND instr({column}, :root) != 1",
                {"root": artifact_root, "suffix": root_suffix},
            )
