"""The optimizers that `core.registry.OPTIMIZERS` refers to."""

from pkgutil import resolve_name
from typing import Any

from torch import nn, optim

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.core.registry import OPTIMIZERS
from cnnlab.core.schema import format_suggestion

ParameterGroups = list[dict[str, Any]]


def create_optimizer(network: nn.Module, train_config: Train) -> optim.Optimizer:
    factory = resolve_name(OPTIMIZERS[train_config.optimizer].factory)
    return factory(build_parameter_groups(network, train_config), train_config)


def create_sgd(groups: ParameterGroups, train_config: Train) -> optim.Optimizer:
    return optim.SGD(
        groups,
        train_config.lr,
        train_config.momentum,
        weight_decay=train_config.weight_decay,
        fused=is_on_cuda(groups) or None,
    )


def create_adam(groups: ParameterGroups, train_config: Train) -> optim.Optimizer:
    return optim.Adam(
        groups, **get_adam_options(groups, train_config), fused=should_fuse(groups, train_config)
    )


def create_adamw(groups: ParameterGroups, train_config: Train) -> optim.Optimizer:
    return optim.AdamW(
        groups, **get_adam_options(groups, train_config), fused=should_fuse(groups, train_config)
    )


def create_radam(groups: ParameterGroups, train_config: Train) -> optim.Optimizer:
    return optim.RAdam(groups, **get_adam_options(groups, train_config))


def get_adam_options(groups: ParameterGroups, train_config: Train) -> dict[str, Any]:
    return {
        "lr": train_config.lr,
        "betas": tuple(train_config.betas),
        "eps": train_config.epsilon,
        "weight_decay": train_config.weight_decay,
        "capturable": is_on_cuda(groups),
    }


def is_on_cuda(groups: ParameterGroups) -> bool:
    return groups[0]["params"][0].is_cuda


def should_fuse(groups: ParameterGroups, train_config: Train) -> bool | None:
    """The fused kernel makes one pass over the weights, not seven. None is PyTorch's default."""
    return is_on_cuda(groups) or train_config.loss_spec.fused_optimizer or None


def build_parameter_groups(network: nn.Module, train_config: Train) -> ParameterGroups:
    """A weight group and a bias group per block in train.layers, and one group for the rest."""
    blocks = {
        name: parameters
        for name, block in network.named_children()
        if (parameters := [p for p in block.parameters() if p.requires_grad])
    }
    if unknown := [name for name in train_config.layers if name not in blocks]:
        suggestion = format_suggestion(unknown[0], list(blocks))
        raise UserError(
            f"train.layers: {train_config.model} trains no block {unknown[0]!r}. {suggestion}"
        )
    groups = []
    for name, layer in train_config.layers.items():
        overrides = layer.model_dump(include={"lr", "momentum"}, exclude_none=True)
        parameters = blocks.pop(name)
        decay = train_config.weight_decay + 2 * layer.l2  # the gradient of l2 * sum(w ** 2)
        weights, biases = (
            [p for p in parameters if p.ndim > 1],
            [p for p in parameters if p.ndim <= 1],
        )
        groups.append(overrides | {"params": weights, "weight_decay": decay})
        groups.append(overrides | {"params": biases})
    groups.append({"params": [p for parameters in blocks.values() for p in parameters]})
    return [group for group in groups if group["params"]]
