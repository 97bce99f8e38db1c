"""Binary cross-entropy on image pairs, as in Koch et al. 2015."""

import math
from collections.abc import Iterator
from pkgutil import resolve_name
from random import Random

import numpy as np
from torch import Tensor

from cnnlab.models.model import Model
from cnnlab.preprocess.episodes import Superclass
from cnnlab.train.batches import Chunk
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import stack_scores
from cnnlab.train.objectives.one_shot import OneShotObjective


def sample_pairs(superclasses: list[Superclass], pair_count: int, seed: int) -> np.ndarray:
    """Rows of two image indices and a match flag. Half match, and superclasses are balanced."""
    rng, pairs = Random(seed), []
    for index in range(pair_count):
        first, second = rng.sample(superclasses[index // 2 % len(superclasses)], 2)
        if index % 2:
            pairs.append([*rng.sample(first, 2), 1])
        else:
            pairs.append([rng.choice(first), rng.choice(second), 0])
    return np.array(pairs)


class PairObjective(OneShotObjective):
    """A fixed set of pairs, plus augment.copies fixed copies, augmented image by image."""

    def __init__(self, job: Job, model: Model, seed: int) -> None:
        super().__init__(job, model, seed)
        self.pairs = sample_pairs(self.superclasses, self.train_config.pairs, seed)
        self.has_copies = job.copies > 0
        self.samples_per_epoch = self.estimate_samples_per_epoch(job)
        self.steps_per_epoch = math.ceil(self.samples_per_epoch / self.train_config.batch_size)
        self.compute_pair_losses = resolve_name(self.train_config.loss_spec.criterion)

    @classmethod
    def estimate_samples_per_epoch(cls, job: Job) -> int:
        return job.train_config.pairs * (1 + job.copies)

    def iterate_chunks(self, seed: int, epoch: int) -> Iterator[Chunk]:
        order = np.random.default_rng([seed, epoch]).permutation(self.samples_per_epoch)
        batch_size = self.train_config.batch_size
        for start in range(0, self.samples_per_epoch, batch_size):
            samples = order[start : start + batch_size, None]
            pairs = self.pairs[samples[:, 0] % len(self.pairs)]
            augmentations = np.where(samples < len(self.pairs), -1, 2 * samples + [0, 1])
            # An image that several pairs use is embedded once.
            requested = np.stack([pairs[:, :2].ravel(), augmentations.ravel()], 1)
            unique, inverse = np.unique(requested, axis=0, return_inverse=True)
            yield Chunk(
                unique[:, 0],
                np.column_stack([inverse.reshape(-1, 2), pairs[:, 2]]),
                augmentation_indices=unique[:, 1] if self.has_copies else None,
                is_fixed=self.has_copies,
            )

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        first, second, is_match = targets.T
        embeddings = outputs.index_select(0, first), outputs.index_select(0, second)
        logits = self.model.output_layer.compute_logits(*embeddings)
        losses = self.compute_pair_losses(logits, is_match.float(), reduction="none")
        return losses.mean(), stack_scores(losses, (logits > 0) == is_match)
