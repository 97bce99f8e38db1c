import math
from pathlib import Path
from pkgutil import resolve_name

import pytest

from cnnlab.compare.baselines.registry import BASELINES
from cnnlab.compare.claims import Check, Measurement, load_claims
from cnnlab.compare.verdicts import CLAIMS_FILE
from cnnlab.core.config import Config, Train
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json
from cnnlab.core.registry import TASKS
from cnnlab.core.study import Study, StudyHeader, load_study
from cnnlab.metrics.registry import METRICS
from support.imports import ROOT

ONE_SHOT = {"loss": "triplet"}
EARLY_STOPPING = {"patience": 2}


@pytest.mark.parametrize(
    ("accepted", "low", "high", "expected"),
    [
        ({"published": 5, "tolerance": 1}, 4.1, 5.9, "holds"),
        ({"published": 5, "tolerance": 1}, 3.9, 5.0, "inconclusive"),
        ({"published": 5, "tolerance": 1}, 6.1, 7.0, "does not hold"),
        ({"published": 5, "tolerance": 0}, 5, 5, "holds"),
        ({"above": 0}, 0.1, math.inf, "holds"),
        ({"above": 0}, 0, 0, "does not hold"),
        ({"below": 0}, -2, -1, "holds"),
        ({"below": 0}, -math.inf, math.inf, "inconclusive"),
    ],
)
def test_verdict_compares_the_interval_with_the_accepted_range(accepted, low, high, expected):
    assert Check(measure="accuracy", of="a", **accepted).get_verdict(low, high) == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"measure": "recall"}, "recall needs a label"),
        ({"measure": "epochs_to_reach"}, "epochs_to_reach needs a level"),
        ({"measure": "loss", "level": 0.5}, "loss takes no level"),
        ({"measure": "mistakes", "minus": "b"}, "mistakes takes no minus"),
        ({"measure": "overfit", "epoch": 1}, "only accuracy and loss take a split or an epoch"),
        ({"measure": "accuracy", "minus": "a:svn"}, "Did you mean 'svm'"),
        ({"measure": "accuracy", "minus": "a:svm", "epoch": 1}, "svm takes no split or epoch"),
        ({"measure": "loss", "minus": "a:pixels"}, "accuracy, sampled, transfer, mistakes"),
    ],
)
def test_invalid_measurement_is_rejected(fields, message):
    with pytest.raises(ValueError, match=message):
        Measurement(of="a", **fields)


@pytest.mark.parametrize(
    ("fields", "settings", "expected"),
    [
        ({"measure": "loss"}, ONE_SHOT | EARLY_STOPPING, None),
        ({"measure": "recall_spread"}, EARLY_STOPPING, None),
        ({"measure": "five_shot"}, {}, "a train.loss for the task one_shot"),
        ({"measure": "accuracy", "minus": "a:pixels"}, {}, "a train.loss for the task one_shot"),
        ({"measure": "overfit"}, ONE_SHOT, "a train.loss for the task classification"),
        ({"measure": "loss", "epoch": 1}, ONE_SHOT, "a train.loss for the task classification"),
        ({"measure": "feature_drift"}, EARLY_STOPPING, "a train.patience of 0"),
        ({"measure": "loss", "split": "validation"}, EARLY_STOPPING, "a train.patience of 0"),
        ({"measure": "test_lead"}, {}, "test in train.watch"),
    ],
)
def test_missing_requirement_is_named(fields, settings, expected):
    assert Measurement(of="a", **fields).find_missing_requirement(Train(**settings)) == expected


@pytest.mark.parametrize("spec", BASELINES.values(), ids=BASELINES)
def test_baseline_spec_is_consistent(spec):
    assert callable(resolve_name(spec.runner)) and callable(resolve_name(spec.method))
    assert spec.task in TASKS and all(spec.task in METRICS[name].tasks for name in spec.metrics)


@pytest.mark.parametrize("name", ["lenet", "batchnorm", "augmentation", "oneshot", "modern"])
def test_committed_results_match_the_study_file(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    study, entries = load_study(name), read_json(CLAIMS_FILE)
    for key, claim in load_claims(study).items():
        for check, entry in zip(claim.checks, entries[key]["checks"], strict=True):
            assert check.model_dump(exclude_defaults=True).items() <= entry.items()
    for experiment in study.experiments.values():
        settings = read_json(experiment.committed_outcome_file)["settings"]
        assert experiment.config.matches_settings(settings)


@pytest.mark.parametrize("name", ["oneshot", "modern"])
def test_full_size_study_has_every_scaled_down_claim(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    full_size_keys = {key.replace("-full.", ".") for key in load_claims(load_study(f"{name}-full"))}
    scaled_down_keys = {
        key
        for key, entry in read_json(CLAIMS_FILE).items()
        if key.startswith(name) and entry["verdict"] == "scaled down"
    }
    assert scaled_down_keys and scaled_down_keys <= full_size_keys


def test_difference_in_an_unread_key_gets_no_verdict():
    def create_study(schedule):
        check = {"measure": "accuracy", "of": "long", "minus": "short", "above": 0}
        claims = {"helps": {"says": "a longer period helps", "checks": [check]}}
        experiments = {
            f"period/{name}": Experiment(Config(train={"schedule": schedule, "period": period}))
            for name, period in (("short", 2), ("long", 9))
        }
        header = StudyHeader(title="Period", data={}, claims=claims)
        return Study("period", Path("period.yaml"), header, experiments)

    assert list(load_claims(create_study("cosine_restarts"))) == ["period.helps"]
    with pytest.raises(UserError, match=r"differ only in train\.period"):
        load_claims(create_study("constant"))
