import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.models.ensemble import Ensemble


@given(st.integers(1, 6), st.integers(2, 4), st.integers(0, 999))
def test_vote_selects_the_plurality_and_breaks_ties_by_the_mean(member_count, class_count, seed):
    torch.manual_seed(seed)
    probabilities, ensemble = (
        (3 * torch.randn(member_count, 30, class_count)).softmax(2),
        Ensemble(),
    )
    for member_probabilities in probabilities:
        ensemble.add(member_probabilities)
    vote_counts, mean = (
        torch.eye(class_count)[probabilities.argmax(2)].sum(0),
        probabilities.mean(0),
    )
    has_max_votes = vote_counts == vote_counts.amax(1, True)
    assert torch.equal(ensemble.combine("vote").argmax(1), (mean * has_max_votes).argmax(1))
    torch.testing.assert_close(ensemble.combine("mean"), mean)
    torch.testing.assert_close(ensemble.combine("vote").sum(1), torch.ones(30))


def test_unknown_method_is_rejected():
    ensemble = Ensemble()
    ensemble.add(torch.eye(2))
    with pytest.raises(ValueError, match="'median'"):
        ensemble.combine("median")
