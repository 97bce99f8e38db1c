"""The code still computes what it computed when the committed results were produced.

If these tests pass, no study needs a rerun. numerics.py says how to rewrite the fixture.
"""

import json

import pytest

from cnnlab.results.outcome_files import read_outcome
from cnnlab.stats.intervals import estimate_accuracy
from contracts.equivalence import find_differences
from contracts.numerics import (
    FIXTURE,
    MODE_RECIPES,
    ROOT,
    Recorder,
    load_recipes,
    scale_learning_rates,
)

pytestmark = pytest.mark.xdist_group("numerics")  # one process, which shares the datasets

EXPECTED = json.loads(FIXTURE.read_text())
RECIPES = load_recipes()

# Relative tolerances. Only one processor (AMD Zen 3, AVX2) was available, so they were set by
# measuring with other kernels on it:
#     ATEN_CPU_CAPABILITY=default ONEDNN_MAX_CPU_ISA=SSE41 MKL_CBWR=COMPATIBLE
# Each is at least ten times the largest deviation measured, since CI may run on AVX-512 Intel or
# Zen 5. The compiled mode was not measured. `make equivalence` has no tolerance.
DEFAULT_TOLERANCE = 2e-3
KEY_TOLERANCES = {"parameter_norms": 1e-4, "saved_norm": 1e-5, "update_norms": 5e-3}
RECIPE_TOLERANCES = {
    "modern/ensnet": {"validation_loss": 0.3, "update_norms": 0.5},
    "oneshot/koch": {"update_norms": 0.3},
    "oneshot/30k": {"update_norms": 0.02},
    "oneshot/90k": {"update_norms": 0.02},
    "oneshot/150k": {"update_norms": 0.02},
    "oneshot/30k-distorted": {"update_norms": 0.02},
    "oneshot/best": {"update_norms": 0.02},
    "oneshot-full/reduced": {"update_norms": 0.02},
}
ABSOLUTE_TOLERANCE = 1e-8
SLOW_RECIPES = {
    *(f"augmentation/{name}" for name in ("plain", "augmented", "scratch", "pretrained")),
    *(f"modern/{name}" for name in ("plain-cnn", "ensnet", "capsules")),
    *(f"oneshot/{name}" for name in ("koch", "scratch", "pretrained", "best")),
}


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    return Recorder(tmp_path_factory.mktemp("numerics"))


def find_mismatches(name, actual):
    """Lists of floats are compared within the tolerance, and all other values exactly."""
    expected, mismatches = EXPECTED[name], {}
    tolerances = KEY_TOLERANCES | RECIPE_TOLERANCES.get(name.partition("@")[0], {})
    for key in expected | actual:
        reference = expected.get(key)
        if isinstance(reference, list):
            tolerance = tolerances.get(key, DEFAULT_TOLERANCE)
            reference = pytest.approx(reference, rel=tolerance, abs=ABSOLUTE_TOLERANCE)
        if actual.get(key) != reference:
            mismatches[key] = f"{actual.get(key)}, expected {expected.get(key)}"
    return mismatches


def assert_matches_fixture(name, actual, recipes):
    mismatches = find_mismatches(name, actual)
    studies = sorted({study for recipe in recipes for study in recipe.studies})
    assert not mismatches, "\n".join(
        [
            f"The numerics of {name} changed. Affected studies: {', '.join(studies)}.",
            "Fix the code, or rewrite the fixture (see numerics.py) and rerun those studies.",
            *(f"{key}: {mismatch}" for key, mismatch in mismatches.items()),
        ]
    )


def test_fixture_covers_every_recipe():
    forced = {f"{name}@{mode}" for mode, name in MODE_RECIPES.items()}
    assert EXPECTED.keys() == {*RECIPES, *forced, "samplers"}
    assert {EXPECTED[name]["plan"]["mode"] for name in RECIPES} == MODE_RECIPES.keys()


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_RECIPES)) for name in RECIPES],
)
def test_recipe(recorder, name):
    assert_matches_fixture(name, recorder.record_recipe(RECIPES[name].config), [RECIPES[name]])


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODE_RECIPES)
def test_execution_mode(recorder, mode, request):
    if mode == "compiled":
        request.getfixturevalue("needs_compiler")
    name = MODE_RECIPES[mode]
    record = recorder.record_recipe(RECIPES[name].config, mode)
    affected = [recipe for key, recipe in RECIPES.items() if EXPECTED[key]["plan"]["mode"] == mode]
    assert_matches_fixture(f"{name}@{mode}", record, affected)


def test_one_shot_samplers(recorder):
    affected = [recipe for name, recipe in RECIPES.items() if "episodes" in EXPECTED[name]]
    assert_matches_fixture("samplers", recorder.record_samplers(), affected)


@pytest.mark.parametrize("name", ["workbench", "lenet/mlp", "oneshot/prototypical"])
def test_one_percent_learning_rate_change_fails(recorder, name):
    record = recorder.record_recipe(scale_learning_rates(RECIPES[name].config, 1.01))
    with pytest.raises(AssertionError, match=f"Affected studies: {name.partition('/')[0]}"):
        assert_matches_fixture(name, record, [RECIPES[name]])


@pytest.mark.parametrize("study", sorted(path.name for path in ROOT.glob("metrics/outcomes/*")))
def test_committed_accuracy_intervals(study):
    paths = sorted(ROOT.glob(f"metrics/outcomes/{study}/*.json"))
    assert paths
    for path in paths:
        outcome = read_outcome(path)
        committed = json.loads((ROOT / "metrics/studies" / study / path.name).read_text())
        interval = estimate_accuracy(
            outcome.get_correctness(), outcome.cluster_ids
        ).to_rounded_dict()
        assert interval == pytest.approx(committed["accuracy"], abs=1.5e-6), (
            f"The accuracy interval of {path.stem} changed. Affected studies: {study}."
        )


def test_equivalence_names_each_differing_recipe():
    base = {"same": {"loss": [1.0]}, "changed": {"loss": [1.0], "mode": "eager"}, "old": {"x": 1}}
    current = {"same": {"loss": [1.0]}, "changed": {"loss": [1.0 + 2e-16], "mode": "eager"}}
    assert find_differences(base, current) == {"changed": ["loss"], "old": ["x"]}
