"""Maintain the impostor scores incrementally, without a pass over the entire gallery.

A probe is the first photo of a validation identity. Its nearest impostor (the column `rival`) is
the most similar enrolled photo of another identity. Deleting either photo deletes the probe's row.
"""

import sqlite3

import numpy as np

MAX_PROBES = 1000
SLOTS_PER_CHUNK = 8192


def refresh_probes(db: sqlite3.Connection, embeddings: np.ndarray, first_new_slot: int) -> None:
    """Score the existing probes against the new photos, and the new probes against all photos."""
    query = "SELECT min(slot), lot FROM photos WHERE validates GROUP BY lot ORDER BY lot LIMIT ?"
    name_hash_by_slot = dict(db.execute(query, [MAX_PROBES]))
    scored_slots = {slot for (slot,) in db.execute("SELECT slot FROM probes")}
    stale_slots = scored_slots - name_hash_by_slot.keys()
    db.executemany("DELETE FROM probes WHERE slot = ?", zip(stale_slots))
    scored_probes: dict[int, int] = {}
    new_probes: dict[int, int] = {}
    for slot, name_hash in name_hash_by_slot.items():
        (scored_probes if slot in scored_slots else new_probes)[slot] = name_hash
    update_nearest_impostors(db, embeddings, scored_probes, first_new_slot)
    update_nearest_impostors(db, embeddings, new_probes, 0)


def update_nearest_impostors(
    db: sqlite3.Connection, embeddings: np.ndarray, probes: dict[int, int], first_slot: int
) -> None:
    """Score `probes`, a name hash by slot, against the enrolled photos from `first_slot` on."""
    if not probes:
        return
    probe_embeddings, probe_hashes = embeddings[list(probes)], np.array(list(probes.values()))
    for start in range(first_slot, len(embeddings), SLOTS_PER_CHUNK):
        stop = start + SLOTS_PER_CHUNK
        query = "SELECT slot, lot FROM photos WHERE enrolled AND slot >= ? AND slot < ?"
        if not (candidates := dict(db.execute(query, (start, stop)))):
            continue
        slots, name_hashes = np.array(list(candidates)), np.array(list(candidates.values()))
        scores = (probe_embeddings @ embeddings[start:stop].T)[:, slots - start]
        scores[probe_hashes[:, None] == name_hashes] = -np.inf  # exclude genuine pairs
        rows = zip(probes, slots[scores.argmax(1)].tolist(), scores.max(1).tolist(), strict=True)
        db.executemany(
            "INSERT INTO probes VALUES (?, ?, ?) ON CONFLICT (slot) DO UPDATE "
            "SET rival = excluded.rival, score = excluded.score WHERE excluded.score > score",
            [(probe, impostor, score) for probe, impostor, score in rows if score > -np.inf],
        )
