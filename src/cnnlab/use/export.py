"""Export a model to ONNX, and validate the result in onnxruntime."""

import glob
import hashlib
import json
import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import torch
from onnxscript import ir
from torch import Tensor, nn

from cnnlab.core.errors import UserError
from cnnlab.models.losses import compute_confidences
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Dataset
from cnnlab.use.precision import use_float32

FORMAT_VERSION = 1
OPSET_VERSION = 20
MAX_EMBEDDED_BYTES = 2 * 10**9  # protobuf's limit is 2 GiB, which includes the graph
DIGEST_LENGTH = 12
CONFIDENCE_TOLERANCE = 1e-3
MAX_VALIDATION_IMAGES = 64


class InferenceModule(nn.Module):
    """Maps resized uint8 images to confidences, so that the ONNX graph includes the scaling."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.model = model.network, model

    def forward(self, images: Tensor) -> Tensor:
        logits = self.network(self.model.normalize_pixels(images).permute(0, 3, 1, 2))
        return compute_confidences(logits, self.model.train_config)


def select_validation_images(model_file: Path, model: Model) -> tuple[np.ndarray, str]:
    """Return the images on which to validate an export, and their kind: `test` or `random`.

    They are the workbench's test images if the model file is in a workbench with its input shape.
    """
    dataset = Dataset(model_file.resolve().parent.parent.parent / "preprocess")
    shape = (model.inputs.size, model.inputs.size, model.inputs.channels)
    if (dataset.directory / "dataset.json").exists() and dataset.get_images()[0].shape == shape:
        return dataset.get_images("test")[:MAX_VALIDATION_IMAGES], "test"
    rng = np.random.default_rng(0)
    return rng.integers(0, 256, (MAX_VALIDATION_IMAGES, *shape), np.uint8), "random"


def write_onnx(model: Model, path: Path, images: np.ndarray) -> float:
    """Return the largest difference between onnxruntime's and PyTorch's confidences on `images`."""
    onnx_model = convert_to_onnx(model, images.shape[1:])
    data_filename = compute_data_filename(onnx_model, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=path.parent) as staging_directory:
        staged_path = Path(staging_directory, path.name)
        ir.save(onnx_model, staged_path, format="protobuf", external_data=data_filename)
        max_difference = compute_max_difference(model, staged_path, images)
        if not max_difference <= CONFIDENCE_TOLERANCE:  # also rejects NaN
            raise UserError(
                f"{path} was not written: a confidence in onnxruntime differs from PyTorch's by "
                f"{max_difference:.2g}, over the tolerance of {CONFIDENCE_TOLERANCE:g}. "
                "Use the model with `cnnlab predict`, or train another model."
            )
        if data_filename:
            staged_path.with_name(data_filename).replace(path.with_name(data_filename))
        staged_path.replace(path)
    for data_file in list_data_files(path):
        if data_file.name != data_filename:
            data_file.unlink()
    return max_difference


def convert_to_onnx(model: Model, image_shape: tuple[int, ...]) -> ir.Model:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            InferenceModule(model).eval(),
            (torch.zeros(3, *image_shape, dtype=torch.uint8),),
            input_names=["images"],
            output_names=["confidences"],
            dynamic_shapes=[{0: torch.export.Dim("batch")}],
            opset_version=OPSET_VERSION,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():  # their stack traces contain local paths
        node.metadata_props.clear()
    program.model.metadata_props.update(
        version=str(FORMAT_VERSION),
        classes=json.dumps(model.inputs.classes),
        inputs=model.inputs.model_dump_json(),
    )
    return program.model


def compute_data_filename(onnx_model: ir.Model, path: Path) -> str | None:
    """The name of the external data file, or None if the weights fit in `path`.

    It has the weights' digest, so `path` never refers to the weights of another export, even if
    the process is killed between the two renames.
    """
    initializers = [value for graph in onnx_model.graphs() for value in graph.initializers.values()]
    tensors = [value.const_value for value in initializers if value.const_value is not None]
    if sum(tensor.nbytes for tensor in tensors) <= MAX_EMBEDDED_BYTES:
        return None
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(np.ascontiguousarray(tensor.numpy()).data)
    return f"{path.name}.{digest.hexdigest()[:DIGEST_LENGTH]}.data"


def list_data_files(path: Path) -> list[Path]:
    """The external data files of exports to `path`."""
    return [*path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * DIGEST_LENGTH}.data")]


def compute_max_difference(model: Model, onnx_path: Path, images: np.ndarray) -> float:
    session = onnxruntime.InferenceSession(onnx_path, providers=["CPUExecutionProvider"])
    batches = np.split(images, [1])  # two batch sizes, to exercise the dynamic dimension
    actual = np.concatenate([session.run(None, {"images": batch})[0] for batch in batches])
    with use_float32(model.device):
        expected = compute_confidences(model.compute_logits(images), model.train_config).numpy()
    return float(np.abs(actual - expected).max())
