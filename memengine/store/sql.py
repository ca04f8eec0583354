"""What the modules of this folder share in speaking to SQLite."""

import errno
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from memengine.errors import StoreError

if TYPE_CHECKING:
    from memengine.store.snapshot import Snapshot

Connection = sqlite3.Connection
K = TypeVar("K")

AMONG = "IN (SELECT value FROM json_each(?))"
"""A test against a `key_list`."""
_ROWS = 200  # in one statement
_NOT_TEXT = "Could not decode to UTF-8"  # an error of Python's module, which has no code


class CorruptError(StoreError):
    """The store's file is malformed, or its tables are at odds with each other."""


class UnwritableError(StoreError):
    """The disk is full or read-only, or the permissions forbid a write."""


class Queries:
    """One subject's part of a `Snapshot`."""

    def __init__(self, db: Connection, snapshot: "Snapshot") -> None:
        self._db, self._snapshot = db, snapshot


@contextmanager
def transaction(db: Connection, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
    with db:
        db.execute(begin)
        yield


def is_damage(error: BaseException | None) -> bool:
    """Whether SQLite found its file malformed, a table missing or at odds with another, or text that is none."""
    codes = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
    return error_code(error) in codes or (isinstance(error, sqlite3.Error) and str(error).startswith(_NOT_TEXT))


def is_unwritable(error: BaseException | None) -> bool:
    """Whether the disk is full or read-only, or the permissions forbid a write."""
    if isinstance(error, OSError):
        return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return error_code(error) in (
        sqlite3.SQLITE_READONLY,
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
    )


@contextmanager
def reporting_corruption(what: str) -> Iterator[None]:
    """Around the conversion of rows that a repair can make again. SQLite checks no column's type."""
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise StoreError(f"{what} in the store is garbled ({error}). Run `memengine doctor --repair`.") from error


def insert(db: Connection, table: str, **columns: object) -> int:
    """Insert one row, and return its key."""
    statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return db.execute(statement, tuple(columns.values())).lastrowid or 0


def insert_all(db: Connection, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Many rows to a statement: after each statement, this thread may have to wait its turn for the interpreter."""
    for values, parameters in _as_values(rows):
        db.execute(f"INSERT INTO {table} ({', '.join(columns)}) {values}", parameters)


def look_up(db: Connection, query: str, keys: Iterable[K]) -> dict[K, Any]:
    """For each key, the first value that `query` gives, if any. It calls the key `wanted`."""
    found: dict[K, Any] = {}
    for values, parameters in _as_values([(key,) for key in keys]):
        pairs = tuples(db, f"WITH keys (wanted) AS ({values}) SELECT wanted, ({query}) FROM keys", parameters)
        found.update((key, value) for key, value in pairs if value is not None)
    return found


def _as_values(rows: Sequence[Sequence[object]]) -> Iterator[tuple[str, list[object]]]:
    for some in (rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS)):
        marks = f"({', '.join('?' * len(some[0]))})"
        yield f"VALUES {', '.join([marks] * len(some))}", [value for row in some for value in row]


def tuples(db: Connection, query: str, parameters: Sequence[object]) -> Iterator[tuple[Any, ...]]:
    """Rows whose columns have no names. They are quicker to read, and numpy takes them as they come."""
    cursor = db.cursor()
    cursor.row_factory = None
    return cursor.execute(query, parameters)


def key_list(keys: Iterable[int]) -> str:
    """One parameter for `IN (SELECT value FROM json_each(?))`, which has no limit on its length."""
    return json.dumps(keys.tolist() if isinstance(keys, np.ndarray) else [int(key) for key in keys])


def error_code(error: BaseException | None) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
