import numpy as np

from cnnlab.preprocess.episodes import build_episode_sets, compute_correctness


def test_episodes_contain_distinct_images_of_distinct_identities(characters):
    episode_sets = build_episode_sets(characters)
    shapes = {
        kind: (episodes.way_count, episodes.shot_count) for kind, episodes in episode_sets.items()
    }
    assert shapes == {
        "accuracy": (20, 1),
        "sampled": (20, 1),
        "five_shot": (20, 5),
        "validation": (8, 1),
    }
    for episodes in episode_sets.values():
        split_labels = characters.get_labels(episodes.split)
        for indices in episodes.episode_indices:
            labels = split_labels[indices]
            assert len(set(indices.ravel())) == indices.size
            assert len(set(labels[:, 0])) == episodes.way_count
            assert (labels == labels[:, :1]).all()


def test_ties_are_assigned_to_the_first_support():
    assert compute_correctness(np.zeros((2, 3, 3))).tolist() == [1, 0, 0] * 2
