import pytest
import torch
from torch import nn

from cnnlab.core.config import Train
from cnnlab.models.build import build_network
from support.inputs import create_inputs


def test_koch_has_the_published_shapes_and_initialization():
    network = build_network(create_inputs(105), Train(model="koch", loss="pair_cross_entropy"))
    assert sum(parameter.numel() for parameter in network.parameters()) == 38_951_745
    shapes = [tuple(network[:end](torch.zeros(1, 1, 105, 105)).shape[1:]) for end in range(2, 7)]
    assert shapes == [(64, 48, 48), (128, 21, 21), (128, 9, 9), (256, 6, 6), (4096,)]
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            expected_std = 0.01 if isinstance(layer, nn.Conv2d) else 0.2
            assert layer.weight.std().item() == pytest.approx(expected_std, rel=0.05)
            assert layer.bias.mean().item() == pytest.approx(0.5, abs=0.05)
