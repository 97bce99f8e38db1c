"""Compile a training step, from the forward pass to the optimizer update, to C++.

For a small network, most of an eager step is overhead. `torch.compile` would break the graph at
`backward` and evaluate its guards on every call, so the step is traced once and passed directly
to Inductor. This module and kernels.py use PyTorch's private APIs.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, _inductor, nn
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.optim import Optimizer

from cnnlab.train.acceleration.capture import (
    LearningRateTensors,
    Step,
    restore_state_on_exit,
    validate_against_eager,
    warn_eager_fallback,
)
from cnnlab.train.acceleration.kernels import DECOMPOSITIONS

INDUCTOR_OPTIONS = {
    "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-add
    "size_asserts": False,  # only the batch size varies, and `dispatch_batch` checks it
    "pattern_matcher": False,  # it rewrites `w - lr * (a @ b)` as addmm, and drops lr
    "fallback_random": True,  # dropout then draws the same masks as in eager mode
    "compile_threads": 1,  # the other cores are training other seeds
}

# This logger warns of a missing CUDA runtime even when compiling for the CPU.
logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)


def compile_step(
    step: Step,
    batch: Sequence[Tensor],
    network: nn.Module,
    optimizer: Optimizer,
    is_scheduled: bool,
) -> Step:
    """Compile `step` for the shape of `batch`. The network, optimizer and RNG keep their state."""
    learning_rates = LearningRateTensors(optimizer, is_scheduled, batch[0].device)
    with restore_state_on_exit(network, optimizer):
        step(*batch)  # optimizers allocate their state in the first step
        with enable_optimizer_capture(optimizer), learning_rates.substitute_rates():
            traced = make_fx(step, DECOMPOSITIONS)(*batch)
    compiled_step = learning_rates.wrap_step(compile_graph(traced, batch, step))
    return validate_against_eager(compiled_step, step, batch, network, optimizer)


def compile_forward(network: nn.Module, images: Tensor) -> Callable[[Tensor], Tensor]:
    with torch.no_grad():
        traced = make_fx(lambda batch: network(batch), DECOMPOSITIONS)(images)
    return compile_graph(traced, [images], network)


def compile_graph(
    traced: GraphModule, example_batch: Sequence[Tensor], eager: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    """The result calls `eager` for a batch whose size differs from that of `example_batch`."""
    graph, state = lift_state_to_inputs(traced)
    try:
        with torch.no_grad():
            compiled = _inductor.standalone_compile(
                graph,
                [*state, *example_batch],
                dynamic_shapes="from_example_inputs",
                options={"config_patches": INDUCTOR_OPTIONS},
            )
    except Exception as error:  # usually a missing C++ compiler, which is optional
        warn_eager_fallback(error)
        return eager
    batch_size = len(example_batch[0])

    def dispatch_batch(*batch: Tensor) -> Tensor:
        return compiled(*state, *batch) if batch[0].shape[0] == batch_size else eager(*batch)

    return dispatch_batch


def lift_state_to_inputs(traced: GraphModule) -> tuple[GraphModule, list[Tensor]]:
    """Replace the weights and optimizer state that `traced` refers to by graph inputs.

    Every seed then has the same graph, so all but the first hit Inductor's disk cache.
    """
    graph, first_node = traced.graph, next(iter(traced.graph.nodes))
    placeholders: dict[Tensor, Node] = {}
    for node in reversed(graph.nodes):
        # The optimizer emits profiler nodes, which make a graph uncacheable.
        if getattr(node.target, "namespace", "") == "profiler":
            graph.erase_node(node)
    for node in graph.find_nodes(op="get_attr"):
        tensor = getattr(traced, node.target)
        if tensor not in placeholders:
            with graph.inserting_before(first_node):
                placeholders[tensor] = graph.placeholder(f"state{len(placeholders)}")
        node.replace_all_uses_with(placeholders[tensor])
        graph.erase_node(node)
    return GraphModule({}, graph), [tensor.detach() for tensor in placeholders]


@contextmanager
def enable_optimizer_capture(optimizer: Optimizer) -> Iterator[None]:
    """Make Adam-family optimizers compute with their step count as a tensor, which is traceable."""
    for group in optimizer.param_groups:
        group["capturable"] = True
    with torch.compiler._compile_session_context():
        yield
    for group in optimizer.param_groups:
        group["capturable"] = False
