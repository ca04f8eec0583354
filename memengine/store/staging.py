"""The vectors of a reindex, which no search sees until they are whole."""

from collections.abc import Sequence

from memengine.store import chunks
from memengine.store.chunks import Chunk
from memengine.store.database import Connection

_WAITING = "FROM entries e WHERE NOT EXISTS (SELECT 1 FROM staged_chunks WHERE entry = e.key)"


def waiting(db: Connection, after: int, limit: int) -> list[int]:
    """The entries that have no staged vector, in rising order."""
    return [row["key"] for row in db.execute(f"SELECT key {_WAITING} AND key > ? ORDER BY key LIMIT ?", (after, limit))]


def count_waiting(db: Connection) -> int:
    return int(db.execute(f"SELECT count(*) {_WAITING}").fetchone()[0])


def put(db: Connection, entry: int, own: Sequence[Chunk]) -> None:
    """Stage an entry's chunks, unless it was deleted meanwhile."""
    if db.execute(f"SELECT 1 {_WAITING} AND key = ?", (entry,)).fetchone():
        chunks.insert(db, "staged_chunks", entry, own)


def clear(db: Connection) -> None:
    db.execute("DELETE FROM staged_chunks")


def promote(db: Connection) -> None:
    """Put them in the place of the store's vectors. An entry that came too late waits to be embedded."""
    chunks.clear(db)
    columns = "entry, start, stop, vector, digest"
    db.execute(f"INSERT INTO chunks ({columns}) SELECT {columns} FROM staged_chunks ORDER BY key")
    db.execute("UPDATE entries SET embedded = 1 WHERE key IN (SELECT entry FROM staged_chunks)")
    clear(db)
