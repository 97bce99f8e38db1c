"""The data, recipe and device of one training run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from cnnlab.augment.policy import Policy
from cnnlab.core.config import Balance, Config, Train
from cnnlab.core.paths import get_state_directory
from cnnlab.models.build import build_network
from cnnlab.models.device import configure_process, count_cores, select_device
from cnnlab.models.features import attach_cached_features
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Dataset
from cnnlab.train.executors.distributed import Ranks
from cnnlab.train.executors.processes import get_ray_address


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    train_config: Train
    policy: Policy = Policy([])
    device: torch.device = torch.device("cpu")
    balance: Balance = "none"
    copies: int = 0
    ranks: Ranks = Ranks()

    @cached_property
    def macs_per_step(self) -> int:
        """Multiply-accumulate operations in the forward pass of one batch."""
        if self.dataset.features:
            return 0
        inputs, layer_macs = self.dataset.inputs, []

        def record_macs(layer: nn.Conv2d | nn.Linear, _: object, output: Tensor) -> None:
            layer_macs.append(output.numel() * layer.weight[0].numel())

        with torch.random.fork_rng(devices=[]):  # initialization must not advance the seed's RNG
            network = build_network(inputs, self.train_config).eval()
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.register_forward_hook(record_macs)
        network(torch.zeros(1, inputs.channels, inputs.size, inputs.size))
        return sum(layer_macs) * self.train_config.batch_size


def create_job(
    config: Config,
    dataset: Dataset,
    transforms: list[Any],
    log: Callable[[str], None],
    ranks: Ranks,
) -> Job:
    device, augment = select_device(), config.augment
    if config.shares_features:
        log(f"Extracting the features of {config.train.model}, unless they are cached.")
        configure_process(count_cores())
        model = Model.create(dataset.inputs, config.train, device)
        dataset = attach_cached_features(dataset, model, get_state_directory() / "features")
    if (address := get_ray_address()) and ranks.world_size == 1:
        from cnnlab.train.executors.ray_cluster import select_cluster_device  # Ray is optional

        device = select_cluster_device(address)
    policy = Policy(transforms)
    return Job(dataset, config.train, policy, device, augment.balance, augment.copies, ranks)
