"""Sample without replacement."""

from collections.abc import Iterator
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from cnnlab.tune.space import Params, SearchSpace

STARTUP_TRIALS = 8  # sampled at random
MAX_TPE_CANDIDATES, MAX_RANDOM_CANDIDATES = 8, 64


class UniqueSampler(TPESampler):
    """TPE, restricted to the points that no finished or running trial has."""

    def __init__(self, space: SearchSpace, seed: int) -> None:
        super().__init__(n_startup_trials=STARTUP_TRIALS, seed=seed)
        self.space, self.random_sampler = space, RandomSampler(seed)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {key: value for key, value in self.space.distributions.items() if not value.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> Params:
        candidates = self._iterate_candidates(study, trial, search_space)
        params = find_untried_params(study, self.space, candidates)
        assert params is not None, "the search space is exhausted"
        return params

    def _iterate_candidates(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> Iterator[Params]:
        """In order of preference. The enumeration finds the last few untried points."""
        for attempt in range(MAX_RANDOM_CANDIDATES):
            params: dict[str, Any] = {
                key: self.random_sampler.sample_independent(study, trial, key, distribution)
                for key, distribution in self.space.distributions.items()
            }
            if attempt < MAX_TPE_CANDIDATES:  # TPE returns no values during the startup trials
                params |= super().sample_relative(study, trial, search_space)
            yield params
        yield from self.space.iterate_params()


def is_exhausted(study: Study, space: SearchSpace) -> bool:
    return find_untried_params(study, space, space.iterate_params()) is None


def find_untried_params(
    study: Study, space: SearchSpace, candidates: Iterator[Params]
) -> Params | None:
    """The point of an interrupted trial is untried until its retry starts."""
    states = (TrialState.RUNNING, TrialState.COMPLETE, TrialState.PRUNED)
    trials = study.get_trials(deepcopy=False, states=states)
    tried_ids = {trial.user_attrs.get("point_id") for trial in trials}
    untried = (params for params in candidates if space.compute_point_id(params) not in tried_ids)
    return next(untried, None)
