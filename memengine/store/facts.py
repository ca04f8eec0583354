"""Facts: the statements that were read from each entry, with their tags."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from memengine.model.message import Message
from memengine.model.results import Item, Kind
from memengine.store.rows import read_item, read_message
from memengine.store.sql import AMONG, Queries, insert_all, key_list, look_up, tuples


class Reading(NamedTuple):
    """What was read from one statement. The migration that makes the table describes each field."""

    text: str
    digest: str
    kind: Kind
    is_users: bool
    quotes: bool
    pinned: bool
    corrects: str | None
    odds: bytes
    terms: bytes
    vector: bytes | None


class Origin(NamedTuple):
    """Where a fact stands: its entry, and that entry's columns."""

    entry: int
    session: int
    message: int
    item: int | None
    time: float | None
    speaker: str


class Unread(NamedTuple):
    origin: Origin
    message: Message
    previous: Message | None
    """The one before it in its session, if this is the user's."""
    item: Item | None


_ORIGIN = "e.key AS entry, e.session, e.message, e.item, e.time, e.speaker"


class Facts(Queries):
    def unread(self, namespace: int, reader: int, limit: int) -> list[int]:
        """The entries that no reader has read, newest first; then those that an earlier one has."""
        query = "SELECT key FROM entries WHERE namespace = ? AND reader = ? ORDER BY key DESC LIMIT ?"
        found: list[int] = []
        for version in range(reader):
            found += (key for (key,) in self._db.execute(query, (namespace, version, limit - len(found))))
        return found

    def still_unread(self, entries: Iterable[int], reader: int) -> list[int]:
        query = f"SELECT key FROM entries WHERE key {AMONG} AND reader < ?"
        return [key for (key,) in tuples(self._db, query, (key_list(entries), reader))]

    def count_unread(self, namespace: int, reader: int) -> int:
        query = "SELECT count(*) FROM entries WHERE namespace = ? AND reader < ?"
        return int(self._db.execute(query, (namespace, reader)).fetchone()[0])

    def sources(self, entries: Iterable[int]) -> Iterator[Unread]:
        """The default summariser's items are left out: they are statements of their messages."""
        rows = self._db.execute(
            f"SELECT {_ORIGIN}, m.*, (SELECT max(key) FROM messages WHERE session = m.session AND key < m.key) "
            "AS previous FROM entries e CROSS JOIN messages m ON m.key = e.message "
            f"LEFT JOIN summaries u ON u.key = m.summary AND e.item WHERE e.key {AMONG} "
            "AND coalesce(u.summarizer, '') NOT GLOB 'extractive*' ORDER BY e.key",
            (key_list(entries),),
        ).fetchall()
        messages = {row["key"]: read_message(row) for row in rows}
        for row in rows:
            origin, message = Origin(*row[:6]), messages[row["key"]]
            if origin.item:
                item = self._db.execute("SELECT * FROM items WHERE key = ?", (origin.item,)).fetchone()
                yield Unread(origin, message, None, read_item(self._db, item))
            elif message.role == "user":
                previous = messages.get(row["previous"]) or self.previous(origin.session, origin.message)
                yield Unread(origin, message, previous, None)
            else:
                yield Unread(origin, message, None, None)

    def previous(self, session: int, message: int) -> Message | None:
        query = "SELECT * FROM messages WHERE session = ? AND key < ? ORDER BY key DESC LIMIT 1"
        row = self._db.execute(query, (session, message)).fetchone()
        return read_message(row) if row else None

    def follows(self, message: int, earlier: int) -> bool:
        """Whether it is the next message of that one's session."""
        query = (
            "SELECT min(key) FROM messages WHERE key > :key AND session = (SELECT session FROM messages "
            "WHERE key = :key)"
        )
        return bool(self._db.execute(query, {"key": int(earlier)}).fetchone()[0] == message)

    def put(self, namespace: int, reader: int, found: Mapping[int, Sequence[Reading]]) -> None:
        """Store each entry's facts, unless it was deleted or read elsewhere meanwhile."""
        marked = self._db.execute(
            f"UPDATE entries SET reader = ? WHERE reader < ? AND key {AMONG} RETURNING key",
            (reader, reader, key_list(found)),
        )
        entries = sorted(key for (key,) in marked)
        if self._db.execute(f"DELETE FROM facts WHERE entry {AMONG}", (key_list(entries),)).rowcount:
            self._snapshot.meta.note_change(namespace)
        rows = [(namespace, entry, *reading) for entry in entries for reading in found[entry]]
        insert_all(self._db, "facts", ("namespace", "entry", *Reading._fields), rows)
        self._snapshot.meta.note_addition(namespace)

    def listing(self, namespace: int, after: int, limit: int) -> tuple[list[int], list[tuple[Origin, Reading]]]:
        """The facts that were stored after a key, and their own keys."""
        found = tuples(
            self._db,
            f"SELECT f.key, {_ORIGIN}, f.{', f.'.join(Reading._fields)} FROM facts f "
            "CROSS JOIN entries e ON e.key = f.entry WHERE f.namespace = ? AND f.key > ? ORDER BY f.key LIMIT ?",
            (namespace, after, limit),
        )
        rows = list(found)
        return [row[0] for row in rows], [(Origin._make(row[1:7]), Reading._make(row[7:])) for row in rows]

    def verdicts(self, namespace: int, after: int) -> tuple[int, dict[tuple[int, int], bool]]:
        """Those that were stored after a key, by the keys of their facts; and the last one's key."""
        query = "SELECT key, earlier, later, replaces FROM verdicts WHERE namespace = ? AND key > ? ORDER BY key"
        rows = self._db.execute(query, (namespace, after)).fetchall()
        return rows[-1][0] if rows else after, {(earlier, later): bool(does) for _, earlier, later, does in rows}

    def judged(self, namespace: int) -> int:
        query = "SELECT coalesce(max(judged), 0) FROM namespaces WHERE key = ?"
        return int(self._db.execute(query, (namespace,)).fetchone()[0])

    def put_verdicts(self, namespace: int, verdicts: Mapping[tuple[int, int], bool], last: int | None) -> None:
        """Those whose facts are still there. All facts up to `last`, or with None all, count as judged."""
        self._db.executemany(
            "INSERT INTO verdicts (namespace, earlier, later, replaces) "
            "SELECT ?, a.key, b.key, ? FROM facts a, facts b WHERE a.key = ? AND b.key = ?",
            [(namespace, does, *keys) for keys, does in verdicts.items()],
        )
        query = "UPDATE namespaces SET judged = max(judged, coalesce(?, (SELECT max(key) FROM facts), 0)) WHERE key = ?"
        self._db.execute(query, (last, namespace))
        if verdicts:
            self._snapshot.meta.note_addition(namespace)

    def known(self, digests: Iterable[str]) -> dict[str, bytes]:
        """The vectors of those statements that have one already."""
        return look_up(self._db, "SELECT vector FROM facts WHERE digest = wanted AND vector IS NOT NULL", digests)

    def items(self, message: int) -> dict[str, int]:
        """The entries of the items whose last source a message is, by their texts."""
        query = "SELECT i.text, e.key FROM entries e CROSS JOIN items i ON i.key = e.item WHERE e.message = ?"
        return dict(tuples(self._db, f"{query} ORDER BY e.key", (message,)))

    def holders(
        self, namespace: int, session: int | None, first: int, last: int, limit: int, *, newest_first: bool = False
    ) -> list[int]:
        """The keys of the namespace's messages, or one session's, from `first` to `last`."""
        scope = "session = :session" if session else "+namespace = :namespace"
        rows = self._db.execute(
            f"SELECT key FROM messages WHERE {scope} AND key BETWEEN :first AND :last "
            f"ORDER BY key {'DESC' if newest_first else 'ASC'} LIMIT :limit",
            {"namespace": namespace, "session": session, "first": first, "last": last, "limit": limit},
        )
        return [key for (key,) in rows]

    def all_items(self, namespace: int, kind: Kind | None = None) -> Iterator[tuple[int, str]]:
        """The key of each item's last source, and its text."""
        query = (
            "SELECT e.message, i.text FROM entries e CROSS JOIN items i ON i.key = e.item "
            "WHERE e.namespace = ? AND e.tier = 'summaries' AND i.kind = coalesce(?, i.kind)"
        )
        return tuples(self._db, query, (namespace, kind))

    def clear(self) -> None:
        """All are read again."""
        self._db.execute("DELETE FROM facts")
        self._db.execute("UPDATE entries SET reader = 0")
        self._snapshot.meta.note_change(None)
