"""Entries: one row for each thing that a search can return, with its terms in FTS5."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from memengine.model.message import DOCUMENT
from memengine.model.results import Tier
from memengine.model.section import Section
from memengine.store.rows import Analysis, EntryText, Session, Stored, Tags, read_timestamp
from memengine.store.sql import AMONG, Queries, insert, insert_all, key_list, reporting_corruption, tuples

LISTED = {
    "key": "i8",
    "session": "i8",
    "message": "i8",
    "time": "f8",
    "speaker": "O",
    "length": "i4",
    "traits": "i4",
    "about_from": "f8",
    "about_until": "f8",
}
"""The columns of a `listing`, with their numpy types."""

_TEXTS = (
    "SELECT e.key, e.speaker, s.name AS session, m.role, m.id, m.timestamp, i.kind, u.stamp, "
    f"iif(m.name = '{DOCUMENT}', m.metadata, NULL) AS of_document, "
    "iif(e.item, i.text, m.content) AS content, iif(e.item, NULL, m.tool_calls) AS tool_calls, "
    "iif(e.item AND EXISTS (SELECT 1 FROM item_sources WHERE item = e.item AND message != m.key), e.item, NULL) "
    "AS many_sources FROM json_each(?) CROSS JOIN entries e ON e.key = value "
    "JOIN messages m ON m.key = e.message JOIN sessions s ON s.key = e.session "
    "LEFT JOIN items i ON i.key = e.item LEFT JOIN summaries u ON u.key = i.summary"
)
_UNSUMMARIZED = (
    "FROM messages w INDEXED BY messages_to_summarize CROSS JOIN entries p ON p.message = w.key "
    "WHERE w.summary IS NULL AND w.namespace = ? AND p.item IS NULL"
)
_SOURCES = {
    "archive": "FROM entries e CROSS JOIN messages m ON m.key = e.message "
    "WHERE e.namespace = ? AND e.tier = 'archive' AND e.key > ?",
    "summaries": "FROM entries e CROSS JOIN item_sources s ON s.item = e.item CROSS JOIN messages m ON m.key = "
    "s.message "
    "WHERE e.namespace = ? AND e.tier = 'summaries' AND e.key > ?",
}


class Entries(Queries):
    def add(self, session: Session, source: Stored, item: int | None, analysis: Analysis) -> None:
        """The entry of a message, or of the item whose last source it is."""
        said_at = source.message.timestamp
        key = insert(
            self._db,
            "entries",
            namespace=session.namespace,
            tier=_tier(item),
            session=session.key,
            message=source.key,
            item=item,
            time=said_at and said_at.timestamp(),
            speaker=analysis.speaker,
            length=len(analysis.terms),
            **analysis.tags._asdict(),
        )
        insert(self._db, "keywords", rowid=key, terms=_keywords(session, item, analysis))

    def refresh(self, session: Session, source: Stored, item: int | None, analysis: Analysis) -> None:
        """Give an entry new terms. It keeps its vectors and its tags, and is made if it is missing."""
        if key := self._find(source.key, item):
            query = "UPDATE entries SET speaker = ?, length = ? WHERE key = ?"
            self._db.execute(query, (analysis.speaker, len(analysis.terms), key))
            insert(self._db, "keywords", rowid=key, terms=_keywords(session, item, analysis))
        else:
            self.add(session, source, item, analysis)

    def agrees(self, session: Session, source: Stored, item: int | None, analysis: Analysis | None) -> bool:
        """Whether the entry has this speaker and these terms; or with no analysis, whether there is none."""
        query = "SELECT speaker, terms FROM entries e LEFT JOIN keywords k ON k.rowid = e.key WHERE e.key = ?"
        held = self._db.execute(query, (self._find(source.key, item),)).fetchone()
        return (held and tuple(held)) == (analysis and (analysis.speaker, _keywords(session, item, analysis)))

    def record_dropped(self, session: Session, dropped: Mapping[int, Sequence[str]]) -> None:
        """`dropped` has the terms that a summary left out of each message, by its key."""
        query = f"SELECT key, message FROM entries WHERE message {AMONG} AND +item IS NULL"
        rows = [
            (key, scoped(session.namespace, "archive", dropped[message]))
            for key, message in tuples(self._db, query, (key_list(dropped),))
        ]
        self._db.execute(f"DELETE FROM dropped WHERE rowid {AMONG}", (key_list(key for key, _ in rows),))
        insert_all(self._db, "dropped", ("rowid", "terms"), rows)

    def has_dropped(self, session: Session, message: int, terms: Sequence[str]) -> bool:
        query = "SELECT 1 FROM dropped WHERE rowid = ? AND terms = ?"
        wanted = self._find(message, None), scoped(session.namespace, "archive", terms)
        return self._db.execute(query, wanted).fetchone() is not None

    def to_tag(self, namespace: int, tagger: int, limit: int) -> list[int]:
        """Entries that an earlier tagger has read, or none."""
        query = "SELECT key FROM entries WHERE namespace = ? AND tagger < ? LIMIT ?"
        return [key for (key,) in self._db.execute(query, (namespace, tagger, limit))]

    def put_tags(self, namespace: int, tags: Mapping[int, Tags]) -> None:
        query = "UPDATE entries SET tagger = ?, traits = ?, about_from = ?, about_until = ? WHERE key = ?"
        self._db.executemany(query, [(*own, key) for key, own in tags.items()])
        self._snapshot.meta.note_change(namespace)

    def read(self, keys: Iterable[int]) -> dict[int, EntryText]:
        """One that has been deleted meanwhile is left out."""
        return {row["key"]: self._text(row) for row in self._db.execute(_TEXTS, (key_list(keys),))}

    def of_message(self, message: int) -> int:
        return self._find(message, None) or 0

    def terms_of(self, keys: Iterable[int]) -> dict[int, list[str]]:
        """Each entry's terms, in the order in which they were said."""
        rows = self._db.execute(f"SELECT rowid, terms FROM keywords WHERE rowid {AMONG}", (key_list(keys),))
        return {key: [term.partition(":")[2] for term in held.split()] for key, held in rows}

    def containing(self, namespace: int, tier: Tier, text: str) -> Iterable[tuple[int, str]]:
        """Entries whose content holds `text`, in any ASCII case, with that content. It reads them all."""
        table, link, column = ("messages", "message", "content") if tier == "archive" else ("items", "item", "text")
        return self._db.execute(
            f"SELECT e.key, t.{column} FROM entries e JOIN {table} t ON t.key = e.{link} "
            f"WHERE e.namespace = ? AND e.tier = ? AND instr(lower(t.{column}), lower(?))",
            (namespace, tier, text),
        )

    def listing(self, namespace: int, tier: Tier, after: int) -> NDArray[np.void]:
        """The entries that came after `after`, in the order of their keys. An unknown time is NaN."""
        columns = ", ".join(LISTED)
        query = f"SELECT {columns} FROM entries WHERE namespace = ? AND tier = ? AND key > ? ORDER BY key"
        with reporting_corruption("An entry"):
            found = np.fromiter(tuples(self._db, query, (namespace, tier, after)), list(LISTED.items()))
            if not all(isinstance(name, str) for name in set(found["speaker"])):
                raise TypeError("its speaker is not text")
        return found

    def has_at_least(self, namespace: int, count: int) -> bool:
        query = "SELECT 1 FROM entries WHERE namespace = ? LIMIT 1 OFFSET ?"
        return self._db.execute(query, (namespace, count - 1)).fetchone() is not None

    def open_requests(self, namespace: int, asks: int) -> dict[int, str]:
        """The users' messages with the trait `asks` that nothing has followed yet, by their entries."""
        rows = self._db.execute(
            "SELECT e.key, m.content FROM entries e JOIN messages m ON m.key = e.message WHERE m.key IN ("
            f"SELECT max(w.key) {_UNSUMMARIZED} GROUP BY w.session) AND e.item IS NULL AND m.role = 'user' AND "
            "e.traits & ?",
            (namespace, asks),
        )
        return {row["key"]: row["content"] for row in rows}

    def unsummarized(self, namespace: int) -> list[int]:
        """The entries of messages that no summary covers yet."""
        return [key for (key,) in self._db.execute(f"SELECT p.key {_UNSUMMARIZED}", (namespace,))]

    def source_times(self, namespace: int, after: int) -> NDArray[np.void]:
        """For each item's entry after a key: "key", and the "earliest" and "latest" of its sources.

        NaN if one is undated.
        """
        query = (
            "SELECT e.key, iif(count(m.time) = count(*), min(m.time), NULL), iif(count(m.time) = count(*), "
            "max(m.time), NULL) "
            f"{_SOURCES['summaries']} GROUP BY e.key ORDER BY e.key"
        )
        return np.fromiter(
            tuples(self._db, query, (namespace, after)), [("key", "i8"), ("earliest", "f8"), ("latest", "f8")]
        )

    def source_metadata(self, namespace: int, tier: Tier, after: int) -> Iterator[tuple[int, str | None]]:
        """For each source of each entry after a key: the entry's key, in rising order, and the metadata as JSON."""
        return tuples(self._db, f"SELECT e.key, m.metadata {_SOURCES[tier]} ORDER BY e.key", (namespace, after))

    def postings(self, namespace: int, tier: Tier, term: str, after: int = 0) -> NDArray[np.int64]:
        """The key of an entry for each time that it holds `term`. Terms with spaces between them are a phrase.

        With `after`, only of the entries that came after that key. That reads their terms, so they should be few.
        """
        wanted = scoped(namespace, tier, term.split())
        matching, values = "FROM keywords WHERE keywords MATCH ? AND rowid > ?", (f'"{wanted}"', after)
        if " " in term:
            found = self._db.execute(f"SELECT group_concat(rowid) {matching}", values)
        elif after:
            rows = self._db.execute(f"SELECT rowid, terms {matching}", values)
            return np.array([key for key, terms in rows for _ in range(terms.split().count(wanted))], dtype=np.int64)
        else:
            found = self._db.execute("SELECT group_concat(doc) FROM keywords_postings WHERE term = ?", (wanted,))
        return np.fromstring(found.fetchone()[0] or "", dtype=np.int64, sep=",")

    def dropped_from(self, namespace: int, keys: Iterable[int], spellings: Iterable[str]) -> list[int]:
        """Those of some messages' entries whose summaries dropped one of these terms."""
        wanted = " OR ".join(f'"{scoped(namespace, "archive", each.split())}"' for each in spellings)
        query = "SELECT value FROM json_each(?) CROSS JOIN dropped ON dropped.rowid = value WHERE dropped MATCH ?"
        return [key for (key,) in tuples(self._db, query, (key_list(keys), wanted))]

    def is_said(self, namespace: int, term: str) -> bool:
        phrase = f'"{scoped(namespace, "archive", term.split())}"'
        return (
            self._db.execute("SELECT 1 FROM keywords WHERE keywords MATCH ? LIMIT 1", (phrase,)).fetchone() is not None
        )

    def messages_with(self, namespace: int, tier: Tier, terms: Iterable[str]) -> list[int]:
        """The keys of the messages of the entries that hold all of these terms."""
        wanted = " ".join(f'"{scoped(namespace, tier, [term])}"' for term in terms)
        query = "SELECT e.message FROM keywords k CROSS JOIN entries e ON e.key = k.rowid WHERE keywords MATCH ?"
        return [key for (key,) in tuples(self._db, query, (wanted,))]

    def vocabulary(self, namespace: int, tier: Tier, prefix: str) -> list[str]:
        """The terms that begin with `prefix`."""
        start = scoped(namespace, tier, [prefix])
        rows = self._db.execute("SELECT term FROM keywords_terms WHERE term BETWEEN ? AND ?", (start, start + "~"))
        return [row["term"].partition(":")[2] for row in rows]

    def _find(self, message: int, item: int | None) -> int | None:
        row = self._db.execute(
            "SELECT key FROM entries INDEXED BY entries_by_message WHERE message = ? AND item IS ?", (message, item)
        ).fetchone()
        return int(row["key"]) if row else None

    def _text(self, row: sqlite3.Row) -> EntryText:
        query = "SELECT id FROM item_sources JOIN messages ON key = message WHERE item = ? ORDER BY key"
        sources = self._db.execute(query, (row["many_sources"],)) if row["many_sources"] else [row]
        return EntryText(
            speaker=row["speaker"],
            role=row["role"],
            session=row["session"],
            message_ids=[source["id"] for source in sources],
            timestamp=read_timestamp(row),
            content=row["content"],
            tool_calls=json.loads(row["tool_calls"]) if row["tool_calls"] else [],
            stamp=row["stamp"],
            kind=row["kind"],
            section=Section.read(row["of_document"] and json.loads(row["of_document"]).get(DOCUMENT)),
        )


def scoped(namespace: int, tier: Tier, found: Iterable[str]) -> str:
    """Terms marked with their namespace and tier, so that neither shares postings or statistics."""
    mark = f"{namespace}{tier[0]}:"
    return " ".join([mark + term for term in found])


def _tier(item: int | None) -> Tier:
    return "archive" if item is None else "summaries"


def _keywords(session: Session, item: int | None, analysis: Analysis) -> str:
    return scoped(session.namespace, _tier(item), [*analysis.terms, *analysis.labels])
