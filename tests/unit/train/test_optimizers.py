import pytest

from cnnlab.core.config import Layer, Train
from cnnlab.core.errors import UserError
from cnnlab.models.build import build_network
from cnnlab.train.optimizers import create_optimizer
from support.inputs import create_inputs


def test_unknown_block_in_layers_gets_a_suggestion():
    layers = {"dens": Layer(lr=0.1)}
    train_config = Train(model="koch_dense", loss="pair_cross_entropy", layers=layers)
    with pytest.raises(UserError, match=r"train\.layers.*Did you mean 'dense'"):
        create_optimizer(build_network(create_inputs(8), train_config), train_config)
