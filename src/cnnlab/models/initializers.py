"""The default weight initialization."""

from typing import cast

from torch import Tensor, nn

from cnnlab.core.config import Train

PAIR_INITIAL_LOGIT = 4  # for equal embeddings; it is 0 if every feature differs by 1


def initialize_xavier(layer: nn.Conv2d | nn.Linear, name: str, train_config: Train) -> None:
    """Xavier uniform, as in Keras and the batch-norm article."""
    if name.endswith(".weigh"):
        # WeightedL1Head: with random signs, half of the features would learn to separate matches.
        nn.init.constant_(layer.weight, -PAIR_INITIAL_LOGIT / layer.weight.numel())
        nn.init.constant_(cast(Tensor, layer.bias), PAIR_INITIAL_LOGIT)
        return
    nn.init.xavier_uniform_(layer.weight)
    if layer.bias is not None:
        nn.init.constant_(layer.bias, train_config.bias_init)
