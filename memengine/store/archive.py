"""The archive: namespaces, sessions, and every message word for word."""

import hashlib
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from datetime import datetime

from memengine.model.message import Message
from memengine.store.rows import END, Analysis, Session, Stored, message_columns, read_message, read_timestamp
from memengine.store.sql import AMONG, Queries, insert, key_list


class Archive(Queries):
    def namespace_key(self, name: str) -> int:
        """0 for a namespace that was never written to. No row has it, so every read comes back empty."""
        row = self._db.execute("SELECT key FROM namespaces WHERE name = ?", (name,)).fetchone()
        return int(row["key"]) if row else 0

    def namespaces(self) -> list[str]:
        """Those that hold a session, oldest first."""
        query = (
            "SELECT name FROM namespaces n WHERE EXISTS (SELECT 1 FROM sessions WHERE namespace = n.key) ORDER BY key"
        )
        return [row["name"] for row in self._db.execute(query)]

    def sessions(
        self, namespace: str, after: int | None = None, limit: int | None = None, *, newest_first: bool = False
    ) -> list[Session]:
        onward, start = ("key < ? ORDER BY key DESC", END) if newest_first else ("key > ? ORDER BY key", 0)
        rows = self._db.execute(
            f"SELECT key, namespace, name FROM sessions WHERE namespace = ? AND {onward} LIMIT ?",
            (self.namespace_key(namespace), after or start, limit or -1),
        )
        return [Session(*row) for row in rows]

    def find_session(self, namespace: str, name: str) -> Session | None:
        row = self._db.execute(
            "SELECT key, namespace, name FROM sessions WHERE namespace = ? AND name = ?",
            (self.namespace_key(namespace), name),
        ).fetchone()
        return Session(*row) if row else None

    def source_of(self, session: Session) -> str | None:
        source: str | None = self._db.execute("SELECT source FROM sessions WHERE key = ?", (session.key,)).fetchone()[0]
        return source

    def set_source(self, session: Session, source: str | None) -> None:
        self._db.execute("UPDATE sessions SET source = ? WHERE key = ?", (source, session.key))

    def extent(self, session: Session) -> tuple[int, datetime | None, datetime | None]:
        """How many messages it has, and the earliest and the latest of their times."""
        (count,) = self._db.execute("SELECT count(*) FROM messages WHERE session = ?", (session.key,)).fetchone()
        query = "SELECT {}(time), timestamp FROM messages WHERE session = ?"
        first, last = (
            read_timestamp(self._db.execute(query.format(end), (session.key,)).fetchone()) for end in ("min", "max")
        )
        return count, first, last

    def create_session(self, namespace: str, name: str, source: str | None) -> Session:
        owner = self.namespace_key(namespace) or insert(self._db, "namespaces", name=namespace)
        return Session(insert(self._db, "sessions", namespace=owner, name=name, source=source), owner, name)

    def fresh_id(self, session: Session, reserved: Container[str]) -> str:
        while True:
            self._db.execute("UPDATE sessions SET appended = appended + 1 WHERE key = ?", (session.key,))
            (number,) = self._db.execute("SELECT appended FROM sessions WHERE key = ?", (session.key,)).fetchone()
            fresh = hashlib.sha256(f"{session.key}:{number}".encode()).hexdigest()[:10]
            if fresh not in reserved and not self.find_message(session, fresh):
                return fresh

    def add(self, session: Session, message: Message, analysis: Analysis | None) -> None:
        """Append a message, with its entry unless it has no text to find."""
        columns = message_columns(message)
        key = insert(self._db, "messages", namespace=session.namespace, session=session.key, old_reading=0, **columns)
        if analysis:
            self._snapshot.entries.add(session, Stored(key, message), None, analysis)
        self._snapshot.meta.note_addition(session.namespace)

    def amend(self, session: Session, stored: Stored) -> None:
        """Change a message in a way that no entry or summary drew on. A window may hold an excerpt of it."""
        columns = message_columns(stored.message)
        assignments = ", ".join(f"{column} = :{column}" for column in columns)
        self._db.execute(f"UPDATE messages SET {assignments} WHERE key = :key", columns | {"key": stored.key})
        self._snapshot.windows.remove(session)

    def rewrite(self, session: Session, stored: Stored, analysis: Analysis | None) -> None:
        """Change a message where it stands. What was derived from it goes, so its summary is pending again."""
        self._remove_derived(session, [stored.key])
        self._db.execute("DELETE FROM entries WHERE message = ?", (stored.key,))
        self.amend(session, stored)
        if analysis:
            self._snapshot.entries.add(session, stored, None, analysis)

    def remove(self, session: Session, doomed: Collection[int]) -> None:
        """Delete messages, with all that was derived from them."""
        self._remove_derived(session, doomed)
        self._db.execute(f"DELETE FROM messages WHERE key {AMONG}", (key_list(doomed),))

    def by_keys(self, wanted: Iterable[int]) -> Iterator[Stored]:
        return self._select(f"key {AMONG}", key_list(wanted))

    def find_message(self, session: Session, message_id: str) -> Stored | None:
        return next(self._select("session = ? AND id = ?", session.key, message_id), None)

    def messages(self, session: Session) -> Iterator[Stored]:
        return self._select("session = ?", session.key)

    def between(self, session: int, first: int, last: int) -> Iterator[Stored]:
        return self._select("session = ? AND key BETWEEN ? AND ?", session, first, last)

    def first_unsummarized_run(self, session: Session) -> tuple[Iterator[Stored], bool]:
        """The earliest run of messages with no summary, and whether a summary follows it."""
        (first,) = self._db.execute(
            "SELECT min(key) FROM messages WHERE summary IS NULL AND session = ?", (session.key,)
        ).fetchone()
        (fence,) = self._db.execute(
            "SELECT min(first_message) FROM summaries WHERE session = ? AND generation = 1 AND first_message > ?",
            (session.key, first),
        ).fetchone()
        return self.between(session.key, first, fence - 1 if fence else END), fence is not None

    def unsummarized_bounds(self, session: Session, before: int) -> tuple[int, int] | None:
        """The keys of the first and the last message before a key that have no summary."""
        among = "FROM messages WHERE summary IS NULL AND session = :session AND key < :before"
        first, last = self._db.execute(
            f"SELECT (SELECT min(key) {among}), (SELECT max(key) {among})", {"session": session.key, "before": before}
        ).fetchone()
        return (first, last) if first else None

    def backwards(self, session: Session, first: int, last: int) -> Iterator[Stored]:
        return self._select("session = ? AND key BETWEEN ? AND ?", session.key, first, last, order="DESC")

    def ids_between(self, session: int, first: int, last: int) -> list[str]:
        query = "SELECT id FROM messages WHERE session = ? AND key BETWEEN ? AND ? ORDER BY key"
        return [row["id"] for row in self._db.execute(query, (session, first, last))]

    def unsummarized_counts(self, namespace: str) -> dict[Session, int]:
        rows = self._db.execute(
            "SELECT s.key, s.namespace, s.name, count(*) FROM messages m INDEXED BY messages_to_summarize "
            "CROSS JOIN sessions s ON s.key = m.session WHERE m.summary IS NULL AND m.namespace = ? GROUP BY m.session",
            (self.namespace_key(namespace),),
        )
        return {Session(*row[:3]): row[3] for row in rows}

    def count_unsummarized(self) -> int:
        """In the whole store."""
        query = "SELECT count(*) FROM messages INDEXED BY messages_to_summarize WHERE summary IS NULL"
        return int(self._db.execute(query).fetchone()[0])

    def count_messages(self, namespace: str) -> int:
        query = "SELECT count(*) FROM messages WHERE session IN (SELECT key FROM sessions WHERE namespace = ?)"
        return int(self._db.execute(query, (self.namespace_key(namespace),)).fetchone()[0])

    def keys_by_id(self, session: Session) -> dict[str, int]:
        return {
            row["id"]: row["key"]
            for row in self._db.execute("SELECT id, key FROM messages WHERE session = ?", (session.key,))
        }

    def keys(self, session: Session, message_ids: Iterable[str] | None = None) -> list[int]:
        """The keys of some of a session's messages, or of all."""
        wanted = None if message_ids is None else set(message_ids)
        return [key for message_id, key in self.keys_by_id(session).items() if wanted is None or message_id in wanted]

    def remove_if_empty(self, session: Session) -> None:
        self._db.execute(
            "DELETE FROM sessions WHERE key = :key AND NOT EXISTS (SELECT 1 FROM messages WHERE session = :key)",
            {"key": session.key},
        )

    def tool_traffic(self, session: Session) -> Iterator[Stored]:
        """Its tool calls and their results, without the talk between them."""
        return self._select("session = ? AND (role = 'tool' OR tool_calls IS NOT NULL)", session.key)

    def sessions_with_id(self, namespace: str, message_id: str) -> list[Session]:
        rows = self._db.execute(
            "SELECT s.key, s.namespace, s.name FROM sessions s CROSS JOIN messages m ON m.session = s.key "
            "WHERE s.namespace = ? AND m.id = ? ORDER BY s.key",
            (self.namespace_key(namespace), message_id),
        )
        return [Session(*row) for row in rows]

    def sessions_of(self, messages: Iterable[int]) -> dict[Session, list[int]]:
        """The keys of these messages, by their sessions."""
        rows = self._db.execute(
            "SELECT s.key, s.namespace, s.name, m.key FROM json_each(?) j CROSS JOIN messages m ON m.key = j.value "
            "CROSS JOIN sessions s ON s.key = m.session",
            (key_list(messages),),
        )
        found: dict[Session, list[int]] = {}
        for row in rows:
            found.setdefault(Session(*row[:3]), []).append(row[3])
        return found

    def containing(self, namespace: str, cues: Sequence[str]) -> list[int]:
        """The keys of the messages that hold one of these texts in any field. It reads the whole namespace."""
        columns = ("content", "tool_calls", "metadata", "extra")
        tests = " OR ".join(f"instr(m.{column}, ?)" for column in columns for _ in cues)
        query = (
            "SELECT m.key FROM sessions s CROSS JOIN messages m ON m.session = s.key WHERE s.namespace = ? "
            f"AND ({tests})"
        )
        return [key for (key,) in self._db.execute(query, (self.namespace_key(namespace), *[*cues] * len(columns)))]

    def _remove_derived(self, session: Session, messages: Collection[int]) -> None:
        self._snapshot.windows.remove(session)
        self._snapshot.windows.remove_tombstones(session, messages)
        query = f"DELETE FROM summaries WHERE key IN (SELECT summary FROM messages WHERE key {AMONG})"
        self._db.execute(query, (key_list(messages),))
        self._snapshot.meta.note_change(session.namespace)

    def _select(self, condition: str, *values: object, order: str = "ASC") -> Iterator[Stored]:
        for row in self._db.execute(f"SELECT * FROM messages WHERE {condition} ORDER BY key {order}", values):
            yield Stored(row["key"], read_message(row))
