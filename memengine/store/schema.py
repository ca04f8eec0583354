"""The store's format. Migrations are numbered from 1 and append-only: a released one never changes."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

APPLICATION_ID = 0x6D656D65  # "meme"

MIGRATIONS = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("migrations").glob("*.sql"))]


def migrate(db: sqlite3.Connection) -> None:
    """Bring the store to the newest format, inside the caller's transaction."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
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
