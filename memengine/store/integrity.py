"""What must hold between a store's tables, and how to restore it. Nothing here changes a message."""

import json
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from memengine.model.results import Kind
from memengine.store import entries, keywords, quantising, schema
from memengine.store.database import Store
from memengine.store.rows import WindowState, read_item, read_message
from memengine.store.snapshot import Snapshot
from memengine.store.sql import AMONG, Connection, key_list, transaction

Part = Literal["archive", "summaries", "tombstones", "keywords", "vectors"]

_AMONG = "IN (SELECT value FROM json_each(:keys))"
_SPANNED = "FROM messages m WHERE m.session = u.session AND m.key BETWEEN u.first_message AND u.last_message"
_AROUND = (  # the summary that both ends of a message's block still point to
    "SELECT u.key FROM summaries u JOIN messages a ON a.key = u.first_message "
    "JOIN messages z ON z.key = u.last_message WHERE u.session = m.session AND a.summary = u.key "
    "AND z.summary = u.key AND m.key BETWEEN u.first_message AND u.last_message"
)
_MAX_SHOWN = 3


class Rule(NamedTuple):
    part: Part
    broken: str
    """What the rows that break it are."""
    find: Callable[[Connection], list[int]]
    restore: Callable[[Connection, list[int]], None] | None


class Check(NamedTuple):
    part: Part
    find: Callable[[], str | None]
    """Says what is wrong, if anything."""
    repair: Callable[[], None]


def checks(store: Store) -> list[Check]:
    """In an order in which repairing one breaks only later ones."""
    repair_file = partial(_repair_file, store)
    return [
        Check("archive", partial(_file_faults, store), repair_file),
        Check("archive", partial(_lost_definitions, store), repair_file),
        *(Check(rule.part, partial(_broken, store, rule), partial(_restore, store, rule)) for rule in _RULES),
    ]


def _file_faults(store: Store) -> str | None:
    """SQLite's own check of every page and index."""
    with store.connection() as db:
        found = [line for (text,) in db.execute("PRAGMA integrity_check") for line in text.splitlines()]
    # Newer releases of SQLite check FTS5 here too, which has checks of its own.
    faults = [line for line in found if line != "ok" and not line.startswith("***") and "FTS5" not in line]
    return f"SQLite finds its file damaged: {'; '.join(faults[:_MAX_SHOWN])}." if faults else None


def _missing(db: Connection) -> dict[str, tuple[str, str]]:
    held = {row["name"] for row in db.execute("SELECT name FROM sqlite_master")}
    return {name: own for name, own in schema.definitions().items() if name not in held and not keywords.owns(name)}


def _lost_definitions(store: Store) -> str | None:
    with store.connection() as db:
        missing = [f"{kind} {name}" for name, (kind, _) in _missing(db).items()]
    return f"Missing from the file: {', '.join(missing)}." if missing else None


def _repair_file(store: Store) -> None:
    """Indexes and triggers only: an empty table in the place of a lost one would hide the loss."""
    is_damaged = _file_faults(store) is not None
    with store.exclusive() as db, transaction(db):
        for kind, sql in _missing(db).values():
            if kind != "table":
                db.execute(sql)
        if is_damaged:
            db.execute("REINDEX")


def _broken(store: Store, rule: Rule) -> str | None:
    with store.connection() as db, transaction(db, "BEGIN"):
        found = rule.find(db)
    return f"{rule.broken}: {len(found)}." if found else None


def _restore(store: Store, rule: Rule) -> None:
    if rule.restore:
        with store.exclusive() as db, transaction(db):
            if found := rule.find(db):
                rule.restore(db, found)


def _selecting(query: str) -> Callable[[Connection], list[int]]:
    return lambda db: [row[0] for row in db.execute(query)]


def _running(*statements: str) -> Callable[[Connection, list[int]], None]:
    def restore(db: Connection, keys: list[int]) -> None:
        for statement in statements:
            db.execute(statement, {"keys": key_list(keys)})
        Snapshot(db).meta.note_change(None)

    return restore


def _unreadable(query: str, read: Callable[[Connection, sqlite3.Row], object]) -> Callable[[Connection], list[int]]:
    def find(db: Connection) -> list[int]:
        found = []
        for row in db.execute(query):
            try:
                read(db, row)
            except (ValueError, TypeError, KeyError):
                found.append(row[0])
        return found

    return find


def _read_message(db: Connection, row: sqlite3.Row) -> object:
    message = read_message(row)
    calls = [call["function"]["name"] + call["function"]["arguments"] for call in message.tool_calls]
    return "".join([message.content or "", *calls])


