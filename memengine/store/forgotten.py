"""The marks of forgotten messages, and the places where their words may linger."""

from collections.abc import Iterable, Iterator

from memengine.message import Message
from memengine.sameness import digest, mark
from memengine.store import archive
from memengine.store.database import Connection, key_list
from memengine.store.rows import Session, Stored, message_columns, read_message

_AMONG = "IN (SELECT value FROM json_each(?))"


def record(db: Connection, namespace: str, session: str, messages: Iterable[Message]) -> None:
    owner = digest(namespace, session)
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", ((mark(namespace, m), owner) for m in messages))


def is_empty(db: Connection) -> bool:
    return db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone() is None


def count(db: Connection, namespace: str, session: str) -> int:
    query = "SELECT count(*) FROM forgotten WHERE session = ?"
    return int(db.execute(query, (digest(namespace, session),)).fetchone()[0])


def sessions_of(db: Connection, namespace: str, message: Message) -> set[bytes]:
    """The digests of the sessions in which this message was forgotten."""
    return {row[0] for row in db.execute("SELECT session FROM forgotten WHERE mark = ?", (mark(namespace, message),))}


def messages(db: Connection, keys: Iterable[int]) -> Iterator[Message]:
    return map(read_message, db.execute(f"SELECT * FROM messages WHERE key {_AMONG}", (key_list(keys),)))


def statements(db: Connection, keys: Iterable[int]) -> Iterator[str]:
    """What summaries and folds made of these messages."""
    query = f"SELECT text FROM items WHERE key IN (SELECT item FROM item_sources WHERE message {_AMONG})"
    return (row["text"] for row in db.execute(query, (key_list(keys),)))


def with_recalled_text(db: Connection, namespace: str) -> list[tuple[Session, int]]:
    """The messages that hold the wrapper's name anywhere. It reads the whole namespace."""
    tests = " OR ".join(
        f"instr(m.{each}, 'recalled-memory')" for each in ("content", "tool_calls", "metadata", "extra")
    )
    rows = db.execute(
        "SELECT s.key, s.namespace, s.name, m.key FROM sessions s CROSS JOIN messages m ON m.session = s.key "
        f"WHERE s.namespace = ? AND ({tests})",
        (archive.namespace_key(db, namespace),),
    )
    return [(Session(*row[:3]), row[3]) for row in rows]


def amend(db: Connection, stored: Stored) -> None:
    """Store a message whose recalled text has changed. No index or summary drew on that."""
    db.execute(
        "UPDATE messages SET content = :content, tool_calls = :tool_calls, metadata = :metadata, extra = :extra "
        "WHERE key = :key",
        message_columns(stored.message) | {"key": stored.key},
    )
