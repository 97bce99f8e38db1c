import numpy as np
import torch

from cnnlab.core.config import Layer, Train
from cnnlab.models.build import build_network
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.optimizers import create_optimizer
from cnnlab.train.schedules import create_scheduler
from support.inputs import create_inputs


def test_koch_schedule_matches_the_published_update_rule():
    train_config = Train(
        model="koch_dense",
        loss="pair_cross_entropy",
        optimizer="sgd",
        lr=0.1,
        momentum=0.7,
        schedule="koch",
        epochs=20,
        layers={"dense": Layer(lr=0.3, momentum=0.9, l2=0.05)},
    )
    network = build_network(create_inputs(8), train_config).double()
    optimizer = create_optimizer(network, train_config)
    scheduler = create_scheduler(optimizer, train_config, steps_per_epoch=2)
    expected = {name: weights.detach().clone() for name, weights in network.named_parameters()}
    updates = dict.fromkeys(expected, 0)
    for epoch in np.repeat(range(4), 2):
        for name, parameter in network.named_parameters():
            parameter.grad = torch.randn_like(parameter)
            lr, final_momentum, l2 = (0.3, 0.9, 0.05) if name.startswith("dense") else (0.1, 0.7, 0)
            gradient = parameter.grad + 2 * l2 * expected[name] * name.endswith("weight")
            momentum = np.interp(epoch, [0, 2], [0.5, final_momentum])
            updates[name] = momentum * updates[name] - lr * 0.99**epoch * gradient
            expected[name] += updates[name]
        optimizer.step()
        scheduler.step()
    torch.testing.assert_close(dict(network.state_dict()), expected)


def test_training_loop_applies_the_schedule(digits, tmp_path):
    history = []
    for schedule in "constant", "one_cycle":
        train_config = Train(model="mlp", schedule=schedule, epochs=1, steps=4)
        train_model(Job(digits, train_config), 0, tmp_path / schedule, history.append)
    assert history[0]["validation_loss"] != history[1]["validation_loss"]
