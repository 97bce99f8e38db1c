"""One-shot baselines, which use no training on other identities.

A method takes the support and query images of an episode, and returns scores shaped (query, way).
"""

from collections.abc import Sequence
from pkgutil import resolve_name

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn import functional as F

from cnnlab.compare.baselines.registry import BASELINES
from cnnlab.compare.baselines.result import BaselineResult
from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Dataset, Inputs
from cnnlab.preprocess.episodes import Episodes, compute_correctness

CLASSIFIER_CONFIG = Train(model="lenet5")
CLASSIFIER_STEPS = 60  # well after it has memorized 20 support images
INK_THRESHOLD = 128


def run_one_shot_baseline(
    name: str, dataset: Dataset, episodes: Episodes, seeds: Sequence[int]
) -> BaselineResult:
    correct = compute_baseline_correctness(name, dataset, episodes, seeds)
    return BaselineResult(correct=correct.astype(bool).tolist())


def compute_baseline_correctness(
    name: str, dataset: Dataset, episodes: Episodes, seeds: Sequence[int]
) -> np.ndarray:
    """Return correctness shaped (seed, trial), with a single row if the baseline is not seeded."""
    spec = BASELINES[name]
    score_episode = resolve_name(spec.method)
    images = dataset.get_images(episodes.split)
    rows = []
    for seed in seeds if spec.is_seeded else seeds[:1]:
        scores = [
            score_episode(images[indices[:, 0]], images[indices[:, -1]], dataset.inputs, seed)
            for indices in episodes.episode_indices
        ]
        rows.append(compute_correctness(np.array(scores)))
    return np.array(rows)


def score_by_pixel_distance(
    supports: np.ndarray, queries: np.ndarray, inputs: Inputs, seed: int
) -> np.ndarray:
    """The negative Euclidean distance."""
    query_vectors = torch.from_numpy(queries).flatten(1).double()
    support_vectors = torch.from_numpy(supports).flatten(1).double()
    return -torch.cdist(query_vectors, support_vectors).numpy()


def score_by_hausdorff_distance(
    supports: np.ndarray, queries: np.ndarray, inputs: Inputs, seed: int
) -> np.ndarray:
    """The negative Modified Hausdorff distance (Dubuisson and Jain 1994) of the centered ink."""

    def build_tree(image: np.ndarray) -> KDTree:
        points = np.argwhere(image.mean(2) < INK_THRESHOLD)
        return KDTree(points - points.mean(0) if len(points) else np.zeros((1, 2)))

    def compute_distance(query: KDTree, support: KDTree) -> float:
        return max(query.query(support.data)[0].mean(), support.query(query.data)[0].mean())

    support_trees = [build_tree(support) for support in supports]
    distances = [
        [compute_distance(query_tree, support_tree) for support_tree in support_trees]
        for query_tree in map(build_tree, queries)
    ]
    return -np.array(distances)


def score_by_classifier(
    supports: np.ndarray, queries: np.ndarray, inputs: Inputs, seed: int
) -> np.ndarray:
    """The logits of a new LeNet-5 that is trained only on the support images."""
    if inputs.size < (min_size := CLASSIFIER_CONFIG.model_spec.min_input_size):
        raise UserError(
            f"preprocess.size is {inputs.size}, but the baseline classifier needs {min_size} "
            "or more."
        )
    torch.manual_seed(seed)
    classes = [str(way) for way in range(len(supports))]
    episode_inputs = inputs.model_copy(update={"classes": classes})
    model = Model.create(episode_inputs, CLASSIFIER_CONFIG, torch.device("cpu"))
    optimizer = torch.optim.Adam(model.network.parameters())
    batch, labels = model.prepare_batch(supports), torch.arange(len(supports))
    for _ in range(CLASSIFIER_STEPS):
        optimizer.zero_grad()
        F.cross_entropy(model.network(batch), labels).backward()
        optimizer.step()
    return model.compute_logits(queries).numpy()
