"""A session's tool calls and their results, without the talk between them."""

from collections.abc import Iterator

from memengine.store.database import Connection
from memengine.store.rows import Session, Stored, read_message


def traffic(db: Connection, session: Session) -> Iterator[Stored]:
    query = "SELECT * FROM messages WHERE session = ? AND (role = 'tool' OR tool_calls IS NOT NULL) ORDER BY key"
    return (Stored(row["key"], read_message(row)) for row in db.execute(query, (session.key,)))
