import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.config import Train
from cnnlab.models.model import Model
from cnnlab.train.batches import DeviceDataset, compute_batch_sizes, load_batches
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.objectives.classification import ClassificationObjective
from support.projects import read_directory_bytes


@given(st.integers(1, 500), st.integers(1, 70))
def test_batches_cover_all_samples_without_a_singleton(sample_count, batch_size):
    sizes = compute_batch_sizes(sample_count, batch_size)
    assert sum(sizes) == sample_count and set(sizes[:-1]) <= {batch_size}
    assert sizes[-1] <= batch_size + 1 and (sizes[-1] > 1 or 1 in (sample_count, batch_size))


@pytest.mark.parametrize("batch_size", [8, 29, 1000])  # 29 leaves a remainder of one
def test_epoch_is_a_permutation_of_the_training_split(digits, monkeypatch, batch_size):
    # The split would otherwise fit in a single chunk.
    monkeypatch.setattr("cnnlab.train.objectives.classification.VALUES_PER_CHUNK", 100_000)
    job = Job(digits, Train(batch_size=batch_size))
    model = Model.create(digits.inputs, job.train_config, job.device)
    objective = ClassificationObjective(job, model, 0)

    def list_samples(images, labels):
        return [(x.numpy().tobytes(), int(y)) for x, y in zip(images, labels, strict=True)]

    def list_epoch_samples(epoch):
        return [
            sample
            for chunk in objective.iterate_chunks(0, epoch)
            for batch in load_batches(chunk, objective.images, model, job, 0, epoch)
            for sample in list_samples(*batch)
        ]

    all_images = model.prepare_batch(digits.get_images("train")[:])
    expected = list_samples(all_images, digits.get_labels("train"))
    assert sorted(list_epoch_samples(1)) == sorted(expected)
    assert list_epoch_samples(1) == list_epoch_samples(1) != list_epoch_samples(2)


def test_device_dataset_trains_identically_to_streaming(digits, tmp_path, monkeypatch):
    job = Job(digits, Train(model="mlp", epochs=1), Policy(resolve_policy("affine")))
    train_model(job, 0, tmp_path / "streamed")
    monkeypatch.setattr("cnnlab.train.batches.UPLOAD_BYTES", 100_000)
    monkeypatch.setattr(
        "cnnlab.train.loop.stage_images", lambda images, job: DeviceDataset(images, job.device)
    )
    train_model(job, 0, tmp_path / "staged")
    assert read_directory_bytes(tmp_path / "staged") == read_directory_bytes(tmp_path / "streamed")
