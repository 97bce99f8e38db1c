"""Audit a dataset outside the pipeline, as download and preprocess do with default settings."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cnnlab.core.config import Preprocess
from cnnlab.download.ingest import ingest_images
from cnnlab.download.ingestion_history import assign_ingestion_batches, get_history_path
from cnnlab.download.manifest import Download
from cnnlab.preprocess.audit import audit_images
from cnnlab.preprocess.audit_report import build_audit_report, build_file_table
from cnnlab.preprocess.scan import scan_images
from cnnlab.preprocess.splits.history import HistoryStore, SplitHistory


def audit_path(path: Path) -> dict[str, Any]:
    """Return the audit report, with the status of each file under `files`."""
    preprocess_config = Preprocess(size=1)  # the resized images are discarded
    is_in_project = path.resolve() == Path("data", path.name).resolve()
    history = HistoryStore(path.name).read_history() if is_in_project else SplitHistory()
    with TemporaryDirectory() as temporary_directory:
        download = Download(Path(temporary_directory))
        entries = ingest_images(path, download.directory)
        assign_ingestion_batches(entries, get_history_path(path.name))
        download.write_manifest(entries, path)
        scanned = scan_images(download, preprocess_config, download.directory / "images.npy")
        audited = audit_images(scanned, preprocess_config, history)
    files = build_file_table(audited).to_dict("records")
    return build_audit_report(audited, preprocess_config, scanned.white_level) | {"files": files}
