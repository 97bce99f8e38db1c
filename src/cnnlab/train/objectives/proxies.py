"""Metric learning against one learned proxy vector per identity."""

from collections.abc import Iterator
from pkgutil import resolve_name

import numpy as np
from torch import Tensor

from cnnlab.models.model import Model
from cnnlab.train.batches import Chunk, compute_batch_sizes
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import stack_scores
from cnnlab.train.objectives.one_shot import OneShotObjective


class ProxyObjective(OneShotObjective):
    def __init__(self, job: Job, model: Model, seed: int) -> None:
        super().__init__(job, model, seed)
        self.batch_sizes = compute_batch_sizes(len(self.labels), self.train_config.batch_size)
        self.samples_per_epoch, self.steps_per_epoch = len(self.labels), len(self.batch_sizes)
        identity_count = len(model.inputs.classes) * self.dihedral_count
        criterion_class = resolve_name(self.train_config.loss_spec.criterion)
        self.criterion = criterion_class(identity_count, model.output_layer.in_features)
        self.criterion.to(model.device)

    def iterate_chunks(self, seed: int, epoch: int) -> Iterator[Chunk]:
        rng = np.random.default_rng([seed, epoch])
        order = rng.permutation(self.samples_per_epoch)
        for indices in np.split(order, np.cumsum(self.batch_sizes)[:-1]):
            dihedral_indices = np.sort(rng.integers(self.dihedral_count, size=len(indices)))
            yield Chunk(
                indices,
                self.labels[indices] * self.dihedral_count + dihedral_indices,
                dihedral_indices=dihedral_indices.tolist() if self.train_config.turns else None,
            )

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        losses, correct = self.criterion(outputs, targets)
        return losses.mean(), stack_scores(losses, correct)