def _read_summary(db: Connection, row: sqlite3.Row) -> object:
    items = db.execute("SELECT * FROM items WHERE summary = ?", (row["key"],))
    return list(json.loads(row["dropped"])), [read_item(db, item) for item in items]


def _garbled_entries(db: Connection) -> list[int]:
    checks = {
        "i4": "typeof({0}) = 'integer' AND {0} BETWEEN 0 AND 0x7fffffff",
        "i8": "typeof({0}) = 'integer'",
        "f8": "typeof({0}) IN ('real', 'null')",
        "O": "typeof({0}) = 'text'",
    }
    typed = " AND ".join(checks[kind].format(name) for name, kind in entries.LISTED.items())
    rows = db.execute(f"SELECT key, {typed}, CAST(speaker AS BLOB) FROM entries")
    return [key for key, is_typed, name in rows if not is_typed or name.decode(errors="ignore").encode() != name]


def _with_bad_vectors(db: Connection) -> list[int]:
    """A sound vector has the model's width, and a length of 1, or 0 if the model had nothing to say."""
    size = quantising.stored_size(len(Snapshot(db).meta.get("embedder", {}).get("probe", ())))
    found = set()
    for entry, blob in db.execute("SELECT entry, CAST(vector AS BLOB) FROM chunks"):
        length = np.linalg.norm(quantising.decode([blob])) if len(blob) == size else np.nan
        if not (abs(length - 1) < 0.01 or length < 0.01):
            found.add(entry)
    bare = (
        "SELECT key FROM entries e WHERE embedded AND length AND NOT EXISTS (SELECT 1 FROM chunks WHERE entry = e.key)"
    )
    return sorted(found.union(row[0] for row in db.execute(bare)))


def _with_bad_facts(db: Connection) -> list[int]:
    """The entries of facts that are not of the shape that most have."""
    shape = "typeof(text), typeof(digest), typeof(odds), length(odds), typeof(terms), length(terms)"
    width = len(Snapshot(db).meta.get("embedder", {}).get("probe", ()))
    rows = db.execute(
        f"SELECT entry FROM facts WHERE ({shape}) != (SELECT {shape} FROM facts GROUP BY 1, 2, 3, 4, 5, 6 "
        f"ORDER BY count(*) DESC LIMIT 1) OR kind NOT {AMONG} OR coalesce(length(CAST(vector AS BLOB)), ?) != ?",
        (json.dumps(get_args(Kind)), width, width),
    )
    return [entry for (entry,) in rows]


_remove_entries = _running(f"DELETE FROM entries WHERE key {_AMONG}")
_remove_summaries = _running(f"DELETE FROM summaries WHERE key {_AMONG}")

