"""Pretrained backbones, by their names in timm."""

from typing import Any

import torch
from torch import Tensor, nn

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.models.architectures.timm_sources import TimmSource, format_cause, resolve_timm_source
from cnnlab.models.initializers import initialize_xavier
from cnnlab.models.layers import Blocks
from cnnlab.models.model_file import ModelFile
from cnnlab.preprocess.dataset import Inputs


class Backbone(nn.Module):
    """From grayscale or RGB pixels in [0, 1] to features, normalized as in pretraining."""

    mean: Tensor
    sd: Tensor

    def __init__(self, source: TimmSource, frozen: bool, pretrained: bool) -> None:
        super().__init__()
        self.body = source.create_body(pretrained)
        self.hub_config = source.hub_config
        self.feature_count = get_feature_count(self.body)
        self.register_buffer("mean", torch.tensor(source.pretrained_config.mean).view(-1, 1, 1))
        self.register_buffer("sd", torch.tensor(source.pretrained_config.std).view(-1, 1, 1))
        self.is_frozen = frozen
        self.requires_grad_(not frozen)

    def forward(self, images: Tensor) -> Tensor:
        normalized = (images - self.mean) / self.sd
        return self.body(normalized.contiguous(memory_format=torch.channels_last))

    def train(self, mode: bool = True) -> Backbone:
        """A frozen backbone stays in evaluation mode, so its batch-norm statistics are fixed."""
        return super().train(mode and not self.is_frozen)


def get_feature_count(body: Any) -> int:
    return getattr(body, "head_hidden_size", None) or body.num_features


def get_pretrained_config(name: str) -> Any:
    return resolve_timm_source(name).pretrained_config


def check_declared_size(model_name: str, config: Any, size: int) -> None:
    """`config` is timm's PretrainedCfg, whose sizes are (channels, height, width)."""
    _, height, width = config.input_size
    if config.fixed_input_size and height != width:
        raise UserError(
            f"{model_name} needs images of {width} x {height} pixels, but preprocess.size gives "
            "square images. Select another train.model."
        )
    if config.fixed_input_size and size != width:
        raise UserError(f"preprocess.size is {size}, but {model_name} needs {width}.")
    if config.min_input_size and size < (min_size := max(config.min_input_size[1:])):
        raise UserError(f"preprocess.size is {size}, but {model_name} needs {min_size} or more.")


def check_forward_pass(model_name: str, backbone: Backbone, inputs: Inputs, config: Any) -> None:
    """Many architectures have a minimum size, or a divisor of it, that timm does not declare."""
    channels = max(inputs.channels, len(config.mean))  # normalization broadcasts grayscale images
    shape = (channels, inputs.size, inputs.size)
    try:
        with torch.no_grad():
            features = backbone.body.eval()(torch.zeros(1, *shape))
    except (AssertionError, IndexError, RuntimeError, ValueError, ZeroDivisionError) as error:
        raise UserError(
            f"preprocess.size is {inputs.size}, but {model_name} fails on an image of shape "
            f"{shape} ({format_cause(error)}). Use the shape of its pretraining, "
            f"{tuple(config.input_size)}."
        ) from None
    backbone.body.train()  # also clears the caches that attention layers fill in evaluation
    if features.shape != (1, backbone.feature_count):
        raise UserError(
            f"{model_name} returns features of shape {tuple(features.shape[1:])}, not a vector of "
            f"{backbone.feature_count}. Select a train.model with global pooling."
        )


def build_backbone(
    inputs: Inputs, train_config: Train, model_file: ModelFile | None
) -> tuple[Blocks, int]:
    """The size of a `model_file` is not checked: it has been trained at that size."""
    source = resolve_timm_source(
        train_config.backbone, model_file.hub_config if model_file else None
    )
    if not model_file:  # before the weights are downloaded
        check_declared_size(train_config.model, source.pretrained_config, inputs.size)
    backbone = Backbone(source, train_config.frozen, train_config.pretrained)
    if not model_file:
        check_forward_pass(train_config.model, backbone, inputs, source.pretrained_config)
    blocks: Blocks = {"backbone": [backbone]}
    feature_count = backbone.feature_count
    if train_config.frozen and train_config.task_spec.outputs_embeddings:
        # A cosine head has no parameters, so there would be nothing to train.
        blocks["projection"] = [nn.Linear(feature_count, feature_count, bias=False)]
    return blocks, feature_count


def initialize_layer(layer: nn.Conv2d | nn.Linear, name: str, train_config: Train) -> None:
    """Only the layers that cnnlab adds to the backbone."""
    if name.startswith("projection"):  # training starts from the backbone's cosine similarities
        nn.init.eye_(layer.weight)
    elif name.startswith("output"):
        initialize_xavier(layer, name, train_config)
