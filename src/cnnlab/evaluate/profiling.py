"""Profile a model on one image: its layers and its latency."""

import statistics
import time

import numpy as np
import pandas as pd
import torch

from cnnlab.models.layers import list_layers
from cnnlab.models.model import Model

MAX_LATENCY_RUNS = 200
LATENCY_BUDGET_SECONDS = 1


@torch.no_grad()
def build_layer_table(model: Model, image: np.ndarray) -> pd.DataFrame:
    rows, activations = [], model.prepare_batch(image[None])
    for block_name, block in model.network.named_children():
        for layer in list_layers(block):
            activations = layer(activations)
            shape = " x ".join(map(str, activations.shape[1:]))
            parameter_count = sum(parameter.numel() for parameter in layer.parameters())
            rows.append((block_name, type(layer).__name__, shape, parameter_count))
    return pd.DataFrame(rows, columns=["block", "layer", "output", "parameters"])


def measure_latency_ms(model: Model, image: np.ndarray) -> float:
    """The median time from one resized image to its logits or embedding, on one thread."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    outputs_embeddings = model.train_config.task_spec.outputs_embeddings
    run_inference = model.compute_embeddings if outputs_embeddings else model.compute_logits
    durations: list[float] = []
    while len(durations) < MAX_LATENCY_RUNS and sum(durations) < LATENCY_BUDGET_SECONDS:
        start_time = time.perf_counter()
        run_inference(image[None])
        durations.append(time.perf_counter() - start_time)
    torch.set_num_threads(thread_count)
    return 1000 * statistics.median(durations)
