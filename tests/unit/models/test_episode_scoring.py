import numpy as np
import pytest
import torch

from cnnlab.core.config import Train
from cnnlab.models.model import Model
from cnnlab.models.scoring import score_episodes
from cnnlab.preprocess.episodes import build_episode_sets, compute_correctness, sample_episodes


def create_mlp(dataset, loss):
    return Model.create(dataset.inputs, Train(model="mlp", loss=loss), torch.device("cpu"))


@pytest.mark.parametrize("loss", ["pair_cross_entropy", "prototypical"])
def test_constant_model_scores_at_chance(characters, loss):
    model = create_mlp(characters, loss)
    model.network.hidden[1].weight.data.zero_()
    for episodes in build_episode_sets(characters).values():
        images = characters.get_images(episodes.split)
        [scores] = score_episodes(model, images, episodes.episode_indices)
        assert compute_correctness(scores).mean() == pytest.approx(1 / episodes.way_count)


def test_each_image_is_embedded_once_and_queries_are_scored_independently(characters):
    model, images = create_mlp(characters, "triplet"), characters.get_images("test")
    indices, batch_sizes = sample_episodes(characters, "test").episode_indices, []
    model.network.register_forward_hook(lambda _, __, output: batch_sizes.append(len(output)))
    scores, _ = score_episodes(model, images, indices, indices)
    assert sum(batch_sizes) == len(np.unique(indices))
    query, supports = (
        model.compute_embeddings(images[indices[3, 7, 1:]]),
        model.compute_embeddings(images[indices[3, :, 0]]),
    )
    np.testing.assert_allclose(scores[3, 7], 16 * supports @ query[0], rtol=1e-5)
