"""Connections, transactions, and the store's few facts about itself."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from memengine.errors import StoreError
from memengine.store import schema

Connection = sqlite3.Connection

FILE_NAME = "memory.sqlite3"
_BUSY_SECONDS = 120


class Database:
    """One store's SQLite file, safe to use from any thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._idle: list[Connection] = []
        self._pool_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self._closed = False
        self._pid = os.getpid()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (folder / FILE_NAME).exists():
                (folder / FILE_NAME).touch(mode=0o600)
            self._prepare()
        except OSError as error:
            raise StoreError(
                f"Cannot use {folder} as a store: {error.strerror}. Name a folder that you can write to."
            ) from error
        except StoreError:
            self.close()
            raise

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, where SQLite's connections and our threads cannot be used."""
        return self._pid != os.getpid()

    def require_own_process(self) -> None:
        if self.is_inherited:
            raise StoreError("This Memory was opened before the process forked. Open one in each process.")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that sees one moment of the store."""
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, or undone if it raises."""
        with self._write_lock, self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def lock(self, name: str) -> FileLock:
        """A lock shared by every thread and process that uses this store."""
        return FileLock(self.folder / f"{name}.lock")

    def close(self) -> None:
        with self._pool_lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _prepare(self) -> None:
        with self.read() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            (owner,) = db.execute("PRAGMA application_id").fetchone()
            (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if tables and owner != schema.APPLICATION_ID:
            raise StoreError(f"{self.folder / FILE_NAME} belongs to another program. Name another folder.")
        if version > len(schema.MIGRATIONS):
            raise StoreError(
                f"{self.folder} has store format {version}, and this release reads up to "
                f"{len(schema.MIGRATIONS)}. Upgrade memengine to open it."
            )
        if version < len(schema.MIGRATIONS):
            with self.lock("migrate"):  # changing the journal mode does not wait for other openers
                with self._connection() as db:
                    db.execute("PRAGMA journal_mode = WAL")
                with self.write() as db:
                    schema.migrate(db)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._connection() as db, db:
            db.execute(begin)
            yield db

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        self.require_own_process()
        with self._pool_lock:
            if self._closed:
                raise StoreError(f"The memory at {self.folder} is closed. Open a new Memory.")
            db = self._idle.pop() if self._idle else None
        try:
            db = db or self._connect()
            yield db
        except sqlite3.Error as error:
            raise StoreError(
                f"Cannot use {self.folder / FILE_NAME}: {error}. Check the disk's free space and the "
                "folder's permissions; if the file is damaged, restore it from a copy."
            ) from error
        finally:
            with self._pool_lock:
                if db and self._closed:
                    db.close()
                elif db:
                    self._idle.append(db)

    def _connect(self) -> Connection:
        db = sqlite3.connect(
            self.folder / FILE_NAME, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        db.row_factory = sqlite3.Row
        db.create_function("has_fields", 2, _has_fields, deterministic=True)
        for pragma in ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
            db.execute(f"PRAGMA {pragma}")
        return db


def get_meta(db: Connection, key: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return json.loads(row["value"]) if row else default


def set_meta(db: Connection, key: str, value: object) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))


def meta_keys(db: Connection, prefix: str) -> list[str]:
    return [row["key"] for row in db.execute("SELECT key FROM meta") if row["key"].startswith(prefix)]


def revision(db: Connection) -> int:
    """A number that moves whenever rows are removed or changed, rather than appended."""
    return int(get_meta(db, "revision", 0))


def bump_revision(db: Connection) -> None:
    set_meta(db, "revision", revision(db) + 1)


def insert(db: Connection, table: str, **columns: object) -> int:
    """Insert one row, and return its key."""
    statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return db.execute(statement, tuple(columns.values())).lastrowid or 0


def key_list(keys: Iterable[int]) -> str:
    """One parameter for `IN (SELECT value FROM json_each(?))`, which has no limit on its length."""
    return json.dumps([int(key) for key in keys])


def _has_fields(metadata: str | None, wanted: str) -> bool:
    held = json.loads(metadata or "{}")
    return all(
        key in held and held[key] == value and isinstance(held[key], bool) == isinstance(value, bool)
        for key, value in json.loads(wanted).items()
    )
