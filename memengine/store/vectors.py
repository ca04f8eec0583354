"""Vectors. SQLite holds them all, so Chroma can be rebuilt without embedding anything again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memengine.model.results import Tier
from memengine.store.quantising import Vectors, decode
from memengine.store.rows import END, Chunk
from memengine.store.sql import AMONG, Queries, insert_all, key_list, look_up, tuples

Table = Literal["chunks", "staged_chunks"]

_WAITING = "FROM entries e WHERE NOT EXISTS (SELECT 1 FROM staged_chunks WHERE entry = e.key)"


class PlacedVector(NamedTuple):
    key: int
    tier: Tier
    vector: Vectors


class Chunks(Queries):
    def to_embed(self, namespace: int, tier: Tier, limit: int, upto: int = END) -> list[int]:
        """Entries with no vector yet, newest first."""
        rows = self._db.execute(
            "SELECT key FROM entries INDEXED BY entries_to_embed "
            "WHERE namespace = ? AND tier = ? AND NOT embedded AND key <= ? ORDER BY key DESC LIMIT ?",
            (namespace, tier, upto, limit),
        )
        return [row["key"] for row in rows]

    def count_to_embed(self, namespace: int | None) -> int:
        """With None, in the whole store."""
        query = (
            "SELECT count(*) FROM entries INDEXED BY entries_to_embed WHERE namespace BETWEEN ? AND ? AND NOT embedded"
        )
        return int(self._db.execute(query, (0, END) if namespace is None else (namespace, namespace)).fetchone()[0])

    def put(self, found: Mapping[int, Sequence[Chunk]]) -> None:
        """Store each entry's chunks, unless it was deleted or embedded elsewhere meanwhile."""
        query = f"UPDATE entries SET embedded = 1 WHERE key {AMONG} AND NOT embedded RETURNING key, namespace"
        marked = dict(tuples(self._db, query, (key_list(found),)))
        self._insert("chunks", {entry: own for entry, own in found.items() if entry in marked})
        for namespace in set(marked.values()):
            self._snapshot.meta.note_addition(namespace)

    def known(self, table: Table, digests: Iterable[bytes]) -> dict[bytes, bytes]:
        """The vectors of those texts that were embedded before."""
        return look_up(self._db, f"SELECT vector FROM {table} WHERE digest = wanted", digests)

    def edition(self) -> int:
        """A number that moves when all vectors are replaced, perhaps by ones of another length."""
        return int(self._snapshot.meta.get("vector_edition", 0))

    def clear(self) -> None:
        self._db.execute("DELETE FROM chunks")
        self._db.execute("DELETE FROM stale_chunks")
        self._snapshot.meta.put("vector_edition", self.edition() + 1)
        self._db.execute("UPDATE entries SET embedded = 0")
        self._snapshot.facts.clear()

    def count(self, namespace: int) -> int:
        query = "SELECT count(*) FROM entries e JOIN chunks c ON c.entry = e.key WHERE e.namespace = ?"
        return int(self._db.execute(query, (namespace,)).fetchone()[0])

    def newest(self) -> int:
        """The highest chunk key in the store, or 0 if it has no vectors."""
        return int(self._db.execute("SELECT coalesce(max(key), 0) FROM chunks").fetchone()[0])

    def oldest(self) -> int:
        return int(self._db.execute("SELECT coalesce(min(key), 0) FROM chunks").fetchone()[0])

    def owners(self, namespace: int, tier: Tier, after: int, entries: int) -> NDArray[np.void]:
        """The "key" and the "entry" of each chunk of a tier that came after `after`. The tier has so many `entries`."""
        # Whichever is fewer is read first: the store's new chunks, or the tier's entries.
        tables = "chunks c CROSS JOIN entries e" if self.newest() - after < entries else "entries e CROSS JOIN chunks c"
        rows = tuples(
            self._db,
            f"SELECT c.key, c.entry FROM {tables} ON c.entry = e.key "
            "WHERE c.key > ? AND e.namespace = ? AND e.tier = ? ORDER BY c.key",
            (after, namespace, tier),
        )
        return np.fromiter(rows, [("key", "i8"), ("entry", "i8")])

    def read(self, keys: Iterable[int]) -> Vectors:
        """One row a key, in the order of the keys' values."""
        query = f"SELECT vector FROM chunks WHERE key {AMONG} ORDER BY key"
        return decode([vector for (vector,) in tuples(self._db, query, (key_list(keys),))])

    def of_entries(self, keys: Iterable[int]) -> tuple[list[int], Vectors]:
        """The entry and the vector of each of their chunks."""
        query = f"SELECT entry, vector FROM chunks WHERE entry {AMONG}"
        rows = self._db.execute(query, (key_list(keys),)).fetchall()
        return [row["entry"] for row in rows], decode([row["vector"] for row in rows])

    def spans(self, keys: Iterable[int]) -> dict[int, tuple[int, int]]:
        rows = self._db.execute(f"SELECT key, start, stop FROM chunks WHERE key {AMONG}", (key_list(keys),))
        return {row["key"]: (row["start"], row["stop"]) for row in rows}

    def after(self, key: int, limit: int) -> list[PlacedVector]:
        """The next chunks of the whole store, for a copy to catch up with. Keys rise in the order of their commits."""
        rows = self._db.execute(
            "SELECT c.key, e.tier, c.vector FROM chunks c CROSS JOIN entries e ON e.key = c.entry "
            "WHERE c.key > ? ORDER BY c.key LIMIT ?",
            (key, limit),
        ).fetchall()
        decoded = decode([row["vector"] for row in rows])
        return [PlacedVector(row["key"], row["tier"], vector) for row, vector in zip(rows, decoded, strict=True)]

    def count_after(self, key: int) -> int:
        # An index has fifty rows where the table has one.
        source = "chunks INDEXED BY chunks_by_entry" if self.newest() - key > key / 50 else "chunks"
        return int(self._db.execute(f"SELECT count(*) FROM {source} WHERE key > ?", (key,)).fetchone()[0])

    def stale(self, limit: int) -> list[int]:
        return [row["key"] for row in self._db.execute("SELECT key FROM stale_chunks LIMIT ?", (limit,))]

    def drop_stale(self, keys: Iterable[int]) -> None:
        self._db.execute(f"DELETE FROM stale_chunks WHERE key {AMONG}", (key_list(keys),))

    def to_stage(self, after: int, limit: int) -> list[int]:
        """The entries that have no staged vector, in rising order."""
        return [
            row["key"]
            for row in self._db.execute(f"SELECT key {_WAITING} AND key > ? ORDER BY key LIMIT ?", (after, limit))
        ]

    def count_to_stage(self) -> int:
        return int(self._db.execute(f"SELECT count(*) {_WAITING}").fetchone()[0])

    def stage(self, entry: int, own: Sequence[Chunk]) -> None:
        """Stage an entry's chunks, unless it was deleted meanwhile."""
        if self._db.execute(f"SELECT 1 {_WAITING} AND key = ?", (entry,)).fetchone():
            self._insert("staged_chunks", {entry: own})

    def has_staged(self) -> bool:
        return self._db.execute("SELECT 1 FROM staged_chunks LIMIT 1").fetchone() is not None

    def clear_staged(self) -> None:
        self._db.execute("DELETE FROM staged_chunks")

    def promote(self) -> None:
        """Put them in the place of the store's vectors. An entry that came too late waits to be embedded."""
        self.clear()
        columns = "entry, start, stop, vector, digest"
        self._db.execute(f"INSERT INTO chunks ({columns}) SELECT {columns} FROM staged_chunks ORDER BY key")
        self._db.execute("UPDATE entries SET embedded = 1 WHERE key IN (SELECT entry FROM staged_chunks)")
        self.clear_staged()

    def _insert(self, table: Table, found: Mapping[int, Sequence[Chunk]]) -> None:
        rows = [(entry, *chunk) for entry, own in found.items() for chunk in own]
        insert_all(self._db, table, ("entry", *Chunk._fields), rows)
