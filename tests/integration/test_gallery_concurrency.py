"""The gallery's store, with killed and concurrent writer processes."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from support.stores import (
    EMBEDDING_SIZE,
    assert_store_contents,
    create_populated_store,
    create_record,
)

WRITER_PREAMBLE = """
import os, pathlib, signal, sys, time
from support.stores import Store, create_record
store = Store(pathlib.Path(sys.argv[1]))
"""


def start_writer(directory, code):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER_PREAMBLE + code, directory],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


@pytest.mark.parametrize(
    ("operation", "remaining_seeds"),
    [
        pytest.param("add([create_record(7), create_record(8)])", [0, 1, 2], id="before_commit"),
        pytest.param("remove(['person-0', 'person-2'])", [1], id="between_commit_and_erasure"),
    ],
)
def test_killed_writer_leaves_a_consistent_store(tmp_path, operation, remaining_seeds):
    store = create_populated_store(tmp_path, range(3))
    code = f"os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL); store.{operation}"
    assert start_writer(tmp_path, code).wait(120) == -signal.SIGKILL
    assert_store_contents(store, remaining_seeds)
    store.add([create_record(20)])
    assert_store_contents(store, [*remaining_seeds, 20])
    embeddings = np.fromfile(tmp_path / "vectors.f32", np.float32).reshape(-1, EMBEDDING_SIZE)
    assert embeddings.any(1).sum() == len(remaining_seeds) + 1


def test_concurrent_writers_lose_no_updates(tmp_path):
    store = create_populated_store(tmp_path)
    code = """
store.add([create_record({first_seed})])
while len(store.list_identities()) < 2:  # until the other writer has started
    time.sleep(0.002)
for seed in range({first_seed} + 1, {first_seed} + 25):
    store.add([create_record(seed), create_record(seed + 1000)])
    store.remove([f"person-{{seed + 1000}}"])
"""
    writers = [start_writer(tmp_path, code.format(first_seed=seed)) for seed in (0, 25)]
    try:
        assert [writer.wait(120) for writer in writers] == [0, 0]
    finally:
        for writer in writers:
            writer.kill()
    assert_store_contents(store, range(50))
