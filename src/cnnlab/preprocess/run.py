"""The preprocess stage: build a Dataset from the download, and write its audit."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from cnnlab.core.arrays import open_row_writer, write_array
from cnnlab.core.config import Preprocess
from cnnlab.core.csv_io import write_csv
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import compute_digest, compute_file_digest, read_json, write_json
from cnnlab.core.integrity import write_checksums
from cnnlab.core.stage_settings import write_settings
from cnnlab.download.manifest import Download
from cnnlab.preprocess.audit import audit_images
from cnnlab.preprocess.audit_report import build_audit_report, build_file_table
from cnnlab.preprocess.components import find_components, link_equal_keys
from cnnlab.preprocess.dataset import (
    SPLIT_CODES,
    UNUSED_SPLIT_CODE,
    ArrayView,
    Dataset,
    DatasetMetadata,
    Inputs,
)
from cnnlab.preprocess.inventory import build_inventory
from cnnlab.preprocess.scaling import compute_histograms, fit_scaling
from cnnlab.preprocess.scan import scan_images
from cnnlab.preprocess.splits.history import HistoryStore, SplitHistory, find_history_store

MAX_UNUSED_FRACTION = 0.02  # below this, removing unused rows is not worth rewriting the array
MAX_PLOTTED_PIXELS = 2**24


def run_preprocess(experiment: Experiment, log: Callable[[str], None] = print) -> None:
    config = experiment.config.preprocess
    audit_directory = experiment.get_output_directory("audit")
    dataset = build_dataset(
        experiment.get_output_directory("download"),
        config,
        experiment.get_output_directory("preprocess"),
        audit_directory,
        find_history_store(experiment.config.data.name),
    )
    write_settings(experiment, "preprocess")
    write_checksums(dataset.directory)
    plot_scaling(experiment.get_figure_path("preprocess"), dataset, config.scaling)
    log("\n".join(read_json(audit_directory / "findings.json")["summary"]))
    mode = {1: "grayscale", 3: "RGB"}[dataset.inputs.channels]
    log(f"{config.size} x {config.size} px, {mode}. Every file: {audit_directory / 'files.csv'}")


def plot_scaling(path: Path, dataset: Dataset, scaling_name: str) -> None:
    from cnnlab.plots.scaling import draw_scaling  # build_dataset does not need Matplotlib

    inputs, images = dataset.inputs, dataset.get_images("train")
    stride = -(-len(images) * inputs.size**2 // MAX_PLOTTED_PIXELS)
    histograms = compute_histograms(images.select(np.arange(0, len(images), stride)))
    draw_scaling(path, histograms, inputs.offset, inputs.divisor, scaling_name, stride)


def build_dataset(
    download_directory: Path,
    config: Preprocess,
    output_directory: Path,
    audit_directory: Path | None = None,
    history_store: HistoryStore | None = None,
) -> Dataset:
    """`history_store` is None for a dataset that cannot change."""
    download, images_path = Download(download_directory), output_directory / "images.npy"
    scan = scan_images(download, config, images_path)
    with (
        history_store.update_history() if history_store else nullcontext(SplitHistory()) as history
    ):
        audit = audit_images(scan, config, history)
        scan.delete_temporary_files()
        report = build_audit_report(audit, config, scan.white_level)
        if audit_directory:
            write_json(audit_directory / "findings.json", report)
            write_csv(audit_directory / "files.csv", build_file_table(audit))
        if report["errors"]:
            hint = f" {audit_directory / 'files.csv'} lists every file." if audit_directory else ""
            raise UserError(report["errors"][0] + hint)

    is_used = (audit.splits != "").any(axis=1)
    channels = 3 if audit.images["has_color"][is_used].any() else 1
    rows = np.flatnonzero(is_used | (is_used.mean() > 1 - MAX_UNUSED_FRACTION))
    if history_store:  # by their first hashes, so that tagging a file does not change the order
        rows = rows[np.argsort(audit.images["hash"].to_numpy()[rows], kind="stable")]
        write_groups(output_directory, audit.images.iloc[rows], is_used.iloc[rows], config)
    inventory = build_inventory(audit.images, audit.splits, lists_images=history_store is not None)
    write_json(output_directory / "inventory.json", inventory.model_dump())
    images, splits = audit.images.iloc[rows], audit.splits.iloc[rows]
    classes = sorted(set(images["label"][splits[0] == "train"]))
    held_out = sorted(report["classes"].keys() - set(classes))
    compact_images(images_path, rows, channels)
    write_sample_files(output_directory, images, splits, classes + held_out)
    if (trials := download.read_official_trials()) is not None:
        test_paths = images["path"][splits[0] == "test"]
        write_array(output_directory / "runs.npy", compute_episode_indices(trials, test_paths))

    inputs = [
        fit_inputs(Dataset(output_directory, fold), config, classes, scan.white_level)
        for fold in range(config.folds)
    ]
    images_digest = compute_digest(images["resized_hash"].tolist(), channels)
    array_digests = [
        images_digest,
        compute_file_digest(output_directory / "labels.npy"),
        compute_file_digest(output_directory / "splits.npy"),
    ]
    test_images = pd.concat(images[splits[fold] == "test"] for fold in splits)
    metadata = DatasetMetadata(
        inputs=inputs,
        images_digest=images_digest,
        digest=compute_digest(array_digests, [fold_inputs.model_dump() for fold_inputs in inputs]),
        test_digest=compute_digest(test_images[["hash", "label"]].to_numpy().tolist()),
        held_out=held_out,
    )
    write_json(output_directory / "dataset.json", metadata.model_dump())
    return Dataset(output_directory)


def compact_images(path: Path, indices: np.ndarray, channels: int) -> None:
    """Rewrite the array with only the rows `indices`, and only its first `channels` channels."""
    stored_count, size, _, stored_channels = np.load(path, mmap_mode="r").shape
    if stored_channels != channels or not np.array_equal(indices, np.arange(stored_count)):
        images, chunk_size = ArrayView(path, indices), max(1, 2**22 // size**2)
        with open_row_writer(path, (len(indices), size, size, channels)) as write_rows:
            for start in range(0, len(images), chunk_size):
                write_rows(images[start : start + chunk_size][..., :channels])


def write_sample_files(
    output_directory: Path, images: pd.DataFrame, splits: pd.DataFrame, label_names: list[str]
) -> None:
    """Write the split, label and path of each row of images.npy."""
    codes = np.stack([splits[fold].map(SPLIT_CODES).fillna(UNUSED_SPLIT_CODE) for fold in splits])
    write_array(output_directory / "splits.npy", codes.astype(np.int8))
    labels = pd.Index(label_names).get_indexer(images["label"])
    write_array(output_directory / "labels.npy", labels.astype(np.int64))
    write_json(output_directory / "paths.json", images["path"].tolist())


def write_groups(
    output_directory: Path, images: pd.DataFrame, is_used: pd.Series, config: Preprocess
) -> None:
    """Write each row's sampling unit for confidence intervals, unless all are independent."""
    (path := output_directory / "groups.npy").unlink(missing_ok=True)
    if images["split_group"][is_used].duplicated().any():
        links = [link_equal_keys(images["split_group"])]
        if config.split_by == "identity":
            links.append(link_equal_keys(images["label"].where(is_used, "")))
        write_array(path, find_components(len(images), links))


def compute_episode_indices(trials: pd.DataFrame, test_paths: pd.Series) -> np.ndarray:
    """Return (support, query) indices into the test split, with shape (episodes, ways, 2)."""
    indices = pd.Series(range(len(test_paths)), test_paths)
    pairs = np.stack([indices[trials["support"]], indices[trials["query"]]], 1)
    return pairs.reshape(trials["run"].nunique(), -1, 2)


def fit_inputs(fold: Dataset, config: Preprocess, classes: list[str], white_level: int) -> Inputs:
    scalings = fit_scaling(fold.get_images("train"), config.scaling)
    return Inputs(
        classes=classes,
        channels=len(scalings),
        size=config.size,
        resize=config.resize,
        fit=config.fit,
        white=white_level,
        offset=[scaling.offset for scaling in scalings],
        divisor=[scaling.divisor for scaling in scalings],
    )
