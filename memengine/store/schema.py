"""The store's format. Migrations are numbered from 1 and append-only: a released one never changes."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

from memengine.errors import StoreError
from memengine.store.quantising import int8_of_float16

APPLICATION_ID = 0x6D656D65  # "meme"
MIN_SQLITE = (3, 35, 0)  # for `PRAGMA writable_schema = RESET`; Chroma asks for the same

MIGRATIONS = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("migrations").glob("*.sql"))]


def require_sqlite() -> None:
    lack = "is too old" if sqlite3.sqlite_version_info < MIN_SQLITE else _missing_extension()
    if lack:
        raise StoreError(
            f"This Python's SQLite, {sqlite3.sqlite_version}, {lack}. memengine needs SQLite {MIN_SQLITE[0]}."
            f"{MIN_SQLITE[1]} or later, with FTS5 and JSON. Upgrade the system's SQLite, or use a Python that brings "
            "its own, such as uv's or conda's."
        )


@cache
def _missing_extension() -> str | None:
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.executescript("CREATE VIRTUAL TABLE probe USING fts5 (text); SELECT * FROM json_each('[]')")
        except sqlite3.OperationalError as error:
            return f"lacks an extension ({error})"
    return None


def migrate(db: sqlite3.Connection) -> None:
    """Bring the store to the newest format, inside the caller's transaction."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    db.create_function("int8_of_float16", 1, int8_of_float16)
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        for statement in _statements(script):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {number}")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def definitions() -> dict[str, tuple[str, str]]:
    """The type and the statement of each table, index and trigger that a store has, in the order of their making."""
    with closing(sqlite3.connect(":memory:")) as db:
        migrate(db)
        rows = db.execute("SELECT name, type, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid")
        return {name: (kind, sql) for name, kind, sql in rows}


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit the transaction first.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
