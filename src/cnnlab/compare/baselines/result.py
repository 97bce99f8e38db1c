"""The cached result of one baseline on one set of samples."""

import numpy as np

from cnnlab.core.schema import Schema


class BaselineCosts(Schema):
    train_seconds: float
    latency_ms: float
    stored_value_count: int  # needed for prediction


class BaselineResult(Schema):
    correct: list[list[bool]]  # one row per seed, or a single row if the baseline is not seeded
    costs: BaselineCosts | None = None

    def get_correctness(self) -> np.ndarray:
        return np.array(self.correct, float)
