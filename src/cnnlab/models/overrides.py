"""Replace a network's activations and pooling layers, per train.activation and train.pooling."""

from collections.abc import Callable
from itertools import pairwise

from torch import nn

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU}
POOLING_LAYERS = {"average": nn.AvgPool2d, "max": nn.MaxPool2d}
ACTIVATION_TYPES = (*ACTIVATIONS.values(), nn.GELU, nn.SiLU)
BATCHNORM_TYPES = (nn.BatchNorm1d, nn.BatchNorm2d)


def apply_layer_overrides(network: nn.Module, train_config: Train) -> None:
    def replace_layers(
        key: str, layer_types: tuple[type, ...], create_replacement: Callable[..., nn.Module]
    ) -> None:
        layers = {
            name: layer
            for name, layer in network.named_modules(remove_duplicate=False)
            if isinstance(layer, layer_types)
        }
        if not layers:
            raise UserError(
                f"{train_config.model} has no {key} layer that can be replaced. "
                f"Set train.{key} to default."
            )
        for name, layer in layers.items():
            network.set_submodule(name, create_replacement(layer))

    def create_activation(_: nn.Module) -> nn.Module:
        return ACTIVATIONS[train_config.activation]()

    def create_pooling(old: nn.MaxPool2d | nn.AvgPool2d) -> nn.Module:
        layer_type: Callable[..., nn.Module] = POOLING_LAYERS[train_config.pooling]
        return layer_type(old.kernel_size, old.stride, old.padding, ceil_mode=old.ceil_mode)

    if train_config.activation != "default":
        replace_layers("activation", ACTIVATION_TYPES, create_activation)
    if train_config.pooling == "average":
        move_activations_before_pooling(network)
    if train_config.pooling != "default":
        replace_layers("pooling", tuple(POOLING_LAYERS.values()), create_pooling)
    has_batchnorm = any(isinstance(layer, BATCHNORM_TYPES) for layer in network.modules())
    if train_config.batchnorm and not has_batchnorm:
        raise UserError(f"{train_config.model} adds no batch norm. Set train.batchnorm to false.")


def move_activations_before_pooling(network: nn.Module) -> None:
    """Max pooling commutes with a monotonic activation, but average pooling does not."""
    for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index, (pooling, activation) in enumerate(pairwise(list(block))):
            if isinstance(pooling, nn.MaxPool2d) and isinstance(activation, ACTIVATION_TYPES):
                block[index], block[index + 1] = activation, pooling
