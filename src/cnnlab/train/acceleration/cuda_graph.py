"""Capture a whole training step as a CUDA graph.

A GPU runs a small network's kernels faster than Python can launch them. A graph is one launch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from cnnlab.train.acceleration.capture import (
    LearningRateTensors,
    Step,
    restore_state_on_exit,
    validate_against_eager,
    warn_eager_fallback,
)

WARMUP_STEPS = 3  # the libraries and the optimizer allocate their memory in these


def capture_step(
    eager_step: Step,
    batch: Sequence[Tensor],
    network: nn.Module,
    optimizer: Optimizer,
    is_scheduled: bool,
) -> Step:
    """`batch` becomes the graph's input buffers. A batch of another shape runs in eager mode."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    rates, totals = LearningRateTensors(optimizer, is_scheduled, batch[0].device), None
    with restore_state_on_exit(network, optimizer), rates.substitute_rates():
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(WARMUP_STEPS):
                eager_step(*batch)
        try:
            with torch.cuda.graph(graph, stream=stream):
                totals = eager_step(*batch)
        except RuntimeError as error:  # for example, a custom model reads a value on the host
            totals = None
            optimizer.zero_grad()
            warn_eager_fallback(error)
    if totals is None:
        return eager_step

    def replay_step(images: Tensor, targets: Tensor) -> Tensor:
        if images.shape != batch[0].shape:
            return eager_step(images, targets)
        batch[0].copy_(images)
        batch[1].copy_(targets)
        graph.replay()
        return totals.clone()

    graph_step = rates.wrap_step(replay_step)
    return validate_against_eager(graph_step, eager_step, batch, network, optimizer)
