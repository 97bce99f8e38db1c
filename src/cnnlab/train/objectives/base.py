"""An objective gives the loop its batches, its loss, and its scores on held-out images."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor, nn

from cnnlab.core.config import Split, Train
from cnnlab.models.model import Model
from cnnlab.train.batches import Chunk
from cnnlab.train.job import Job

Forward = Callable[[Tensor], Tensor]
Losses = Iterator[tuple[Tensor, Tensor]]


class Objective(ABC):
    is_capturable = False  # whether a step can be compiled or captured: fixed shapes, no host reads
    supports_distributed = True
    samples_per_epoch: int  # images or pairs
    steps_per_epoch: int
    forward: Forward  # for training

    def __init__(self, job: Job, model: Model, seed: int) -> None:
        self.dataset, self.train_config = job.dataset, job.train_config
        self.images = job.dataset.get_images("train")
        self.criterion = nn.Module()  # holds trainable parameters that are not part of the model
        self.set_model(model)

    def set_model(self, model: Model) -> None:
        self.model, self.forward = model, model.network

    @classmethod
    def estimate_samples_per_epoch(cls, job: Job) -> int:
        """For the execution plan, which is selected before a model exists."""
        image_count = job.dataset.count_images("train")
        return min(image_count, job.train_config.steps * job.train_config.batch_size or image_count)

    @abstractmethod
    def iterate_chunks(self, seed: int, epoch: int) -> Iterator[Chunk]: ...

    @abstractmethod
    def compute_loss(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The batch's loss, and the `stack_scores` of its samples."""

    def iterate_losses(self, images: Tensor, targets: Tensor) -> Losses:
        """The optimizer steps after each loss. Most objectives have one."""
        with self.autocast():
            outputs = self.forward(images)
        yield self.compute_loss(outputs.float(), targets)

    def autocast(self) -> AbstractContextManager[object]:
        if self.train_config.precision != "bfloat16":
            return nullcontext()
        return torch.autocast(self.model.device.type, torch.bfloat16, cache_enabled=False)

    @abstractmethod
    def evaluate_split(self, split: Split, forward: Forward) -> np.ndarray | None:
        """Per-sample loss and correctness, in evaluation mode. None for an empty split."""


def resolve_objective(train_config: Train) -> type[Objective]:
    return resolve_name(train_config.model_spec.objective or train_config.loss_spec.objective)


def stack_scores(losses: Tensor, correct: Tensor) -> Tensor:
    return torch.stack([losses.detach(), correct.float()])
