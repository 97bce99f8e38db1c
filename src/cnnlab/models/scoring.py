"""Score one-shot episodes, embedding each image once."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import ArrayView


@torch.no_grad()
def score_episodes(
    model: Model, images: ArrayView, *episode_sets: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield logits with shape (episode, query, way) per set. A way's is the mean over its supports.

    A set holds image indices with shape (episode, way, shots + 1), with the query last.
    """
    image_indices = np.unique(np.concatenate([episodes.ravel() for episodes in episode_sets]))
    embeddings = model.compute_embeddings(images.select(image_indices)).to(model.device)

    def score_episode(rows: Tensor) -> Tensor:
        supports, queries = embeddings[rows[:, :-1]], embeddings[rows[:, -1]]
        return model.output_layer.compute_logits(queries[:, None, None], supports[None]).mean(2)

    for episodes in episode_sets:
        embedding_rows = torch.from_numpy(np.searchsorted(image_indices, episodes)).to(model.device)
        episode_count, way_count = episodes.shape[:2]
        scores = embeddings.new_empty(episode_count, way_count, way_count)
        for index, rows in enumerate(embedding_rows):
            scores[index] = score_episode(rows)
        yield scores.cpu().numpy()


def compute_episode_losses(scores: np.ndarray) -> np.ndarray:
    """The cross-entropy of each query's softmax over the ways."""
    return -F.log_softmax(torch.from_numpy(scores), 2).diagonal(0, 1, 2).numpy().ravel()
