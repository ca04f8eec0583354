"""What an import must know: files read before, conversations with no name, and the marks of forgotten messages."""

import json
from collections.abc import Iterable, Sequence

from memengine.store.rows import Import, Session, Stored, read_message
from memengine.store.sql import AMONG, Queries, insert, key_list


class Imports(Queries):
    def find(self, namespace: str, path: str, digest: str) -> Import | None:
        """The earlier import of a file, unless the file has changed or one of its sessions has lost a message."""
        row = self._db.execute(
            "SELECT key, format, messages FROM imports WHERE namespace = ? AND path = ? AND digest = ?",
            (self._snapshot.archive.namespace_key(namespace), path, digest),
        ).fetchone()
        if row is None:
            return None
        names = self._db.execute(
            "SELECT name FROM import_sessions i JOIN sessions s ON s.key = i.session WHERE import = ? ORDER BY i.rowid",
            (row["key"],),
        )
        return Import(row["format"], [name for (name,) in names], row["messages"])

    def record(self, namespace: str, path: str, digest: str, done: Import) -> None:
        sessions = [found for name in done.sessions if (found := self._snapshot.archive.find_session(namespace, name))]
        if len(sessions) < len(done.sessions) or not sessions:
            return
        owner = sessions[0].namespace
        self.remove(namespace, path)
        key = insert(
            self._db, "imports", namespace=owner, path=path, digest=digest, format=done.format, messages=done.messages
        )
        self._db.executemany("INSERT INTO import_sessions VALUES (?, ?)", [(key, session.key) for session in sessions])

    def remove(self, namespace: str, path: str) -> None:
        query = "DELETE FROM imports WHERE namespace = ? AND path = ?"
        self._db.execute(query, (self._snapshot.archive.namespace_key(namespace), path))

    def namespaces_of(self, path: str) -> list[str]:
        """Those that a file was imported into."""
        query = "SELECT n.name FROM namespaces n CROSS JOIN imports i ON i.namespace = n.key WHERE i.path = ?"
        return [name for (name,) in self._db.execute(query, (path,))]

    def with_fingerprint(self, namespace: str, digests: Sequence[str]) -> Iterable[tuple[str, Session]]:
        rows = self._db.execute(
            "SELECT f.digest, s.key, s.namespace, s.name FROM json_each(?) j "
            "CROSS JOIN fingerprints f ON f.digest = j.value CROSS JOIN sessions s ON s.key = f.session "
            "WHERE s.namespace = ?",
            (json.dumps(digests), self._snapshot.archive.namespace_key(namespace)),
        )
        return ((row[0], Session(*row[1:])) for row in rows)

    def from_source(self, namespace: str, source: str | None, name: str) -> list[Session]:
        """The sessions that a file began, and that are called `name` or begin with `name (`."""
        among = "SELECT key, namespace, name FROM sessions WHERE source = :source AND namespace = :namespace"
        rows = self._db.execute(
            f"{among} AND name = :name UNION ALL {among} AND name > :name || ' (' AND name < :name || ' )'",
            {"source": source, "namespace": self._snapshot.archive.namespace_key(namespace), "name": name},
        )
        return [Session(*row) for row in rows]

    def holding(self, namespace: str, message_id: str, most: int) -> list[Session]:
        """Sessions that have a message of this id. If over `most` in the store do, some are missed."""
        rows = self._db.execute(
            "SELECT s.key, s.namespace, s.name FROM (SELECT session FROM messages WHERE id = ? LIMIT ?) m "
            "CROSS JOIN sessions s ON s.key = m.session WHERE s.namespace = ?",
            (message_id, most, self._snapshot.archive.namespace_key(namespace)),
        )
        return [Session(*row) for row in rows]

    def add_fingerprint(self, session: Session, digest: str) -> None:
        """A namespace keeps one session for it, so a file of equal conversations does not make look-ups slow."""
        self._db.execute(
            "INSERT INTO fingerprints SELECT :digest, :session WHERE NOT EXISTS (SELECT 1 FROM fingerprints f "
            "CROSS JOIN sessions s ON s.key = f.session WHERE f.digest = :digest AND s.namespace = :namespace)",
            {"digest": digest, "session": session.key, "namespace": session.namespace},
        )

    def old_readings(self, session: Session) -> list[Stored]:
        """The messages that an earlier release may have misread. One that changes a reader sets `old_reading` again."""
        rows = self._db.execute("SELECT * FROM messages WHERE session = ? AND old_reading ORDER BY key", (session.key,))
        return [Stored(row["key"], read_message(row)) for row in rows]

    def set_old_reading(self, keys: Iterable[int], is_old: bool) -> None:
        query = f"UPDATE messages SET old_reading = ? WHERE key {AMONG}"
        self._db.execute(query, (is_old, key_list(keys)))


class Forgotten(Queries):
    def record(self, mark: bytes, owners: Iterable[bytes], *, old_reading: bool) -> None:
        self._db.executemany(
            "INSERT OR IGNORE INTO forgotten VALUES (?, ?, ?)", [(mark, each, old_reading) for each in owners]
        )

    def owners(self, marks: Iterable[bytes]) -> set[bytes]:
        return {
            row[0]
            for mark in marks
            for row in self._db.execute("SELECT session FROM forgotten WHERE mark = ?", (mark,))
        }

    def record_ends(self, message: bytes, ends: tuple[int, int]) -> None:
        """How much of a redacted message's text its mark covers. `message` is a hash of its namespace and id."""
        self._db.execute("INSERT OR IGNORE INTO forgotten_ends VALUES (?, ?, ?)", (message, *ends))

    def ends(self, message: bytes) -> list[tuple[int, int]]:
        return list(map(tuple, self._db.execute("SELECT head, tail FROM forgotten_ends WHERE message = ?", (message,))))

    def is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone() is None

    def count(self, owner: bytes) -> int:
        return int(self._db.execute("SELECT count(*) FROM forgotten WHERE session = ?", (owner,)).fetchone()[0])

    def has_old_readings(self, owner: bytes) -> bool:
        return (
            self._db.execute("SELECT 1 FROM forgotten WHERE session = ? AND old_reading", (owner,)).fetchone()
            is not None
        )

    def settle_old_readings(self, owners: Iterable[bytes]) -> None:
        query = "UPDATE forgotten SET old_reading = 0 WHERE session = ? AND old_reading"
        self._db.executemany(query, [(owner,) for owner in owners])
