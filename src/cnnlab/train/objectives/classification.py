"""A per-image loss on class logits, over shuffled batches."""

from collections.abc import Iterator
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cnnlab.augment.balance import compute_class_weights, list_epoch_samples
from cnnlab.core.config import Split
from cnnlab.models.device import copy_to_device
from cnnlab.models.model import Model
from cnnlab.train.batches import Chunk, compute_batch_sizes
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import Forward, Objective, stack_scores

VALUES_PER_CHUNK = 2**20  # 4 MB of float32 input


class ClassificationObjective(Objective):
    is_capturable = True

    def __init__(self, job: Job, model: Model, seed: int) -> None:
        super().__init__(job, model, seed)
        labels = job.dataset.get_labels("train")
        samples = list_epoch_samples(labels, job.balance)
        self.images, self.labels = self.images.select(samples), labels[samples]
        batch_sizes = compute_batch_sizes(len(samples), self.train_config.batch_size)
        self.batch_sizes = batch_sizes[: self.train_config.steps or None]
        self.samples_per_epoch, self.steps_per_epoch = sum(self.batch_sizes), len(self.batch_sizes)
        self.compute_image_losses = resolve_name(self.train_config.loss_spec.criterion)
        weights = compute_class_weights(self.labels, job.balance)
        self.class_weights = None if weights is None else copy_to_device(weights, model.device)

    def iterate_chunks(self, seed: int, epoch: int) -> Iterator[Chunk]:
        order = np.random.default_rng([seed, epoch]).permutation(len(self.labels))
        batch_size = self.train_config.batch_size
        steps_per_chunk = max(1, VALUES_PER_CHUNK // (batch_size * self.images[0].size))
        for first_step in range(0, self.steps_per_epoch, steps_per_chunk):
            batch_sizes = self.batch_sizes[first_step : first_step + steps_per_chunk]
            indices = order[first_step * batch_size :][: sum(batch_sizes)]
            yield Chunk(indices, self.labels[indices], batch_sizes)

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        if smoothing := self.train_config.label_smoothing:
            losses = F.cross_entropy(outputs, targets, reduction="none", label_smoothing=smoothing)
        else:
            losses = self.compute_image_losses(outputs, targets)
        weighted = losses if self.class_weights is None else losses * self.class_weights[targets]
        return weighted.mean(), stack_scores(losses, outputs.argmax(1) == targets)

    def evaluate_split(self, split: Split, forward: Forward) -> np.ndarray | None:
        labels = torch.from_numpy(self.dataset.get_labels(split))
        if not len(labels):
            return None
        logits = self.model.compute_outputs(self.dataset.get_images(split), forward)
        losses = self.compute_image_losses(logits, labels)
        return stack_scores(losses, logits.argmax(1) == labels).numpy()
