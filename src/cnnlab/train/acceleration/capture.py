"""For the accelerated modes: steps without side effects, and validation against eager mode."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

Step = Callable[[Tensor, Tensor], Tensor]

UPDATE_TOLERANCE = 0.05  # relative to the norm of the eager update
FALLBACK_WARNING = "Falling back to eager execution"


class LearningRateTensors:
    """Scheduled learning rates, in tensors that a captured step reads. Constant rates need none."""

    def __init__(self, optimizer: Optimizer, is_scheduled: bool, device: torch.device) -> None:
        self.groups = optimizer.param_groups if is_scheduled else []
        # Unfused SGD converts a tensor learning rate to a float unless it requires a gradient.
        self.tensors = [
            torch.tensor(group["lr"], device=device, requires_grad=device.type == "cpu")
            for group in self.groups
        ]

    @contextmanager
    def substitute_rates(self) -> Iterator[None]:
        rates = [group["lr"] for group in self.groups]
        for group, tensor in zip(self.groups, self.tensors, strict=True):
            group["lr"] = tensor
        try:
            yield
        finally:
            for group, rate in zip(self.groups, rates, strict=True):
                group["lr"] = rate

    def wrap_step(self, step: Step) -> Step:
        """Copy the current learning rates into the tensors before each step."""
        pairs = list(zip([tensor.detach() for tensor in self.tensors], self.groups, strict=True))

        def update_rates_and_step(images: Tensor, targets: Tensor) -> Tensor:
            for tensor, group in pairs:
                tensor.fill_(group["lr"])
            return step(images, targets)

        return update_rates_and_step if pairs else step


def validate_against_eager(
    fast_step: Step,
    eager_step: Step,
    batch: Sequence[Tensor],
    network: nn.Module,
    optimizer: Optimizer,
) -> Step:
    """`fast_step` if it updates the weights as `eager_step` does, and otherwise `eager_step`."""

    def compute_updated_weights(step: Step) -> list[Tensor]:
        with restore_state_on_exit(network, optimizer):
            step(*batch)
            return copy_weights(network)

    initial = copy_weights(network)
    expected, actual = compute_updated_weights(eager_step), compute_updated_weights(fast_step)
    if all(is_same_update(*weights) for weights in zip(initial, expected, actual, strict=True)):
        return fast_step
    warn_eager_fallback("the accelerated step disagrees with the eager step.")
    return eager_step


def warn_eager_fallback(cause: object) -> None:
    first_line = str(cause).partition("\n")[0]
    warnings.warn(f"{FALLBACK_WARNING}, which is slower: {first_line:.200}", stacklevel=1)


def copy_weights(network: nn.Module) -> list[Tensor]:
    """Without biases, whose gradient before a batch norm is only rounding error."""
    return [parameter.detach().clone() for parameter in network.parameters() if parameter.ndim > 1]


def is_same_update(initial: Tensor, expected: Tensor, actual: Tensor) -> bool:
    tolerance = UPDATE_TOLERANCE * expected.dist(initial) + 1e-7 * initial.norm()
    return bool(actual.dist(expected) <= tolerance)


@contextmanager
def restore_state_on_exit(network: nn.Module, optimizer: Optimizer) -> Iterator[None]:
    """Restores in place, because a captured step refers to these tensors."""

    def list_state_tensors() -> list[Tensor]:
        moments = [value for state in optimizer.state.values() for value in state.values()]
        return [*network.parameters(), *network.buffers(), *moments]

    saved = {tensor: tensor.detach().clone() for tensor in list_state_tensors()}
    with torch.random.fork_rng(devices=[*{tensor.device for tensor in saved if tensor.is_cuda}]):
        yield
    with torch.no_grad():
        for tensor in list_state_tensors():
            if tensor in saved:
                tensor.copy_(saved[tensor])
            else:  # new optimizer state starts at zero
                tensor.zero_()
