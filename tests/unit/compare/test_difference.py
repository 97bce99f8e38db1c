import pytest

from cnnlab.compare.difference import Comparison, compare_results, format_difference
from cnnlab.core.files import write_json
from cnnlab.stats.intervals import Estimate
from support.outcomes import create_outcome

BASELINE = create_outcome([50, 51, 52])
HIGHER_RATE = {"train.lr": 2}
UNRECORDED_CAUSES = "the data, the code or the machine"
NOT_APPLIED = "The change was not applied: this recipe reads none of the changed keys."


def get_lines(baseline, candidate):
    return dict(Comparison(baseline, candidate).format_lines("baseline", "candidate"))


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (BASELINE, "Reproduced exactly"),
        (create_outcome([51, 50, 52]), "Reproduced within the interval"),
        (create_outcome([90, 91, 92]), "Not reproduced"),
        (create_outcome([20, 21, 22], HIGHER_RATE), "The change helps"),
        (create_outcome([90, 91, 92, 93], HIGHER_RATE), "The change hurts"),
        (create_outcome([20, 50, 75], HIGHER_RATE), "No clear difference"),
        (create_outcome([20], HIGHER_RATE), "This run scores higher"),
        (create_outcome([20, 21, 22], test_digest="b"), "cannot be compared"),
    ],
)
def test_conclusion_follows_the_confidence_interval(candidate, expected):
    lines = get_lines(BASELINE, candidate)
    assert expected in lines["Conclusion"]
    assert ("Caution" in lines) == (len(candidate.seeds) == 1)
    assert ("Difference" in lines) == (candidate.test_digest == "a")
    assert "No effect" not in lines


@pytest.mark.parametrize(
    ("error_counts", "expected"),
    [
        ([50, 51, 52], NOT_APPLIED),
        ([50], NOT_APPLIED),
        (
            [20, 21, 22],
            f"{NOT_APPLIED} The results still differ, so {UNRECORDED_CAUSES} differs.",
        ),
    ],
)
def test_unread_changes_get_no_verdict(error_counts, expected):
    candidate = create_outcome(error_counts, {"train.frozen": False, "train.decay": 0.5})
    lines = get_lines(BASELINE, candidate)
    assert lines["Conclusion"] == expected
    assert lines["No effect"] == "train.frozen, train.decay (not read by this recipe)"


@pytest.mark.parametrize(
    ("settings", "ineffective_keys"),
    [
        (HIGHER_RATE, ["train.decay"]),
        ({"train.schedule": "exponential"}, []),
        ({"train.model": "models/example.py"}, []),
        ({"train.model": "future_model"}, []),
        ({"train.model": "future/model"}, []),
        ({"train.loss": "future_loss"}, []),
    ],
)
def test_verdict_needs_only_one_effective_change(settings, ineffective_keys):
    candidate = create_outcome([20, 21, 22], {"train.decay": 0.5} | settings)
    assert Comparison(BASELINE, candidate).ineffective_keys == ineffective_keys
    assert get_lines(BASELINE, candidate)["Conclusion"] == "The change helps."


@pytest.mark.parametrize(
    ("error_counts", "settings", "test_digest", "is_ineffective"),
    [
        ([50, 51, 52], {"preprocess.test": 0.3}, "a", True),
        ([50, 51, 52], {"preprocess.test": 0.3}, "b", False),
        ([50, 51, 52], {"train.precision": "tf32"}, "a", True),
        ([50, 51, 53], {"train.precision": "tf32"}, "a", False),
        ([50, 51, 52], {"train.precision": "bfloat16"}, "a", False),
    ],
)
def test_key_that_the_dataset_or_device_ignores_gets_no_verdict(
    error_counts, settings, test_digest, is_ineffective
):
    candidate = create_outcome(error_counts, settings, test_digest=test_digest)
    assert (get_lines(BASELINE, candidate)["Conclusion"] == NOT_APPLIED) == is_ineffective


def test_missing_settings_count_as_their_defaults():
    settings = {"train.dropout": 0.2, "train.steps": 0, "train.fast_path": False}
    assert Comparison(BASELINE, create_outcome([20], settings)).changes == [
        "train.dropout: 0.0 -> 0.2",
        "train.fast_path: true -> false",
    ]
    reverse = Comparison(create_outcome([20], {"train.fast_path": False}), BASELINE)
    assert reverse.changes == ["train.fast_path: false -> true"]


def test_only_identical_weights_give_a_zero_width_interval():
    baseline = create_outcome([50, 50, 50])
    assert Comparison(baseline, baseline).difference == (0, 0, 0)
    _, low, high = Comparison(baseline, create_outcome([50, 50, 50], HIGHER_RATE)).difference
    assert low < 0 < high


def test_difference_is_formatted_from_its_stored_value():
    difference = Estimate(0.01235004, -1e-9, 0.02)
    assert format_difference(difference) == format_difference(Estimate(0.01235, 0.0, 0.02))
    assert "+0.00 to" in format_difference(difference)


def test_compare_results_takes_outcomes_or_paths(tmp_path):
    candidate = create_outcome([20, 21, 22], HIGHER_RATE)
    write_json(path := tmp_path / "candidate.json", candidate.model_dump())
    assert compare_results(BASELINE, path) == Comparison(BASELINE, candidate)
    assert compare_results(str(path), BASELINE).difference.mean == pytest.approx(-0.03)
