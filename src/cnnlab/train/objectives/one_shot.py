"""The base of the objectives that train on identities and validate on one-shot episodes."""

import numpy as np

from cnnlab.core.config import Split
from cnnlab.models.heads import DIHEDRAL_COUNT
from cnnlab.models.model import Model
from cnnlab.models.scoring import compute_episode_losses, score_episodes
from cnnlab.preprocess.episodes import compute_correctness, group_superclasses, sample_episodes
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import Forward, Objective


class OneShotObjective(Objective):
    def __init__(self, job: Job, model: Model, seed: int) -> None:
        super().__init__(job, model, seed)
        self.superclasses = group_superclasses(job.dataset, "train")
        self.labels = job.dataset.get_labels("train")
        self.dihedral_count = DIHEDRAL_COUNT if self.train_config.turns else 1

    def evaluate_split(self, split: Split, forward: Forward) -> np.ndarray | None:
        if not (episodes := sample_episodes(self.dataset, split, 1, self.train_config.trials)):
            return None
        images = self.dataset.get_images(split)
        [scores] = score_episodes(self.model, images, episodes.episode_indices)
        return np.stack([compute_episode_losses(scores), compute_correctness(scores)])