_RULES = [
    Rule(
        "archive",
        "Messages that cannot be read",
        _unreadable("SELECT * FROM messages", _read_message),
        None,
    ),
    Rule(
        "archive",
        "Messages whose session or namespace is gone",
        _selecting(
            "SELECT key FROM messages WHERE session NOT IN "
            "(SELECT s.key FROM sessions s JOIN namespaces n ON n.key = s.namespace)"
        ),
        None,
    ),
    Rule(
        "summaries",
        "Messages that point to a summary which does not cover them",
        _selecting(
            "SELECT key FROM messages m WHERE summary IS NOT NULL AND NOT EXISTS (SELECT 1 FROM summaries u WHERE "
            "u.key = m.summary AND u.session = m.session AND generation = 1 "
            "AND m.key BETWEEN first_message AND last_message)"
        ),
        _running(f"UPDATE messages SET summary = NULL WHERE key {_AMONG}"),
    ),
    Rule(
        "summaries",
        "Messages that have lost the link to their summary",
        _selecting(f"SELECT key FROM messages m WHERE summary IS NULL AND EXISTS ({_AROUND})"),
        _running(f"UPDATE messages AS m SET summary = ({_AROUND}) WHERE key {_AMONG}"),
    ),
    Rule(
        "summaries",
        "Summaries that do not match their block",
        _selecting(
            "SELECT key FROM summaries u WHERE generation = 1 AND ("
            f"EXISTS (SELECT 1 {_SPANNED} AND m.summary IS NOT u.key) OR EXISTS (SELECT 1 FROM json_each("
            "json_array(first_message, last_message)) WHERE value NOT IN (SELECT key FROM messages)) "
            f"OR NOT EXISTS (SELECT 1 {_SPANNED}))"
        ),
        _remove_summaries,
    ),
    Rule(
        "summaries",
        "Summaries whose items are gone, or name no source in their block",
        _selecting(
            "SELECT key FROM summaries u WHERE text != '' AND NOT EXISTS (SELECT 1 FROM items WHERE summary = u.key) "
            "OR EXISTS (SELECT 1 FROM items i LEFT JOIN item_sources s ON s.item = i.key "
            "LEFT JOIN messages m ON m.key = s.message WHERE i.summary = u.key "
            "AND (m.session = u.session AND m.key BETWEEN u.first_message AND u.last_message) IS NOT TRUE)"
        ),
        _remove_summaries,
    ),
    Rule(
        "summaries",
        "Summaries that cannot be read",
        _unreadable("SELECT key, dropped FROM summaries", _read_summary),
        _remove_summaries,
    ),
    Rule(
        "summaries",
        "Folds that have lost one of their summaries",
        _selecting(
            f"SELECT key FROM summaries u WHERE generation != 1 AND (NOT EXISTS (SELECT 1 {_SPANNED}) "
            f"OR EXISTS (SELECT 1 {_SPANNED} AND NOT EXISTS (SELECT 1 FROM summaries f WHERE f.key = m.summary "
            "AND f.first_message >= u.first_message AND f.last_message <= u.last_message)))"
        ),
        _running(
            f"DELETE FROM windows WHERE session IN (SELECT session FROM summaries WHERE key {_AMONG})",
            f"DELETE FROM summaries WHERE key {_AMONG}",
        ),
    ),
    Rule(
        "summaries",
        "Items whose summary is gone",
        _selecting("SELECT key FROM items WHERE summary NOT IN (SELECT key FROM summaries)"),
        _running(f"DELETE FROM items WHERE key {_AMONG}"),
    ),
    Rule(
        "tombstones",
        "Tombstones that point to nothing, or to the summary of other messages",
        _selecting(
            f"SELECT rowid FROM tombstones u WHERE NOT EXISTS (SELECT 1 {_SPANNED}) OR summary IS NOT NULL AND "
            "NOT EXISTS (SELECT 1 FROM summaries s WHERE s.key = u.summary AND s.session = u.session "
            "AND s.first_message = u.first_message AND s.last_message = u.last_message)"
        ),
        _running(  # the next compression writes those that are due
            f"DELETE FROM windows WHERE session IN (SELECT session FROM tombstones WHERE rowid {_AMONG})",
            f"DELETE FROM tombstones WHERE rowid {_AMONG}",
        ),
    ),
    Rule(
        "tombstones",
        "Mailboxes that would use a number twice",
        _selecting(
            "SELECT DISTINCT session FROM tombstones t "
            "WHERE number > coalesce((SELECT issued FROM mailboxes WHERE session = t.session), 0)"
        ),
        _running(
            f"INSERT OR REPLACE INTO mailboxes SELECT session, max(number) FROM tombstones WHERE session {_AMONG} "
            "GROUP BY session"
        ),
    ),
    Rule(
        "tombstones",
        "Windows that cannot be read",
        _unreadable("SELECT rowid, state FROM windows", lambda db, row: WindowState.model_validate_json(row["state"])),
        _running(f"DELETE FROM windows WHERE rowid {_AMONG}"),
    ),
    Rule(
        "keywords",
        "Entries whose message or item is gone",
        _selecting(
            "SELECT key FROM entries WHERE message NOT IN (SELECT key FROM messages) "
            "OR item IS NOT NULL AND item NOT IN (SELECT key FROM items)"
        ),
        _remove_entries,
    ),
    Rule("keywords", "Entries that cannot be read", _garbled_entries, _remove_entries),
    Rule(
        "vectors",
        "Vectors whose entry is gone",
        _selecting("SELECT key FROM chunks WHERE entry NOT IN (SELECT key FROM entries)"),
        _running(f"DELETE FROM chunks WHERE key {_AMONG}"),
    ),
    Rule(
        "vectors",
        "Entries whose vectors are lost or malformed",
        _with_bad_vectors,
        _running(f"DELETE FROM chunks WHERE entry {_AMONG}", f"UPDATE entries SET embedded = 0 WHERE key {_AMONG}"),
    ),
    Rule(
        "summaries",
        "Messages whose facts are garbled",
        _with_bad_facts,
        _running(f"DELETE FROM facts WHERE entry {_AMONG}", f"UPDATE entries SET reader = 0 WHERE key {_AMONG}"),
    ),
]
