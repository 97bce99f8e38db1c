"""Gallery stores of random embeddings. Subprocesses import this too, so it avoids PyTorch."""

import numpy as np

from cnnlab.gallery.store import Photo, Store, create_store

EMBEDDING_SIZE = 16


def normalize_rows(values):
    return (values / np.linalg.norm(values, axis=-1, keepdims=True)).astype(np.float32)


def create_record(seed, name=None, is_enrolled=True):
    return Photo(
        name=name or f"person-{seed}",
        is_enrolled=is_enrolled,
        is_unseen=True,
        digest=f"digest-{seed}",
        embedding=normalize_rows(np.random.default_rng(seed).normal(size=EMBEDDING_SIZE)),
        thumbnail=f"jpeg-{seed}.".encode(),
    )


def create_populated_store(directory, seeds=(), model_digest="digest"):
    create_store(directory, "model", model_digest, EMBEDDING_SIZE)
    store = Store(directory)
    store.add([create_record(seed) for seed in seeds])
    return store


def assert_store_contents(store, seeds):
    """The store has exactly the records of `seeds`, and a search finds each of them."""
    records = [create_record(seed) for seed in seeds]
    expected_names = [record.name for record in records]
    assert {name for name, *_ in store.list_identities()} == set(expected_names)
    results = store.search(np.stack([record.embedding for record in records]), 1)
    assert [match.name for [match] in results] == expected_names
