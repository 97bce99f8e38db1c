import pytest

from cnnlab.compare.baselines.one_shot import compute_baseline_correctness
from cnnlab.preprocess.episodes import sample_episodes


@pytest.mark.parametrize(
    ("name", "row_count"),
    [("pixels", 1), ("hausdorff", 1), pytest.param("classifier", 2, marks=pytest.mark.slow)],
)
def test_baseline_exceeds_chance(characters, name, row_count):
    episodes = sample_episodes(characters, "validation")
    correct = compute_baseline_correctness(name, characters, episodes, [0, 1])
    assert len(correct) == row_count  # only a trained baseline depends on the seed
    assert correct.mean() > 2 / episodes.way_count
