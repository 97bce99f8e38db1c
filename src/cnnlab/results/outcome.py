"""The errors of each seed on the test set: enough for a comparison, and small enough for git."""

from typing import Any, Literal, Self

import numpy as np

from cnnlab.core.config import fill_defaults
from cnnlab.core.registry import LOSSES, TASKS
from cnnlab.core.schema import Schema
from cnnlab.preprocess.inventory import Inventory
from cnnlab.results.predictions import Predictions
from cnnlab.stats.intervals import Estimate, estimate_accuracy
from cnnlab.train.causes import Causes


class Outcome(Schema):
    """The field names are the keys of the stored format."""

    version: Literal[1, 2] = 2
    settings: dict[str, Any]
    result: str  # the result id: a digest of the settings and the weights
    test_digest: str
    test_images: int  # the number of test samples: images, or one-shot trials
    mistakes: dict[str, str]  # seed: space-separated indices of the misclassified samples
    ways: int = 0  # of one-shot trials
    identities: str = (
        ""  # the space-separated cluster id of each sample, unless all are independent
    )
    # From version 2.
    causes: Causes | None = None
    data: Inventory | None = None

    @classmethod
    def from_correctness(
        cls,
        seeds: list[int],
        correct: np.ndarray,
        identities: np.ndarray | None = None,
        **fields: Any,
    ) -> Self:
        mistakes = {
            str(seed): " ".join(map(str, np.flatnonzero(row == 0)))
            for seed, row in zip(seeds, correct, strict=True)
        }
        cluster_ids = "" if identities is None else " ".join(map(str, identities))
        return cls(
            test_images=correct.shape[1], mistakes=mistakes, identities=cluster_ids, **fields
        )

    @property
    def seeds(self) -> list[int]:
        return sorted(map(int, self.mistakes))

    @property
    def cluster_ids(self) -> np.ndarray | None:
        return np.array(self.identities.split(), int) if self.identities else None

    @property
    def is_cross_validated(self) -> bool:
        return fill_defaults(self.settings)["preprocess.folds"] > 1

    @property
    def test_set_description(self) -> str:
        loss_spec = LOSSES.get(fill_defaults(self.settings)["train.loss"])
        # Another version of cnnlab may have stored a loss that this one does not define.
        template = TASKS[loss_spec.task].sample_description if loss_spec else "test samples"
        description = f"{self.test_images:,} {template.format(ways=self.ways)}"
        if self.identities and not self.ways:
            description += f" in {len(set(self.identities.split())):,} groups"
        return description

    def to_stored_dict(self) -> dict[str, Any]:
        return {key: value for key, value in self.model_dump().items() if value is not None}

    def get_correctness(self) -> np.ndarray:
        """Return zeros and ones shaped (seed, sample), in ascending order of seeds."""
        correct = np.ones((len(self.mistakes), self.test_images))
        for row, seed in zip(correct, self.seeds, strict=True):
            row[[int(index) for index in self.mistakes[str(seed)].split()]] = 0
        return correct

    def to_predictions(self) -> Predictions:
        return Predictions(
            seeds=self.seeds,
            cluster_ids=self.cluster_ids,
            is_cross_validated=self.is_cross_validated,
            correct=self.get_correctness(),
        )

    def estimate_accuracy(self) -> Estimate:
        return estimate_accuracy(self.get_correctness(), self.cluster_ids, self.is_cross_validated)
