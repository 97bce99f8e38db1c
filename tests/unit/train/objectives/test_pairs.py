from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.config import Train
from cnnlab.models.model import Model
from cnnlab.train.batches import load_batches
from cnnlab.train.job import Job
from cnnlab.train.objectives.pairs import PairObjective, sample_pairs


def load_epoch_pairs(dataset, copies, epoch):
    """Each pair as (pixels, pixels, is_match), and the number of images that were loaded."""
    train_config = Train(model="koch_dense", loss="pair_cross_entropy", pairs=300, batch_size=128)
    job = Job(
        dataset, train_config, Policy(resolve_policy("koch") if copies else []), copies=copies
    )
    objective = PairObjective(job, Model.create(dataset.inputs, train_config, job.device), 0)
    pairs, image_count = [], 0
    for chunk in objective.iterate_chunks(0, epoch):
        [(images, targets)] = load_batches(chunk, objective.images, objective.model, job, 0, epoch)
        pixels = [image.tobytes() for image in (255 * images).round().byte().numpy()]
        pairs += [(pixels[a], pixels[b], is_match) for a, b, is_match in targets.tolist()]
        image_count += len(images)
    return pairs, image_count


def count_distinct_images(pairs):
    return len({image for pair in pairs for image in pair[:2]})


@given(st.integers(0, 1000))
def test_pairs_are_balanced_by_match_and_superclass(seed):
    # An image's three digits are its superclass, its identity, and its index in the identity.
    superclasses = [
        [[100 * superclass + 10 * i + n for n in range(3)] for i in range(2 + superclass)]
        for superclass in range(3)
    ]
    first, second, is_match = sample_pairs(superclasses, 60, seed).T
    assert (first != second).all() and (first // 100 == second // 100).all()
    assert ((first // 10 == second // 10) == is_match).all()
    assert set(Counter(zip(first // 100, is_match, strict=True)).values()) == {10}


def test_epoch_has_every_pair_and_a_batch_loads_each_image_once(characters):
    pairs, image_count = load_epoch_pairs(characters, copies=0, epoch=1)
    samples = zip(characters.get_images("train")[:], characters.get_labels("train"), strict=True)
    labels = {(255 - image).tobytes(): label for image, label in samples}
    assert len(pairs) == 300
    assert all((labels[a] == labels[b]) == is_match for a, b, is_match in pairs)
    batches = [pairs[start : start + 128] for start in (0, 128, 256)]
    assert image_count == sum(map(count_distinct_images, batches)) < 500


def test_augmented_copies_are_fixed_and_added_to_the_originals(characters):
    originals, _ = load_epoch_pairs(characters, copies=0, epoch=1)
    first_epoch, _ = load_epoch_pairs(characters, copies=2, epoch=1)
    second_epoch, _ = load_epoch_pairs(characters, copies=2, epoch=2)
    assert first_epoch != second_epoch and Counter(first_epoch) == Counter(second_epoch)
    copies = Counter(first_epoch) - Counter(originals)
    assert copies.total() == 600 and count_distinct_images(copies) > 1100
