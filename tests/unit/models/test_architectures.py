"""The architectures, against their papers and their registry entries."""

import warnings

import numpy as np
import pytest
import torch
from torch import nn

from cnnlab.core.config import Train
from cnnlab.core.registry import MODELS
from cnnlab.evaluate.profiling import build_layer_table
from cnnlab.models.architectures.lenet1998 import C3_CONNECTIONS, create_rbf_centers
from cnnlab.models.build import build_network
from cnnlab.models.model import Model
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import resolve_objective
from support.inputs import create_inputs

CPU = torch.device("cpu")
PADDED_MODELS = {"resnet", "conv6"}  # these also run below their min_input_size


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("name", "inputs", "expected_count"),
    [
        ("mlp", create_inputs(20), 123_310),
        ("lenet5", create_inputs(32), 61_706),
        ("lenet5_conv", create_inputs(32), 61_706),
        ("convnet", create_inputs(224, 3, "ab"), 1_548_674),
        ("lenet1998", create_inputs(28), 60_000),
        ("lenet1998", create_inputs(32), 60_000),
        ("plain_cnn", create_inputs(28), 26_100_490),
        ("capsules", create_inputs(28), 1_512_480 + 1_206),
    ],
)
def test_parameter_count_matches_the_publication(name, inputs, expected_count):
    assert count_parameters(build_network(inputs, Train(model=name))) == expected_count


# ensnet has 25 million parameters at any size, and the same shapes as ensnet_reduced.
@pytest.mark.parametrize("name", [name for name in MODELS if name != "ensnet"])
def test_min_input_size_is_the_smallest_that_runs(name):
    spec = MODELS[name]
    train_config = Train(model=name, batchnorm=spec.batchnorm == "optional")

    def compute_logits(size):
        network = build_network(create_inputs(size, 3, "abc"), train_config)
        return network(torch.rand(2, 3, size, size))

    for size in range(spec.min_input_size, spec.min_input_size + 5):
        assert compute_logits(size).shape == (2, 3)
    if spec.min_input_size > 1 and name not in PADDED_MODELS:
        with pytest.raises(RuntimeError), warnings.catch_warnings(action="ignore"):
            compute_logits(spec.min_input_size - 1)


def test_lenet5_has_batchnorm_between_tanh_and_pooling():
    network = build_network(create_inputs(32), Train(model="lenet5", batchnorm=True))
    for block in network.c1, network.c3:
        assert [*map(type, block)] == [nn.Conv2d, nn.Tanh, nn.BatchNorm2d, nn.AvgPool2d]
    assert sum("BatchNorm" in type(layer).__name__ for layer in network.modules()) == 2


def test_lenet1998_layers_match_the_paper():
    model = Model.create(create_inputs(28), Train(model="lenet1998"), CPU)
    blocks = build_layer_table(model, np.zeros((28, 28, 1), np.uint8)).groupby("block", sort=False)
    assert blocks["parameters"].sum().tolist() == [0, 156, 12, 1516, 32, 48120, 10164, 0]
    assert blocks["output"].last().tolist() == [
        *("1 x 32 x 32", "6 x 28 x 28", "6 x 14 x 14", "16 x 10 x 10", "16 x 5 x 5"),
        *("120", "84", "10"),
    ]
    scaled = model.network.input(torch.ones(1, 1, 28, 28))
    assert (scaled[0, 0, 0, 0], scaled[0, 0, 2, 2]) == pytest.approx((-0.1, 1.175))
    assert model.network.f6[1](torch.ones(1)).item() == pytest.approx(1, abs=1e-4)


def test_lenet1998_c3_follows_the_connection_table():
    c3 = build_network(create_inputs(28), Train(model="lenet1998")).c3
    jacobian = torch.autograd.functional.jacobian(c3, torch.rand(1, 6, 5, 5)).view(16, 6, 25)
    connections = ["".join(map(str, np.flatnonzero(row.any(1)))) for row in jacobian.numpy()]
    assert connections == C3_CONNECTIONS.split() and jacobian.count_nonzero() == 1500


@pytest.mark.parametrize("classes", ["0123456789", "abc"])
def test_lenet1998_assigns_each_rbf_center_to_its_class(classes):
    centers = create_rbf_centers(list(classes))
    assert centers.shape == (len(classes), 84) and (centers.abs() == 1).all()
    logits = build_network(create_inputs(28, 1, classes), Train(model="lenet1998")).output(centers)
    assert (logits.diagonal() == 0).all() and (logits < -20).sum() == logits.numel() - len(classes)


def test_ensnet_shapes_and_parameter_counts_match_the_paper():
    with torch.device("meta"):
        network = build_network(create_inputs(28), Train(model="ensnet"))
        feature_maps = network[:-1](torch.empty(2, 1, 28, 28))
    [heads] = network.output
    assert feature_maps.shape[1:] == (2000, 6, 6)
    assert [subnetwork[1].in_features for subnetwork in heads.subnetworks] == [200 * 36] * 10
    assert round(count_parameters(network[:-1]), -5) == 24_700_000
    assert round(count_parameters(network), -5) == 101_400_000


def test_ensnet_trains_the_cnn_and_the_subnetworks_alternately(digits):
    train_config = Train(model="ensnet_reduced")
    model = Model.create(digits.inputs, train_config, CPU)
    objective = resolve_objective(train_config)(Job(digits, train_config), model, 0)
    batch = model.prepare_batch(digits.get_images("train")[:4])
    parameters, names_by_loss = dict(model.network.named_parameters()), []
    for loss, _ in objective.iterate_losses(batch, torch.arange(4)):
        model.network.zero_grad()
        loss.backward()
        names_by_loss.append({name for name in parameters if parameters[name].grad is not None})
    subnetwork_names = {name for name in parameters if "subnetworks" in name}
    assert names_by_loss == [parameters.keys() - subnetwork_names, subnetwork_names]


def test_ensnet_predicts_the_majority_vote_of_its_heads():
    torch.manual_seed(0)
    [heads] = build_network(create_inputs(8, 1, "ab"), Train(model="ensnet_reduced")).eval().output
    feature_maps = torch.randn(200, 250, 1, 1)
    logits = torch.stack([heads.base(feature_maps), *heads.compute_subnetwork_logits(feature_maps)])
    majority = logits.argmax(2).mode(0).values
    assert torch.equal(heads(feature_maps).argmax(1), majority)
    assert not torch.equal(logits.softmax(2).mean(0).argmax(1), majority)


def test_capsule_branches_match_the_paper_and_receive_gradients():
    network = build_network(create_inputs(28), Train(model="capsules"))
    shapes = [tuple(branch.weight.shape) for branch in network.output[0].capsules]
    assert shapes == [(64, 22**2, 10), (112, 16**2, 10), (160, 10**2, 10)]
    network(torch.rand(3, 1, 28, 28)).logsumexp(1).sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters() if parameter.ndim > 1)
