"""Apply an execution mode to the eager training step."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor, nn
from torch.optim import Optimizer

from cnnlab.core.errors import UserError
from cnnlab.core.registry import SCHEDULES
from cnnlab.models.model import Model
from cnnlab.train.acceleration.capture import Step, validate_against_eager
from cnnlab.train.acceleration.convolutions import rewrite_convolutions
from cnnlab.train.acceleration.cuda_graph import capture_step
from cnnlab.train.acceleration.plan import ExecutionMode
from cnnlab.train.batches import load_batches
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import Forward, Objective


@dataclass(frozen=True)
class EagerStep:
    """The reference implementation of a step, and the state that it updates."""

    job: Job
    objective: Objective
    trainable: nn.Module
    optimizer: Optimizer

    def __call__(self, images: Tensor, targets: Tensor) -> Tensor:
        """Returns the batch's summed loss and correct count from before the update, as in Keras."""
        for loss, scores in self.objective.iterate_losses(images, targets):
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            totals = scores.sum(1)
        return totals

    @property
    def is_scheduled(self) -> bool:
        return SCHEDULES[self.job.train_config.schedule].factory is not None

    def load_example_batch(self) -> list[Tensor]:
        objective = self.objective
        chunk = next(objective.iterate_chunks(0, 0))
        batch = next(load_batches(chunk, objective.images, objective.model, self.job, 0, 0))
        return [tensor.clone() for tensor in batch]


def apply_eager(eager: EagerStep) -> tuple[Step, Forward]:
    return eager, eager.objective.model.network


def apply_compiled(eager: EagerStep) -> tuple[Step, Forward]:
    from cnnlab.train.acceleration.compiler import compile_forward, compile_step  # slow import

    model, batch = eager.objective.model, eager.load_example_batch()
    # make_fx traces plain functions only.
    step = compile_step(
        lambda images, targets: eager(images, targets),
        batch,
        eager.trainable,
        eager.optimizer,
        eager.is_scheduled,
    )
    images = model.prepare_batch(eager.objective.images[: model.inference_batch_size])
    return step, compile_forward(model.network.eval(), images)


def apply_rewritten_convolutions(eager: EagerStep) -> tuple[Step, Forward]:
    objective, original = eager.objective, eager.objective.model
    rewritten = replace(original, network=rewrite_convolutions(original.network))

    def bind_model(model: Model) -> Step:
        def step(images: Tensor, targets: Tensor) -> Tensor:
            objective.set_model(model)
            return eager(images, targets)

        return step

    fast_step, batch = bind_model(rewritten), eager.load_example_batch()
    step = validate_against_eager(
        fast_step, bind_model(original), batch, eager.trainable, eager.optimizer
    )
    objective.set_model(rewritten if step is fast_step else original)
    return apply_eager(eager)


def apply_cuda_graph(eager: EagerStep) -> tuple[Step, Forward]:
    batch = eager.load_example_batch()
    step = capture_step(eager, batch, eager.trainable, eager.optimizer, eager.is_scheduled)
    return step, eager.objective.model.network


def apply_distributed(eager: EagerStep) -> tuple[Step, Forward]:
    objective = eager.objective
    if not objective.supports_distributed:
        raise UserError(
            f"train.model {objective.train_config.model} does not support torchrun. "
            "Unset CNNLAB_TORCHRUN."
        )
    objective.forward, forward = eager.job.ranks.wrap_network(objective.model.network)
    return eager, forward


# Each returns the training step, and the forward pass for held-out images.
EXECUTION_MODES: dict[ExecutionMode, Callable[[EagerStep], tuple[Step, Forward]]] = {
    "eager": apply_eager,
    "compiled": apply_compiled,
    "rewritten_convolutions": apply_rewritten_convolutions,
    "cuda_graph": apply_cuda_graph,
    "distributed": apply_distributed,
}
