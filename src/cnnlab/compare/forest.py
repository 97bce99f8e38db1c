"""The paired differences of a study's forest plot, with simultaneous confidence intervals."""

from cnnlab.core.errors import UserError
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.stats.intervals import Estimate
from cnnlab.stats.simultaneous import estimate_simultaneous_differences

type Forest = dict[tuple[str, str], Estimate]  # by the names of the candidate and its baseline


def list_compared_pairs(results: dict[str, ExperimentResult]) -> list[tuple[str, str]]:
    """Pair the name of each experiment that sets `against` with the name that it gives."""
    return [
        (name, result.experiment.against.partition("/")[2])
        for name, result in results.items()
        if result.experiment.against
    ]


def estimate_forest(results: dict[str, ExperimentResult]) -> Forest:
    pairs = [pair for pair in list_compared_pairs(results) if results[pair[0]].experiment.forest]
    if not pairs:
        return {}
    outcomes = {name: results[name].outcome for pair in pairs for name in pair}
    first_name, first_outcome = next(iter(outcomes.items()))
    for name, outcome in outcomes.items():
        if outcome.test_digest != first_outcome.test_digest:
            raise UserError(
                f"{name} and {first_name} are in the forest plot, but have different test images. "
                "Give their inputs the same split fractions and split_seed."
            )
    differences = [
        outcomes[candidate].get_correctness() - outcomes[baseline].get_correctness()
        for candidate, baseline in pairs
    ]
    estimates = estimate_simultaneous_differences(
        differences, first_outcome.cluster_ids, first_outcome.is_cross_validated
    )
    return dict(zip(pairs, estimates, strict=True))
