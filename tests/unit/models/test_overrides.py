import pytest
import torch
from torch import nn

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.core.registry import MODELS
from cnnlab.core.schema import parse_schema
from cnnlab.models.build import build_network
from support.inputs import create_inputs


def list_layer_types(network):
    return [type(layer) for layer in network.modules()]


@pytest.mark.parametrize("model", ["lenet5", "convnet", "plain_cnn", "digits_quick"])
def test_all_activations_and_pooling_layers_are_replaced(model):
    size = MODELS[model].min_input_size
    old_types = list_layer_types(build_network(create_inputs(size), Train(model=model)))
    train_config = Train(model=model, activation="elu", pooling="average", dropout=0.3)
    network = build_network(create_inputs(size), train_config)
    new_types = list_layer_types(network)
    assert new_types.count(nn.ELU) == old_types.count(nn.Tanh) + old_types.count(nn.ReLU)
    assert new_types.count(nn.AvgPool2d) == sum("Pool" in old.__name__ for old in old_types)
    assert not {nn.Tanh, nn.ReLU, nn.MaxPool2d} & {*new_types}
    assert network.output[-2].p == 0.3 and network(torch.rand(2, 1, size, size)).shape == (2, 10)


def test_average_pooling_follows_the_activation():
    network = build_network(create_inputs(26), Train(model="convnet", pooling="average"))
    assert list_layer_types(network.conv1)[1:] == [nn.Conv2d, nn.ReLU, nn.AvgPool2d]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "mlp", "pooling": "max"}, "mlp has no pooling"),
        ({"model": "lenet1998", "activation": "relu"}, "lenet1998 has no activation"),
        ({"model": "lenet1998", "batchnorm": True}, "batch norm is unsupported"),
        ({"model": "timm/resnet18", "activation": "elu"}, "activation and pooling to default"),
        ({"model": "capsules", "dropout": 0.1}, "dropout to 0"),
        ({"model": "ensnet", "loss": "triplet"}, "its own output layer"),
        ({"loss": "sigmoid_mse", "label_smoothing": 0.1}, "needs train.loss cross_entropy"),
        ({"loss": "rbf_map"}, "lenet1998"),
        ({"loss": "triplet", "steps": 5}, "train.steps needs train.loss"),
        ({"dropout": 1}, "less than 1"),
    ],
)
def test_incompatible_option_is_rejected(options, message):
    with pytest.raises(UserError, match=message):
        build_network(create_inputs(32), parse_schema(Train, options, "params.yaml"))
