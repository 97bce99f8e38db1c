"""A gallery on disk: an SQLite index, and an embedding file with one slot (row) per photo.

The index is the source of truth. An embedding is written before its row is committed, and erased
after the row's deletion is committed, so the gallery stays consistent if a writer is killed.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnnlab.core.errors import UserError
from cnnlab.gallery.embedding_file import EmbeddingFile
from cnnlab.gallery.probes import refresh_probes

FORMAT_VERSION = 1
INDEX_FILE = "index.db"
EMBEDDINGS_FILE = "vectors.f32"
LOCK_TIMEOUT_SECONDS = 600
PRESORTED_SCORE_COUNT = 256
# The SQL names are part of the format: `width` is the embedding size, `lot` is `hash_name`,
# `validates` is `Photo.is_unseen`, `pictures` holds thumbnails, and `rival` is a nearest impostor.
SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE model (name TEXT, digest TEXT, width INTEGER);
CREATE TABLE photos (
    slot INTEGER PRIMARY KEY,
    lot INTEGER,  -- a hash of the name, which puts the identities in a random order
    name TEXT,
    enrolled INTEGER,  -- else it only helps to set the threshold
    validates INTEGER,  -- the model was not trained on this identity
    digest TEXT
);
CREATE INDEX by_digest ON photos (digest);
CREATE INDEX by_lot ON photos (lot, validates);
CREATE TABLE pictures (slot INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE, jpeg BLOB);
CREATE TABLE probes (  -- see probes.py
    slot INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE,
    rival INTEGER REFERENCES photos ON DELETE CASCADE,
    score REAL
);
CREATE INDEX by_rival ON probes (rival);
CREATE TABLE to_erase (slot INTEGER PRIMARY KEY);
"""


class Photo(NamedTuple):
    name: str
    is_enrolled: bool  # otherwise it is used only to set the threshold
    is_unseen: bool  # the model was not trained on this identity, so it can be a probe
    digest: str  # of the resized pixels
    embedding: np.ndarray
    thumbnail: bytes  # JPEG


class Match(NamedTuple):
    name: str
    score: float
    slot: int


def create_store(directory: Path, model_name: str, model_digest: str, embedding_size: int) -> None:
    (directory / EMBEDDINGS_FILE).touch()
    with closing(sqlite3.connect(directory / INDEX_FILE)) as db, db:
        db.executescript(SCHEMA)
        db.execute("INSERT INTO model VALUES (?, ?, ?)", (model_name, model_digest, embedding_size))


class Store:
    def __init__(self, directory: Path) -> None:
        self.index_file = directory / INDEX_FILE
        with self._open_connection() as db:
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise UserError(f"{directory} was written by a newer cnnlab. Upgrade to open it.")
            model_row = db.execute("SELECT * FROM model").fetchone()
        self.model_name, self.model_digest, embedding_size = model_row
        self.embeddings = EmbeddingFile(directory / EMBEDDINGS_FILE, embedding_size)

    @contextmanager
    def _open_connection(self) -> Iterator[sqlite3.Connection]:
        uri = f"{self.index_file.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(uri, timeout=LOCK_TIMEOUT_SECONDS, uri=True)) as db:
                db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
                yield db
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self.index_file}: {error}. Check the disk, and that no other program has "
                "locked the file. If it is corrupt, restore the gallery from a backup."
            ) from None

    @contextmanager
    def _begin_transaction(self, writable: bool = False) -> Iterator[sqlite3.Connection]:
        """A reader's lock blocks commits, so the embeddings that it reads cannot change."""
        with self._open_connection() as db, db:
            db.execute("BEGIN IMMEDIATE" if writable else "BEGIN")
            if db.execute("SELECT digest FROM model").fetchall() != [(self.model_digest,)]:
                raise UserError(
                    f"{self.index_file} was replaced by the index of another model. "
                    "Open the gallery again."
                )
            yield db

    def add(self, photos: list[Photo]) -> list[str]:
        """Return each photo's conflict, or an empty string. Adding a photo is idempotent."""
        conflicts = []
        new_embeddings: dict[int, np.ndarray] = {}
        with self._begin_transaction(writable=True) as db:
            self._erase_unused_embeddings(db)
            first_new_slot = count_slots(db)
            for photo in photos:
                if photo.is_enrolled:
                    remove_calibration_duplicates(db, photo)
                conflicts.append(conflict := find_conflict(db, photo))
                if not conflict and not is_stored(db, photo):
                    slot = first_new_slot + len(new_embeddings)
                    insert_photo(db, slot, photo)
                    new_embeddings[slot] = photo.embedding
            self.embeddings.write_rows(new_embeddings)
            refresh_probes(db, self.embeddings.map_rows(count_slots(db)), first_new_slot)
        return conflicts

    def remove(self, names: list[str]) -> None:
        """Raise KeyError, and remove nothing, if any name is unknown."""
        with self._begin_transaction(writable=True) as db:
            self._erase_unused_embeddings(db)
            for name in dict.fromkeys(names):
                if not (slots := find_slots(db, name)):
                    raise KeyError(name)
                db.executemany("DELETE FROM photos WHERE slot = ?", slots)
                db.executemany("INSERT INTO to_erase VALUES (?)", slots)
            slot_count = count_slots(db)
            refresh_probes(db, self.embeddings.map_rows(slot_count), slot_count)
        with self._begin_transaction(writable=True) as db:
            self._erase_unused_embeddings(db)
        with self._open_connection() as db:
            db.execute("VACUUM")  # secure_delete misses the stale copies of rows that changed page

    def _erase_unused_embeddings(self, db: sqlite3.Connection) -> None:
        """Zero those of removed photos, and truncate any that a killed writer did not commit."""
        if slots := [slot for (slot,) in db.execute("SELECT slot FROM to_erase")]:
            zeros = np.zeros(self.embeddings.embedding_size)
            self.embeddings.write_rows(dict.fromkeys(slots, zeros))
            db.execute("DELETE FROM to_erase")
        self.embeddings.truncate_rows(count_slots(db))

    def search(self, queries: np.ndarray, max_count: int) -> list[list[Match]]:
        """Return each query's most similar identities, each scored by its most similar photo."""
        with self._begin_transaction() as db:
            scores = queries @ self.embeddings.map_rows(count_slots(db)).T
            return [select_best_matches(db, query_scores, max_count) for query_scores in scores]

    def get_impostor_scores(self) -> np.ndarray:
        with self._begin_transaction() as db:
            return np.ravel(db.execute("SELECT score FROM probes").fetchall())

    def list_identities(self) -> list[tuple[str, int, int]]:
        """Return each name, with its counts of enrolled and validation-only photos."""
        query = "SELECT name, sum(enrolled), sum(NOT enrolled) FROM photos GROUP BY 1 ORDER BY 1"
        with self._begin_transaction() as db:
            return db.execute(query).fetchall()

    def read_thumbnail(self, slot: int) -> bytes | None:
        with self._begin_transaction() as db:
            row = db.execute("SELECT jpeg FROM pictures WHERE slot = ?", [slot]).fetchone()
        return row[0] if row else None


