"""The model file format: safetensors, with a JSON header in its metadata."""

import json
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.core.files import atomic_write
from cnnlab.core.schema import Schema, parse_schema
from cnnlab.models.custom import compute_custom_model_digest
from cnnlab.preprocess.dataset import Inputs

FORMAT_VERSION = 1

StateDict = dict[str, Tensor]


class ModelFile(NamedTuple):
    inputs: Inputs
    train_config: Train
    weights: StateDict
    hub_config: str | None  # the architecture of an hf-hub: backbone, so that it loads offline


def write_model_file(path: Path, model_file: ModelFile) -> None:
    inputs, train_config, weights, hub_config = model_file
    header = {
        "version": FORMAT_VERSION,
        "inputs": inputs.model_dump(),
        "train": train_config.to_stored_dict(),
    }
    if code_digest := compute_custom_model_digest(train_config.model):
        header["code"] = code_digest
    if hub_config:
        header["hub_config"] = hub_config
    header["checksum"] = compute_checksum(header, weights)
    # One metadata key, because safetensors writes several in random order.
    content = save(weights, {"cnnlab": json.dumps(header)})
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(content)


def read_model_file(path: Path) -> ModelFile:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["cnnlab"])
        if header["version"] > FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer cnnlab. Upgrade cnnlab to load it.")
        weights = load_file(path)
        is_intact = header.pop("checksum") == compute_checksum(header, weights)
    except SafetensorError, KeyError, ValueError:
        is_intact = False
    if not is_intact:
        raise UserError(f"{path} is not a cnnlab model, or is corrupt. Restore it, or retrain.")
    inputs = parse_header_section(Inputs, header, "inputs", path)
    train_config = parse_header_section(Train, header, "train", path)
    if header.get("code") != compute_custom_model_digest(train_config.model):
        raise UserError(
            f"{train_config.model} has changed since {path} was trained. Restore it, or retrain."
        )
    return ModelFile(inputs, train_config, weights, header.get("hub_config"))


def parse_header_section[S: Schema](
    schema: type[S], header: dict[str, Any], section: str, path: Path
) -> S:
    """The checksum has matched, so an invalid key or value comes from a newer version."""
    try:
        return parse_schema(schema, header[section], section, fields_only=True)
    except UserError as error:
        # The rest of the message lists valid values, but the user cannot edit the header.
        cause = re.split(r"\.\s|, but ", str(error))[0]
        raise UserError(
            f"{path} has a setting that this version does not support ({cause}). "
            "Upgrade cnnlab to load it."
        ) from None


def compute_checksum(header: dict[str, Any], weights: StateDict) -> int:
    """safetensors has no checksum, so a flipped bit would silently change the predictions."""
    checksum = zlib.crc32(json.dumps([header, sorted(weights)]).encode())
    for _, tensor in sorted(weights.items()):
        checksum = zlib.crc32(tensor.cpu().flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
