"""Few-shot evaluation episodes, which depend only on the dataset.

In an episode, each of `way_count` identities has `shot_count` support images and one query. Each
query is one trial: it is assigned to the highest-scoring support, and to the first of a tie. Every
index in an episode is the correct answer once, so a constant model scores exactly 1 / `way_count`.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import Literal

import numpy as np

from cnnlab.core.config import DatasetSplit
from cnnlab.preprocess.dataset import Dataset

MAX_WAY_COUNT = 20
MIN_SUPERCLASS_SIZE = 10
MAX_TRIAL_COUNT = 10_000
MAX_TRIALS_PER_IMAGE = 2  # more would mostly repeat the same comparisons

EpisodeKind = Literal["accuracy", "sampled", "five_shot", "validation", "transfer"]
Identity = list[int]  # the indices of its images in the split
Superclass = list[Identity]


@dataclass(frozen=True)
class Episodes:
    split: DatasetSplit
    episode_indices: np.ndarray  # into the split; shape (episodes, ways, shots + 1), query last
    identities: np.ndarray  # the label of each trial
    groups: np.ndarray | None = None  # of each trial, if groups or duplicates link identities

    @property
    def cluster_ids(self) -> np.ndarray:
        """Each trial's sampling unit: its group, its identity, or for the ten digits its query."""
        if self.split == "transfer":
            return self.episode_indices[..., -1].ravel()
        if self.groups is None or len(set(self.groups)) == 1:
            return self.identities
        return self.groups

    @property
    def way_count(self) -> int:
        return self.episode_indices.shape[1]

    @property
    def shot_count(self) -> int:
        return self.episode_indices.shape[2] - 1


def group_superclasses(
    dataset: Dataset, split: DatasetSplit, min_image_count: int = 2
) -> list[Superclass]:
    """Group labels such as ALPHABET/CHARACTER by prefix; if any group is too small, merge all."""
    identities: dict[int, Identity] = defaultdict(list)
    for index, label in enumerate(dataset.get_labels(split).tolist()):
        identities[label].append(index)
    superclasses: dict[str, Superclass] = defaultdict(list)
    for label, indices in identities.items():
        if len(indices) >= min_image_count:
            superclasses[dataset.label_names[label].rpartition("/")[0]].append(indices)
    if all(len(superclass) >= MIN_SUPERCLASS_SIZE for superclass in superclasses.values()):
        return list(superclasses.values())
    return [[identity for superclass in superclasses.values() for identity in superclass]]


def sample_episodes(
    dataset: Dataset,
    split: DatasetSplit,
    shot_count: int = 1,
    max_trial_count: int = MAX_TRIAL_COUNT,
) -> Episodes | None:
    """Sample from each superclass in turn. None if fewer than two identities have enough images."""
    superclasses = group_superclasses(dataset, split, shot_count + 1)
    way_count = min(MAX_WAY_COUNT, min(map(len, superclasses), default=0))
    if way_count < 2:
        return None
    trial_count = min(max_trial_count, MAX_TRIALS_PER_IMAGE * dataset.count_images(split))
    rng, episodes = Random(0), []
    for index in range(math.ceil(trial_count / way_count)):
        identities = rng.sample(superclasses[index % len(superclasses)], way_count)
        # The same offsets for every identity, so that Omniglot's supports have the same drawer.
        offsets = rng.sample(range(min(map(len, identities))), shot_count + 1)
        start = rng.randrange(2**30)
        episodes.append(
            [
                [identity[(start + offset) % len(identity)] for offset in offsets]
                for identity in identities
            ]
        )
    return create_episodes(dataset, split, np.array(episodes))


def create_episodes(dataset: Dataset, split: DatasetSplit, episode_indices: np.ndarray) -> Episodes:
    query_indices = episode_indices[..., -1].ravel()
    identities, groups = dataset.get_labels(split)[query_indices], dataset.get_groups(split)
    return Episodes(
        split, episode_indices, identities, None if groups is None else groups[query_indices]
    )


def build_episode_sets(dataset: Dataset) -> dict[EpisodeKind, Episodes]:
    """Return each kind that the dataset supports. `accuracy` is the official episodes, if any."""
    episode_sets: dict[EpisodeKind, Episodes | None] = {
        "accuracy": (sampled := sample_episodes(dataset, "test")),
        "sampled": sampled,
        "five_shot": sample_episodes(dataset, "test", shot_count=5),
        "validation": sample_episodes(dataset, "validation"),
        "transfer": sample_episodes(dataset, "transfer"),
    }
    if (official_path := dataset.directory / "runs.npy").exists():
        episode_sets["accuracy"] = create_episodes(dataset, "test", np.load(official_path))
    return {kind: episodes for kind, episodes in episode_sets.items() if episodes}


def compute_correctness(scores: np.ndarray) -> np.ndarray:
    """Return 1 or 0 per trial, from `scores` of shape (episodes, queries, ways)."""
    return (scores.argmax(2) == np.arange(scores.shape[1])).ravel().astype(float)