def hash_name(name: str) -> int:
    """Stored in the column `lot`, so it must not change."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)


def insert_photo(db: sqlite3.Connection, slot: int, photo: Photo) -> None:
    db.execute(
        "INSERT INTO photos VALUES (?, ?, ?, ?, ?, ?)",
        (slot, hash_name(photo.name), photo.name, photo.is_enrolled, photo.is_unseen, photo.digest),
    )
    if photo.is_enrolled:
        db.execute("INSERT INTO pictures VALUES (?, ?)", (slot, photo.thumbnail))


def find_slots(db: sqlite3.Connection, name: str) -> list[tuple[int]]:
    query = "SELECT slot FROM photos WHERE lot = ? AND name = ?"
    return db.execute(query, (hash_name(name), name)).fetchall()


def remove_calibration_duplicates(db: sqlite3.Connection, photo: Photo) -> None:
    """A validation photo that is being enrolled under another name is not an impostor."""
    query = "DELETE FROM photos WHERE digest = ? AND name != ? AND NOT enrolled RETURNING slot"
    slots = db.execute(query, (photo.digest, photo.name)).fetchall()
    db.executemany("INSERT INTO to_erase VALUES (?)", slots)


def is_stored(db: sqlite3.Connection, photo: Photo) -> bool:
    query = "SELECT 1 FROM photos WHERE digest = ? AND enrolled >= ?"
    return bool(db.execute(query, (photo.digest, photo.is_enrolled)).fetchall())


def find_conflict(db: sqlite3.Connection, photo: Photo) -> str:
    """Return the reason why `photo` cannot be stored, or an empty string."""
    query = "SELECT name FROM photos WHERE digest = ? AND name != ?"
    if other_names := db.execute(query, (photo.digest, photo.name)).fetchall():
        return f"already stored as {other_names[0][0]}"
    if not photo.is_enrolled and find_slots(db, photo.name) and not is_stored(db, photo):
        return "a stored identity has this name"
    return ""


def count_slots(db: sqlite3.Connection) -> int:
    return db.execute("SELECT coalesce(max(slot) + 1, 0) FROM photos").fetchone()[0]


def select_best_matches(db: sqlite3.Connection, scores: np.ndarray, max_count: int) -> list[Match]:
    match_by_name: dict[str, Match] = {}
    query = "SELECT name FROM photos WHERE slot = ? AND enrolled"
    for slot in iterate_slots_by_score(scores):
        for (name,) in db.execute(query, [slot]):
            match_by_name.setdefault(name, Match(name, float(scores[slot]), slot))
        if len(match_by_name) == max_count:
            break
    return list(match_by_name.values())


def iterate_slots_by_score(scores: np.ndarray) -> Iterator[int]:
    """A lazy descending argsort: a search rarely needs more than PRESORTED_SCORE_COUNT slots."""
    if len(scores) > PRESORTED_SCORE_COUNT:
        is_high = scores >= np.partition(scores, -PRESORTED_SCORE_COUNT)[-PRESORTED_SCORE_COUNT]
    else:
        is_high = scores > -np.inf
    for mask in is_high, ~is_high:
        slots = np.flatnonzero(mask)
        yield from slots[np.argsort(-scores[slots], kind="stable")].tolist()
