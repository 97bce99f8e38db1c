"""Build the network that a recipe names, as a sequence of named blocks.

A builder returns its blocks and their feature count, and the loss selects the head. An architecture
with its own output layer returns no feature count.
"""

from collections import OrderedDict
from functools import partial
from pkgutil import resolve_name

from torch import nn

from cnnlab.core.config import Train
from cnnlab.models.model_file import ModelFile
from cnnlab.models.overrides import apply_layer_overrides
from cnnlab.preprocess.dataset import Inputs


def build_network(
    inputs: Inputs,
    train_config: Train,
    pretrained: bool = False,
    model_file: ModelFile | None = None,
) -> nn.Sequential:
    """A backbone loads its pretrained weights only if `pretrained`.

    `model_file` is the file whose weights the caller will load into the network.
    """
    spec = train_config.model_spec
    build_blocks = resolve_name(spec.builder)
    if spec.has_backbone:
        train_config = train_config.model_copy(update={"pretrained": pretrained})
        build_blocks = partial(build_blocks, model_file=model_file)
    blocks, feature_count = build_blocks(inputs, train_config)
    if not spec.has_output_layer:
        dropout = [nn.Dropout(train_config.dropout)] if train_config.dropout else []
        head = resolve_name(train_config.loss_spec.head)(feature_count, inputs)
        blocks.setdefault("output", []).extend([*dropout, head])
    network = nn.Sequential(
        OrderedDict((name, nn.Sequential(*layers)) for name, layers in blocks.items())
    )
    apply_layer_overrides(network, train_config)
    initialize_layer = resolve_name(spec.initializer)
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            initialize_layer(layer, name, train_config)
    return network
