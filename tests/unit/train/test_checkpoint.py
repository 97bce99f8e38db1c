import pytest

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.config import Train
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.record import ModelRecord
from support.interrupted import fit_two_epochs
from support.projects import read_directory_bytes

# dataset fixture, policy, balance, and the train section
RECIPES = {
    "batchnorm": ("digits", "shift", "none", {"model": "mlp", "batchnorm": True, "steps": 3}),
    "balanced_one_cycle": (
        "digits",
        "none",
        "copies",
        {"model": "lenet5", "batchnorm": True, "steps": 2}
        | {"optimizer": "adamw", "schedule": "one_cycle"},
    ),
    "proxies": (
        "characters",
        "strokes",
        "none",
        {"model": "mlp", "loss": "cosine_margin", "turns": True, "schedule": "one_cycle"},
    ),
    "pairs": (
        "characters",
        "strokes",
        "none",
        {"model": "koch_dense", "loss": "pair_cross_entropy", "pairs": 48, "patience": 3}
        | {"optimizer": "sgd", "lr": 0.1, "momentum": 0.9, "schedule": "koch"},
    ),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_resume_gives_identical_files(request, tmp_path, recipe):
    dataset_name, policy_name, balance, options = RECIPES[recipe]
    dataset, policy = request.getfixturevalue(dataset_name), Policy(resolve_policy(policy_name))
    job = Job(dataset, Train(epochs=3, batch_size=24, **options), policy, balance=balance)
    train_model(job, 0, tmp_path / "reference")

    fit_two_epochs(job, tmp_path / "resumed")
    first_epoch_file = ModelRecord(tmp_path / "resumed").get_histograms_path(1)
    modification_time = first_epoch_file.stat().st_mtime_ns
    train_model(job, 0, tmp_path / "resumed")
    assert first_epoch_file.stat().st_mtime_ns == modification_time
    expected = read_directory_bytes(tmp_path / "reference")
    assert read_directory_bytes(tmp_path / "resumed") == expected


def test_corrupt_checkpoint_restarts_the_seed(digits, tmp_path):
    job = Job(digits, Train(model="mlp", epochs=1, steps=2))
    train_model(job, 0, tmp_path / "reference")
    truncated = (tmp_path / "reference.checkpoint").read_bytes()[:999]
    (tmp_path / "restarted.checkpoint").write_bytes(truncated)
    with pytest.warns(UserWarning, match="is corrupt"):
        train_model(job, 0, tmp_path / "restarted")
    expected = read_directory_bytes(tmp_path / "reference")
    assert read_directory_bytes(tmp_path / "restarted") == expected
