"""Rewriting the SQLite file so that it holds nothing that was deleted."""

import time

from memengine.errors import StoreError
from memengine.store.database import Database

_TRY_MILLISECONDS = 250  # a checkpoint keeps writers out while it waits for readers
_PAUSE_SECONDS = 0.25


def rewrite(database: Database) -> None:
    with database.write() as db:
        db.execute("DELETE FROM namespaces WHERE key NOT IN (SELECT namespace FROM sessions)")
        for table in ("keywords", "dropped"):
            db.execute(f"DELETE FROM {table} WHERE rowid NOT IN (SELECT key FROM entries)")  # if the index is damaged
            # FTS5 deletes a term by writing it again, and 'optimize' leaves an index of one segment as it is.
            db.execute(f"INSERT INTO {table} ({table}) VALUES ('rebuild')")
    with database.exclusive() as db:
        db.execute("VACUUM")


def empty_log(database: Database, timeout: float) -> None:
    """Until this is done, the old pages are in the file or in its write-ahead log."""
    deadline = time.monotonic() + timeout
    while not _checkpoint(database):
        if time.monotonic() >= deadline:
            raise StoreError(
                f"The purge of {database.folder} is not complete: after {timeout:g} s, something is still reading "
                "the store as it was before. Let that export, backup or other program end, and purge again."
            )
        time.sleep(_PAUSE_SECONDS)


def _checkpoint(database: Database) -> bool:
    with database.connection() as db:
        (usual,) = db.execute("PRAGMA busy_timeout").fetchone()
        db.execute(f"PRAGMA busy_timeout = {_TRY_MILLISECONDS}")
        try:
            is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            db.execute(f"PRAGMA busy_timeout = {usual}")
    return not is_busy
