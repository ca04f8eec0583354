"""Checking the FTS5 tables, and emptying them when they are damaged. `index/keywords.py` fills them again."""

import json
import sqlite3
from collections.abc import Callable
from functools import wraps

from memengine.store import schema
from memengine.store.sql import AMONG, Connection, is_damage, key_list, transaction

_TABLES = ("keywords", "dropped")

Check = Callable[[Connection], str | None]
"""Says what is wrong, if anything."""


def owns(name: str) -> bool:
    """Whether a table is part of the keyword index."""
    return name.partition("_")[0] in _TABLES


def _or_its_error(check: Check) -> Check:
    @wraps(check)
    def checked(db: Connection) -> str | None:
        try:
            return check(db)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            return str(error)

    return checked


@_or_its_error
def unwritable(db: Connection) -> str | None:
    """A look that is cheap enough for every write."""
    for table in _TABLES:
        db.execute(f"SELECT 1 FROM {table} WHERE {table} MATCH 'x' LIMIT 1").fetchall()
        db.execute(f"SELECT 1 FROM {table}_content, {table}_idx LIMIT 1").fetchall()
    return None


@_or_its_error
def missing_rows(db: Connection) -> str | None:
    """An emptied index raises no error, so look for what it must hold: its oldest and its newest rows."""
    if not db.execute("SELECT 1 FROM meta WHERE key = 'analyser'").fetchone():
        return None  # it was emptied on purpose
    for end in ("min", "max"):
        (key,) = db.execute(f"SELECT {end}(key) FROM entries").fetchone()
        if key and not _is_findable(db, "keywords", key):
            return "it lacks entries"
    for order in ("ASC", "DESC"):
        query = f"SELECT * FROM summaries WHERE generation = 1 ORDER BY key {order} LIMIT 1"
        for summary in db.execute(query).fetchall():
            if not _has_dropped_terms(db, summary):
                return "it lacks the terms that summaries dropped"
    return None


@_or_its_error
def inconsistent(db: Connection) -> str | None:
    """FTS5's own check of its postings. It needs the right to write, and writes nothing."""
    for table in _TABLES:
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
    return None


@_or_its_error
def strays(db: Connection) -> str | None:
    for view in ("keywords_postings", "keywords_terms"):
        db.execute(f"SELECT 1 FROM {view} LIMIT 1").fetchall()
    query = "SELECT count(*) FROM {} WHERE rowid NOT IN (SELECT key FROM entries)"
    count = sum(db.execute(query.format(table)).fetchone()[0] for table in _TABLES)
    return f"{count} of its rows belong to no entry" if count else None


def clear(db: Connection) -> None:
    for table in _TABLES:
        db.execute(f"DELETE FROM {table}")


def reset(db: Connection) -> None:
    """Make the tables anew, empty and with no analyser. Call it with the right to write, outside a transaction."""
    try:
        _replace(db, _drop)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        _replace(db, _abandon)
        db.execute("VACUUM")  # frees the abandoned pages


def _replace(db: Connection, remove: Callable[[Connection, list[str]], None]) -> None:
    own = {name: sql for name, (kind, sql) in schema.definitions().items() if kind == "table" and owns(name)}
    virtual = [name for name, sql in own.items() if sql.startswith("CREATE VIRTUAL")]
    with transaction(db):
        remove(db, [*virtual, *(name for name in own if name not in virtual)])
        for name in virtual:
            db.execute(own[name])
        db.execute("DELETE FROM meta WHERE key = 'analyser'")


def _drop(db: Connection, names: list[str]) -> None:
    for name in names:
        db.execute(f"DROP TABLE IF EXISTS {name}")


def _abandon(db: Connection, names: list[str]) -> None:
    """SQLite cannot drop a table that it cannot read."""
    db.execute("PRAGMA writable_schema = ON")
    try:
        db.execute(f"DELETE FROM sqlite_master WHERE tbl_name {AMONG}", (json.dumps(names),))
    finally:
        db.execute("PRAGMA writable_schema = RESET")


def _has_dropped_terms(db: Connection, summary: sqlite3.Row) -> bool:
    query = "SELECT e.key FROM messages m CROSS JOIN entries e ON e.message = m.key WHERE m.summary = ?"
    keys = key_list(row[0] for row in db.execute(query, (summary["key"],)))
    held = db.execute(f"SELECT id FROM dropped_content WHERE id {AMONG} LIMIT 1", (keys,)).fetchone()
    return _is_findable(db, "dropped", held[0]) if held else summary["dropped"] == "[]"


def _is_findable(db: Connection, table: str, key: int) -> bool:
    if not (row := db.execute(f"SELECT substr(terms, 1, 200) FROM {table} WHERE rowid = ?", (key,)).fetchone()):
        return False
    first, whole, _ = str(row[0]).partition(" ")
    query = f"SELECT 1 FROM {table} WHERE {table} MATCH ? AND rowid = ?"
    return not whole or db.execute(query, ('"' + first.replace('"', '""') + '"', key)).fetchone() is not None
