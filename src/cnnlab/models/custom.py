"""Custom models: a file in models/ whose `build` returns a module from images to features."""

import ast
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_digest
from cnnlab.core.registry import CUSTOM_MODEL, get_model_spec
from cnnlab.models.initializers import initialize_xavier
from cnnlab.models.layers import Blocks
from cnnlab.preprocess.dataset import Inputs


def build_custom_blocks(inputs: Inputs, train_config: Train) -> tuple[Blocks, int]:
    """Each child of a Sequential becomes a block, which train.layers and the histograms name."""
    path = find_custom_model_file(train_config.model)
    with wrap_custom_model_errors(train_config.model):
        reject_project_imports(path)
        build = runpy.run_path(str(path)).get("build")
        body = build(inputs, train_config) if build else None
        if not isinstance(body, nn.Module):
            raise TypeError(
                "the file needs a function `build(inputs, settings)` that returns an nn.Module"
            )
        with torch.no_grad():
            features = body.eval()(torch.zeros(2, inputs.channels, inputs.size, inputs.size))
        if features.ndim != 2:
            raise TypeError(
                f"the output for an image has shape {[*features.shape[1:]]}, but must be a vector. "
                "End the module with nn.Flatten()"
            )
        if len([*body.named_parameters(remove_duplicate=False)]) > len([*body.parameters()]):
            raise TypeError(
                "a parameter is registered under two names. Register its layer once, and call it "
                "twice"
            )
    body.train()
    children = [*body] if type(body) is nn.Sequential else [body]
    blocks: Blocks = {
        f"block{number}": [*child] if type(child) is nn.Sequential else [child]
        for number, child in enumerate(children, 1)
    }
    return {"input": [Contiguous()], **blocks}, features.shape[1]


def initialize_layer(layer: nn.Conv2d | nn.Linear, name: str, train_config: Train) -> None:
    """Only the head. The custom model initializes the other layers."""
    if name.startswith("output"):
        initialize_xavier(layer, name, train_config)


class Contiguous(nn.Module):
    """Color images arrive in the channels-last memory format, on which `view` fails."""

    def forward(self, images: Tensor) -> Tensor:
        return images.contiguous()


def is_custom_model(model_name: str) -> bool:
    return get_model_spec(model_name) is CUSTOM_MODEL


def find_custom_model_file(model_name: str) -> Path:
    """Search sys.path, where MLflow puts a loaded model's code, and then the project."""
    for directory in (*map(Path, sys.path), Path.cwd(), *Path.cwd().parents):
        if (directory / model_name).is_file():
            return directory.resolve() / model_name
    raise UserError(f"train.model is {model_name}, but this project has no such file. Add it.")


def compute_custom_model_digest(model_name: str) -> str | None:
    """The digest of the source text, with normalized line endings. None for any other model."""
    if not is_custom_model(model_name):
        return None
    path = find_custom_model_file(model_name)
    return compute_digest(path.read_text(encoding="utf-8", errors="replace"))


def reject_project_imports(path: Path) -> None:
    """The digest covers only `path`, so an edit to a module that it imports would be undetected."""
    project_root = path.parents[1]
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        modules += [node.module or "models"] if isinstance(node, ast.ImportFrom) else []
        for package in (module.partition(".")[0] for module in modules):
            is_module = (project_root / f"{package}.py").exists()
            if (is_module or any((project_root / package).glob("*.py"))) and package != "cnnlab":
                raise ImportError(
                    f"{package} is part of the project, which a custom model must not import. "
                    "Move the imported code into this file"
                )


@contextmanager
def wrap_custom_model_errors(model_name: str) -> Iterator[None]:
    """Convert an exception to a UserError with the line in the model file, if there is one."""
    try:
        yield
    except Exception as error:
        if not is_custom_model(model_name) or isinstance(error, UserError | OSError):
            raise
        filename = str(find_custom_model_file(model_name))
        frames = traceback.extract_tb(error.__traceback__)
        line_numbers = [frame.lineno for frame in frames if frame.filename == filename]
        location = f"{model_name}, line {line_numbers[-1]}" if line_numbers else model_name
        raise UserError(f"{location}: {type(error).__name__}: {error}") from None
