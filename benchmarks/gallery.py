"""Measure the gallery's latency at 100,000 identities, and its error rates on a dataset."""

import statistics
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from cnnlab.core.errors import UserError, exit_on_user_error
from cnnlab.gallery.embedder import Embedder
from cnnlab.gallery.probes import MAX_PROBES
from cnnlab.gallery.store import Photo, Store, create_store
from cnnlab.gallery.threshold import compute_threshold
from cnnlab.models.device import configure_process, count_cores
from cnnlab.report.markdown import format_table
from cnnlab.use.sources import list_image_files, read_batches

FALSE_ACCEPT_RATE = 0.01
INSERT_BATCH_SIZE = 10_000


@click.group(help=__doc__)
def main():
    pass


def create_random_photos(first_id, photo_count, dimension):
    vectors = np.random.default_rng(first_id).standard_normal((photo_count, dimension), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return [
        Photo(str(photo_id), True, True, str(photo_id), vector, bytes(2000))
        for photo_id, vector in enumerate(vectors, first_id)
    ]


def measure_milliseconds(action, repeat_count=15):
    """The median duration of `action(index)`."""
    durations = []
    for index in range(repeat_count):
        start_time = time.perf_counter()
        action(index)
        durations.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(durations)


def time_store_operations(directory, identity_count, dimension):
    create_store(directory, "none", "none", dimension)
    store = Store(directory)
    for first_id in range(0, identity_count, INSERT_BATCH_SIZE):
        store.add(create_random_photos(first_id, INSERT_BATCH_SIZE, dimension))
    query = create_random_photos(2 * identity_count, 1, dimension)[0].embedding[None]

    def search_store(open_store):
        compute_threshold(open_store.get_impostor_scores(), FALSE_ACCEPT_RATE)
        open_store.search(query, 3)

    def add_identity(index):
        store.add(create_random_photos(identity_count + index, 1, dimension))

    return [
        measure_milliseconds(lambda _: search_store(store)),
        measure_milliseconds(lambda _: search_store(Store(directory))),
        measure_milliseconds(add_identity),
        measure_milliseconds(lambda index: store.remove([str(index)]), repeat_count=3),
    ]


@main.command("speed")
def measure_speed():
    """Time the store on random vectors, without computing embeddings."""
    rows = []
    for identity_count, dimension in (10_000, 512), (100_000, 512), (100_000, 2048):
        with TemporaryDirectory() as directory:
            latencies = time_store_operations(Path(directory), identity_count, dimension)
        rows.append([f"{identity_count:,}", dimension, *(f"{ms:.0f}" for ms in latencies)])
    header = ["Identities", "Dimension", "Search, ms", "Open and search", "Add one", "Remove one"]
    click.echo(format_table(header, rows))


def simulate_gallery(references, queries, enrolled_indices, validation_vectors):
    """The false accept rate, the rank-1 accuracy, and the rate of correct, accepted matches."""
    enrolled = references[enrolled_indices]
    impostor_scores = np.concatenate([enrolled, validation_vectors]) @ enrolled.T
    np.fill_diagonal(impostor_scores, -1)
    threshold = compute_threshold(impostor_scores.max(1), FALSE_ACCEPT_RATE)
    scores = queries @ enrolled.T
    is_accepted = scores.max(1) > threshold
    is_correct = scores[enrolled_indices].argmax(1) == np.arange(len(enrolled))
    return (
        np.delete(is_accepted, enrolled_indices).mean(),
        is_correct.mean(),
        (is_correct & is_accepted[enrolled_indices]).mean(),
    )


@main.command("rates")
@click.argument("directory", type=Path)
@click.option("--model", default="timm/resnet18.a1_in1k", show_default=True)
@exit_on_user_error()
def measure_error_rates(directory, model):
    """Enroll one photo of some identities, and identify a second photo of every identity.

    DIRECTORY has a subdirectory per identity.
    """
    configure_process(count_cores())
    embedder, paths_by_identity = Embedder.load(model), defaultdict(list)
    for path in list_image_files(directory):
        paths_by_identity[path.parent].append(path)
    files = [path for paths in paths_by_identity.values() if len(paths) > 1 for path in paths[:2]]
    batches = read_batches(files, embedder.model.inputs)
    vectors = np.concatenate([embedder(batch.images) for batch in batches])
    if len(vectors) < len(files):
        raise UserError(f"{directory} has unreadable images. `cnnlab audit` lists them.")
    references, queries = vectors[::2], vectors[1::2]
    validation_vectors = embedder(np.array([*embedder.load_validation_images(MAX_PROBES).values()]))
    rng, rows = np.random.default_rng(0), []
    for enrolled_count in [count for count in (5, 20, 100, 300) if count < len(references)]:
        subsets = [rng.choice(len(references), enrolled_count, replace=False) for _ in range(500)]
        rates = [simulate_gallery(references, queries, s, validation_vectors) for s in subsets]
        rows.append([enrolled_count, *(f"{rate:.2%}" for rate in np.mean(rates, 0))])
    header = ["Enrolled", "False accept rate", "Rank-1 accuracy", "Correctly identified"]
    click.echo(format_table(header, rows))


if __name__ == "__main__":
    main()
