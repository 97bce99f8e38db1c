"""The learning rate schedules of `core.registry.SCHEDULES`. Each steps once per batch."""

from pkgutil import resolve_name

from torch import Tensor
from torch.optim import Optimizer, lr_scheduler
from torch.optim.lr_scheduler import LRScheduler

from cnnlab.core.config import Train
from cnnlab.core.registry import SCHEDULES


def create_scheduler(
    optimizer: Optimizer, train_config: Train, steps_per_epoch: int
) -> LRScheduler | None:
    factory = SCHEDULES[train_config.schedule].factory
    return resolve_name(factory)(optimizer, train_config, steps_per_epoch) if factory else None


def create_cosine(optimizer: Optimizer, train_config: Train, steps_per_epoch: int) -> LRScheduler:
    return lr_scheduler.CosineAnnealingLR(optimizer, steps_per_epoch * train_config.epochs)


def create_cosine_restarts(
    optimizer: Optimizer, train_config: Train, steps_per_epoch: int
) -> LRScheduler:
    return lr_scheduler.CosineAnnealingWarmRestarts(
        optimizer, steps_per_epoch * train_config.period
    )


def create_time_based(
    optimizer: Optimizer, train_config: Train, steps_per_epoch: int
) -> LRScheduler:
    decay = train_config.decay
    return lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (1 + decay * step / steps_per_epoch))


def create_exponential(
    optimizer: Optimizer, train_config: Train, steps_per_epoch: int
) -> LRScheduler:
    return lr_scheduler.StepLR(optimizer, steps_per_epoch, 1 - train_config.decay)


def create_one_cycle(
    optimizer: Optimizer, train_config: Train, steps_per_epoch: int
) -> LRScheduler:
    max_rates = [group["lr"] for group in optimizer.param_groups]
    total_steps = steps_per_epoch * train_config.epochs
    return lr_scheduler.OneCycleLR(optimizer, max_rates, total_steps, cycle_momentum=False)


def create_koch(optimizer: Optimizer, train_config: Train, steps_per_epoch: int) -> LRScheduler:
    return KochSchedule(optimizer, steps_per_epoch, max(1, train_config.epochs // 10))


class KochSchedule(LRScheduler):
    """Each epoch, learning rates decay by 1%, and momentum rises from 0.5 to each layer's value."""

    DECAY = 0.99

    def __init__(self, optimizer: Optimizer, steps_per_epoch: int, ramp_epochs: int) -> None:
        self.steps_per_epoch, self.ramp_epochs = steps_per_epoch, ramp_epochs
        self.final_momenta = [group["momentum"] for group in optimizer.param_groups]
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        epoch_count = self.last_epoch // self.steps_per_epoch  # last_epoch counts steps
        return [rate * self.DECAY**epoch_count for rate in self.base_lrs]

    def step(self, epoch: int | None = None) -> None:
        super().step()
        epoch_count, step_in_epoch = divmod(self.last_epoch, self.steps_per_epoch)
        if step_in_epoch:
            return
        for group, momentum in zip(self.optimizer.param_groups, self.final_momenta, strict=True):
            group["momentum"] = 0.5 + (momentum - 0.5) * min(1, epoch_count / self.ramp_epochs)
        # Classical momentum keeps the previous update. PyTorch's would scale it with the new rate.
        for state in self.optimizer.state.values():
            state["momentum_buffer"] /= self.DECAY
