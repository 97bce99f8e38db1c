"""An exponential moving average (EMA) of the weights, which is used for scoring and saving."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn


def create_ema(network: nn.Module, decay: float) -> AveragedModel | None:
    """The decay warms up to `decay`, so that the initial weights lose their influence early."""

    def update_average(averaged: Any, current: Any, update_count: Tensor | int) -> None:
        step = int(update_count)
        current_decay = min(decay, (1 + step) / (10 + step))
        get_ema_multi_avg_fn(current_decay)(averaged, current, update_count)

    return AveragedModel(network, multi_avg_fn=update_average, use_buffers=True) if decay else None


@contextmanager
def use_ema_weights(ema: AveragedModel | None, network: nn.Module) -> Iterator[None]:
    """Swaps in place, because a compiled forward pass refers to the network's tensors."""
    if ema is None:
        yield
        return
    training_state = copy.deepcopy(network.state_dict())
    network.load_state_dict(ema.module.state_dict())
    yield
    network.load_state_dict(training_state)
