"""The gallery's store, on random embeddings."""

import os
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.core.errors import UserError
from cnnlab.gallery import probes
from cnnlab.gallery.store import Store, hash_name
from support.projects import read_directory_bytes
from support.stores import assert_store_contents, create_populated_store, create_record

MAX_PROBES = 4
OPERATIONS = st.tuples(
    st.sampled_from(["enroll", "enroll", "calibrate", "remove"]), st.sampled_from("abcdef")
)


def rank_identities(records, embedding):
    """Brute-force search: (score, name) of each enrolled identity, by descending score."""
    scores = sorted(
        (record.embedding @ embedding, record.name) for record in records if record.is_enrolled
    )
    best_score_by_name = {name: score for score, name in scores}
    return sorted(((score, name) for name, score in best_score_by_name.items()), reverse=True)


@pytest.mark.slow
@given(st.lists(OPERATIONS, max_size=14))
def test_search_and_impostor_scores_match_brute_force(tmp_path_factory, operations):
    store, records = create_populated_store(tmp_path_factory.mktemp("store")), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(probes, "MAX_PROBES", MAX_PROBES)
        patch.setattr(probes, "SLOTS_PER_CHUNK", 3)
        for seed, (operation, name) in enumerate(operations):
            name_exists = any(record.name == name for record in records)
            if operation != "remove":
                new_record = create_record(seed, name, is_enrolled=operation == "enroll")
                expects_conflict = operation == "calibrate" and name_exists
                assert any(store.add([new_record])) == expects_conflict
                if not expects_conflict:
                    records.append(new_record)
            elif name_exists:
                store.remove([name])
                records = [record for record in records if record.name != name]

    query = create_record(99).embedding
    [matches] = store.search(query[None], 3)
    expected_names = [name for _, name in rank_identities(records, query)[:3]]
    assert [match.name for match in matches] == expected_names

    first_embeddings = {record.name: record.embedding for record in reversed(records)}
    expected_scores = []
    for probe_name in sorted(first_embeddings, key=hash_name)[:MAX_PROBES]:
        ranking = rank_identities(records, first_embeddings[probe_name])
        expected_scores += [score for score, name in ranking if name != probe_name][:1]
    assert sorted(store.get_impostor_scores()) == pytest.approx(sorted(expected_scores), abs=1e-6)


def test_search_returns_other_identities_after_many_photos_of_the_best(tmp_path):
    store, record = create_populated_store(tmp_path, range(2)), create_record(5, "many")
    store.add([record._replace(digest=str(index)) for index in range(600)])
    [matches] = store.search(record.embedding[None], 5)
    assert len(matches) == 3 and matches[0].name == "many"


def test_add_appends_in_place_and_is_idempotent(tmp_path):
    store, file = create_populated_store(tmp_path, range(50)), tmp_path / "vectors.f32"
    content, inode = file.read_bytes(), file.stat().st_ino
    records = [create_record(50), create_record(50), create_record(3), create_record(4, "other")]
    assert store.add(records) == ["", "", "", "already stored as person-4"]
    assert file.read_bytes() == content + create_record(50).embedding.tobytes()
    assert file.stat().st_ino == inode


def test_remove_erases_all_data_of_an_identity_from_disk(tmp_path):
    seeds = range(1000, 1600)
    store = create_populated_store(tmp_path, seeds)
    removed_records = [create_record(seed) for seed in seeds[1::2]]
    byte_patterns = [
        pattern
        for name, _, _, digest, embedding, thumbnail in removed_records
        for pattern in (name.encode(), digest.encode(), embedding.tobytes(), thumbnail)
    ]

    def count_patterns_on_disk():
        content = b"".join(read_directory_bytes(tmp_path).values())
        return sum(pattern in content for pattern in byte_patterns)

    assert count_patterns_on_disk() == len(byte_patterns)
    store.remove([record.name for record in removed_records])
    assert count_patterns_on_disk() == 0
    assert_store_contents(store, seeds[::2])


def test_open_store_detects_replaced_files(tmp_path):
    def replace_store(model_digest):
        for file in tmp_path.iterdir():
            file.unlink()
        create_populated_store(tmp_path, [7, 8], model_digest)

    store = create_populated_store(tmp_path, range(3))
    replace_store("digest")
    assert_store_contents(store, [7, 8])
    replace_store("other digest")
    with pytest.raises(UserError, match="another model"):
        store.add([create_record(9)])


def test_corrupt_or_newer_store_is_rejected(tmp_path):
    store = create_populated_store(tmp_path, range(3))
    os.truncate(tmp_path / "vectors.f32", 100)
    with pytest.raises(UserError, match="is truncated"):
        store.add([create_record(4)])
    with closing(sqlite3.connect(store.index_file)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(UserError, match="newer cnnlab"):
        Store(tmp_path)
    store.index_file.write_bytes(b"no database" * 100)
    with pytest.raises(UserError, match=r"index\.db: file is not a database"):
        Store(tmp_path)
