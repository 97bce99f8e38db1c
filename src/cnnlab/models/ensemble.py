"""Combine the predictions of several models, or of several heads of one model."""

from typing import Any, Literal

import torch
from torch import Tensor

EnsembleMethod = Literal["mean", "vote"]


class Ensemble:
    """Keeps running sums, so memory is constant in `member_count`. Classes are the last axis."""

    def __init__(self) -> None:
        self.member_count = 0
        self.probability_sums: Any = 0
        self.vote_counts: Any = 0

    def add(self, probabilities: Tensor) -> None:
        classes = torch.arange(probabilities.shape[-1], device=probabilities.device)
        self.member_count += 1
        self.probability_sums = self.probability_sums + probabilities
        self.vote_counts = self.vote_counts + (probabilities.argmax(-1, True) == classes).float()

    def combine(self, method: EnsembleMethod) -> Tensor:
        """Class scores that sum to 1."""
        mean = self.probability_sums / self.member_count
        match method:
            case "mean":
                return mean
            case "vote":  # the mean counts as half a vote, which breaks ties
                return (self.vote_counts + mean / 2) / (self.member_count + 0.5)
        raise ValueError(f"method is {method!r}, but must be 'mean' or 'vote'.")
