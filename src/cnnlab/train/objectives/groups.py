"""Metric learning on batches with several images per identity."""

import math
from collections.abc import Iterator
from pkgutil import resolve_name
from random import Random

import numpy as np
import torch
from torch import Tensor

from cnnlab.core.registry import IMAGES_PER_IDENTITY
from cnnlab.models.model import Model
from cnnlab.train.batches import Chunk
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import stack_scores
from cnnlab.train.objectives.one_shot import OneShotObjective


class GroupObjective(OneShotObjective):
    """Each batch is sampled independently. An epoch has as many images as the training split.

    A batch takes whole superclasses, whose identities are the hardest to distinguish.
    """

    def __init__(self, job: Job, model: Model, seed: int) -> None:
        super().__init__(job, model, seed)
        identity_count = len(model.inputs.classes)
        self.way_count = min(self.train_config.batch_size // IMAGES_PER_IDENTITY, identity_count)
        batch_size = self.way_count * IMAGES_PER_IDENTITY
        self.steps_per_epoch = math.ceil(len(self.labels) / batch_size)
        self.samples_per_epoch = self.steps_per_epoch * batch_size
        self.criterion = resolve_name(self.train_config.loss_spec.criterion)()

    def iterate_chunks(self, seed: int, epoch: int) -> Iterator[Chunk]:
        rng = Random(f"{seed} {epoch}")
        superclass_count = min(self.way_count, len(self.superclasses))
        for step in range(self.steps_per_epoch):
            indices, dihedral_indices = [], []
            remaining_ways = self.way_count
            for superclass in rng.sample(self.superclasses, superclass_count):
                dihedral_index = rng.randrange(self.dihedral_count)
                for identity in rng.sample(superclass, min(remaining_ways, len(superclass))):
                    selected = rng.sample(identity, min(IMAGES_PER_IDENTITY, len(identity)))
                    indices += (selected * IMAGES_PER_IDENTITY)[:IMAGES_PER_IDENTITY]
                    dihedral_indices += [dihedral_index] * IMAGES_PER_IDENTITY
                    remaining_ways -= 1
            yield Chunk(
                np.array(indices),
                self.labels[indices] * self.dihedral_count + dihedral_indices,
                augmentation_indices=step * len(indices) + np.arange(len(indices)),
                dihedral_indices=dihedral_indices if self.train_config.turns else None,
            )

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """An image counts as correct if its nearest neighbor in the batch has its identity."""
        loss, embeddings = self.criterion(outputs, targets), outputs.detach()
        nearest = (embeddings @ embeddings.T).fill_diagonal_(-torch.inf).argmax(1)
        return loss, stack_scores(loss.expand(len(targets)), targets[nearest] == targets)
