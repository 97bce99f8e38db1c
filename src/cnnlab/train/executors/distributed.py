"""Data-parallel training under torchrun.

Each rank runs the network on a strided shard of a batch, and the outputs are gathered on all ranks.
Losses and scores therefore equal those of a single process, and objectives need no changes.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from cnnlab.core.errors import UserError

Forward = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    world_size: int = 1

    @property
    def is_rank_zero(self) -> bool:
        """Only rank 0 reads the checkpoint and writes files."""
        return self.rank == 0

    @property
    def batch_slice(self) -> slice:
        return slice(self.rank, None, self.world_size)

    def broadcast_from_rank_zero[T](self, read_value: Callable[[], T]) -> T:
        values: list[Any] = [read_value() if self.is_rank_zero else None]
        if self.world_size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def wrap_network(self, network: nn.Module) -> tuple[Forward, Forward]:
        """Forward passes for training, on this rank's shard, and for evaluation, on a batch."""
        for layer in network.modules():
            if type(layer) in (nn.BatchNorm1d, nn.BatchNorm2d):
                layer.forward = partial(apply_sync_batch_norm, layer, layer.forward)
            elif hasattr(layer, "running_mean") and is_trainable(layer):
                raise UserError(
                    f"torchrun cannot synchronize the batch statistics of {type(layer).__name__}. "
                    "Choose another train.model, or unset CNNLAB_TORCHRUN."
                )
        ddp_network = DistributedDataParallel(network)
        return (
            lambda images: self._gather_outputs(ddp_network(images)),
            lambda images: self._gather_outputs(network(images[self.batch_slice])),
        )

    def _gather_outputs(self, outputs: Tensor) -> Tensor:
        batch_size = int(AllReduceSum.apply(torch.tensor(len(outputs), device=outputs.device)))
        padded_outputs = outputs.new_zeros(batch_size, *outputs.shape[1:])
        padded_outputs[self.batch_slice] = outputs
        return AllReduceSum.apply(padded_outputs)


class AllReduceSum(torch.autograd.Function):
    """Its backward pass scales each shard's gradient by world_size, which DDP's mean cancels."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        distributed.all_reduce(total := values.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return AllReduceSum.forward(ctx, grad)


def is_trainable(layer: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in layer.parameters())


def apply_sync_batch_norm(layer: Any, local_forward: Forward, inputs: Tensor) -> Tensor:
    """Batch norm with statistics over all ranks. PyTorch's SyncBatchNorm requires GPUs."""
    if not layer.training:
        return local_forward(inputs)
    values, axes = inputs.float().movedim(1, -1), [*range(inputs.ndim - 1)]
    value_count = AllReduceSum.apply(values.new_tensor(values.shape[:-1].numel()))
    mean = AllReduceSum.apply(values.sum(axes)) / value_count
    variance = AllReduceSum.apply((values - mean).square().sum(axes)) / value_count
    with torch.no_grad():
        layer.running_mean.lerp_(mean, layer.momentum)
        layer.running_var.lerp_(variance * value_count / (value_count - 1), layer.momentum)
        layer.num_batches_tracked += 1
    values = (values - mean) * (variance + layer.eps).rsqrt()
    values = values if layer.weight is None else values * layer.weight
    return (values if layer.bias is None else values + layer.bias).movedim(-1, 1)


@contextmanager
def join_process_group(device: torch.device) -> Iterator[Ranks]:
    """Outside torchrun, world_size is 1."""
    if not distributed.is_torchelastic_launched():
        yield Ranks()
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
