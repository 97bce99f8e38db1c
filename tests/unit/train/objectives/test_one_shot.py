"""Behavior common to the pair, group and proxy objectives."""

import pytest
import torch
from torch.nn import functional as F

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.config import Train
from cnnlab.models.features import attach_cached_features
from cnnlab.models.heads import apply_dihedral_transform
from cnnlab.models.model import Model
from cnnlab.models.scoring import score_episodes
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.episodes import compute_correctness, sample_episodes
from cnnlab.train.batches import load_batches
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.objectives.base import resolve_objective
from support.photos import BACKBONE

CPU = torch.device("cpu")


def compute_accuracy(model, dataset, split):
    episode_indices = sample_episodes(dataset, split).episode_indices
    [scores] = score_episodes(model, dataset.get_images(split), episode_indices)
    return compute_correctness(scores).mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "split"),
    [
        ("pair_cross_entropy", "train"),  # it does not generalize from 48 identities
        ("contrastive", "test"),
        ("triplet", "test"),
        ("prototypical", "test"),
        ("cosine_margin", "test"),
    ],
)
def test_training_improves_one_shot_accuracy(characters, tmp_path, loss, split):
    train_config = Train(model="conv6", loss=loss, pairs=600, batch_size=32, epochs=6, watch=[])
    job = Job(characters, train_config, Policy(resolve_policy("strokes")))
    train_model(job, 0, tmp_path / "seed")
    trained = Model.load(tmp_path / "seed/model.safetensors")
    torch.manual_seed(0)
    initial_accuracy = compute_accuracy(
        Model.create(characters.inputs, train_config, CPU), characters, split
    )
    assert compute_accuracy(trained, characters, split) > initial_accuracy + 0.1


@pytest.mark.parametrize("loss", ["prototypical", "cosine_margin"])
def test_each_dihedral_transform_is_a_separate_identity(characters, loss):
    job = Job(characters, Train(model="mlp", loss=loss, turns=True, batch_size=32))
    model = Model.create(characters.inputs, job.train_config, CPU)
    objective = resolve_objective(job.train_config)(job, model, 0)
    labels, seen_transforms = characters.get_labels("train"), set()
    for chunk in (chunk for epoch in range(6) for chunk in objective.iterate_chunks(0, epoch)):
        [(images, targets)] = load_batches(chunk, objective.images, model, job, 0, 1)
        if loss == "prototypical":
            assert (targets.view(8, 4) == targets[::4, None]).all() and len(targets.unique()) == 8
        assert (targets // 8).tolist() == labels[chunk.indices].tolist()
        originals = model.prepare_batch(objective.images[chunk.indices]).split(1)
        transforms = (targets % 8).tolist()
        expected = [apply_dihedral_transform(originals[i], t) for i, t in enumerate(transforms)]
        assert torch.equal(images, torch.cat(expected))
        seen_transforms.update(transforms)
    variants = [apply_dihedral_transform(originals[0], index) for index in seen_transforms]
    assert len({variant.numpy().tobytes() for variant in variants}) == 8


@pytest.mark.parametrize("loss", ["pair_cross_entropy", "prototypical"])
def test_training_reads_no_test_image(characters, tmp_path, monkeypatch, loss):
    requested_splits, get_indices = set(), Dataset.get_indices

    def record_split(dataset, split=None):
        requested_splits.add(split)
        return get_indices(dataset, split)

    monkeypatch.setattr(Dataset, "get_indices", record_split)
    train_config = Train(model="mlp", loss=loss, pairs=99, epochs=1, patience=1)
    train_model(Job(characters, train_config), 0, tmp_path / "seed")
    assert requested_splits == {"train", "validation"}


def test_frozen_backbone_trains_a_projection_on_cached_features(
    characters, cached_backbone, tmp_path
):
    train_config = Train(model=f"timm/{BACKBONE}", loss="prototypical", epochs=1)
    model = Model.create(characters.inputs, train_config, CPU)
    images = characters.get_images("test")[:5]
    backbone_features = model.compute_outputs(images, model.network[0])
    torch.testing.assert_close(model.compute_embeddings(images), F.normalize(backbone_features))

    dataset = attach_cached_features(characters, model, tmp_path / "features")
    train_model(Job(dataset, train_config), 0, tmp_path / "seed")
    trained = Model.load(tmp_path / "seed/model.safetensors").network
    torch.testing.assert_close(trained.backbone.state_dict(), model.network.backbone.state_dict())
    assert not torch.equal(trained.projection[0].weight, model.network.projection[0].weight)
