"""Cache a frozen backbone's features, for all seeds, folds and runs on the same images."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import trange

from cnnlab.core.arrays import open_row_writer
from cnnlab.core.code_digest import compute_code_digest
from cnnlab.core.files import compute_digest
from cnnlab.models.model import Model, compute_weights_digest
from cnnlab.preprocess.dataset import Dataset


def attach_cached_features(dataset: Dataset, model: Model, cache_directory: Path) -> Dataset:
    """A dataset whose images are the backbone's features, for `model.get_head()`."""
    backbone, images = model.network[0], dataset.get_images()
    cache_key = compute_digest(
        dataset.metadata.images_digest,
        model.train_config.model,
        compute_weights_digest(backbone),
        compute_code_digest([Path(__file__).parent]),
        [model.device.type, version("torch"), version("timm")],
    )
    path, batch_size = cache_directory / f"{cache_key}.npy", model.inference_batch_size

    cache_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            feature_count = model.compute_outputs(images[:1], backbone).shape[1]
            with open_row_writer(path, (len(images), feature_count), np.float32) as append_rows:
                for start in trange(0, len(images), batch_size, desc="Features", disable=None):
                    batch = images[start : start + batch_size]
                    append_rows(model.compute_outputs(batch, backbone).numpy())
    return replace(dataset, features=path)
