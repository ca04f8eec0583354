"""The plain data that goes into the store and comes out of it, and its form as table rows."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import Field

from memengine.model.message import Message, Role, ToolCall
from memengine.model.results import Item, Kind, Model, Stage
from memengine.model.section import Section
from memengine.store.sql import Connection

END = 2**63 - 1
"""Beyond any key."""


class Version(NamedTuple):
    """How far a namespace has come. One that was never written to has the key 0, which no row has."""

    key: int = 0
    revision: int = 0
    """It moves when rows are removed or changed."""
    additions: int = 0
    """It moves when rows are added."""


class Tags(NamedTuple):
    """What a tagger read from an entry's wording. The default is untagged."""

    tagger: int = 0
    traits: int = 0
    about_from: float | None = None
    about_until: float | None = None


class Analysis(NamedTuple):
    """All that is derived from the text of a message or an item, but its vectors."""

    speaker: str
    terms: Sequence[str]
    labels: Sequence[str]
    """Further terms that find it, from its speaker and its kind."""
    tags: Tags


class EntryText(NamedTuple):
    """An entry as a search result needs it. An item has the role and the time of its last source."""

    speaker: str
    role: Role
    session: str
    message_ids: list[str]
    timestamp: datetime | None
    content: str | None
    tool_calls: list[ToolCall]
    stamp: str | None
    """None for a message."""
    kind: Kind | None
    section: Section


@dataclass(frozen=True)
class Session:
    key: int
    namespace: int
    name: str


@dataclass(frozen=True)
class Stored:
    """A message and its place in the archive."""

    key: int
    message: Message


@dataclass(frozen=True)
class Span:
    """A summary's text, and the keys of the first and last message that it stands for."""

    key: int
    stamp: str
    generation: int
    first: int
    last: int
    text: str


class Chunk(NamedTuple):
    start: int
    stop: int
    vector: bytes
    digest: bytes


class Departure(NamedTuple):
    stage: Stage
    summary: int | None
    first_message: int
    last_message: int


class WindowState(Model):
    """What the last compression decided. Every position is a message's key."""

    start: int = 0
    """Messages from here on are in the window."""
    request: int | None = None
    """The request that stays although it lies before `start`."""
    preamble: str = ""
    excerpts: dict[int, dict[str, Any]] = Field(default_factory=dict)
    """Chat messages that are shown in place of oversized ones."""
    settled: int = 0
    """Everything before this has been evicted, and has all of its tombstones."""


@dataclass(frozen=True)
class Import:
    format: str
    sessions: list[str]
    messages: int


class Ledger(NamedTuple):
    """What first-generation summaries may take, and have taken, in tokens."""

    summaries: int
    source_tokens: int
    share: float
    tokens: int


def message_columns(message: Message) -> dict[str, object]:
    return {
        "id": message.id,
        "role": message.role,
        "name": message.name,
        "timestamp": message.timestamp and message.timestamp.isoformat(),
        "time": message.timestamp and message.timestamp.timestamp(),
        "tool_call_id": message.tool_call_id,
        "metadata": _json(message.metadata),
        "tool_calls": _json(message.tool_calls),
        "extra": _json(message.model_extra),
        "content": message.content,
    }


def read_message(row: sqlite3.Row) -> Message:
    # It was checked on its way in. Rules that a later release tightens must not lock it away.
    message = Message.model_construct(
        id=row["id"],
        role=row["role"],
        name=row["name"],
        timestamp=read_timestamp(row),
        tool_call_id=row["tool_call_id"],
        metadata=json.loads(row["metadata"] or "{}"),
        tool_calls=json.loads(row["tool_calls"]) if row["tool_calls"] else [],
        content=row["content"],
    )
    object.__setattr__(message, "__pydantic_extra__", json.loads(row["extra"]) if row["extra"] else {})
    return message


def read_item(db: Connection, row: sqlite3.Row) -> Item:
    sources = db.execute(
        "SELECT id FROM item_sources JOIN messages ON key = message WHERE item = ? ORDER BY key",
        (row["key"],),
    )
    return Item(
        kind=row["kind"],
        text=row["text"],
        message_ids=[source["id"] for source in sources],
        speaker=row["speaker"],
        timestamp=read_timestamp(row),
    )


def read_timestamp(row: sqlite3.Row) -> datetime | None:
    return datetime.fromisoformat(row["timestamp"]) if row["timestamp"] else None


def _json(value: object) -> str | None:
    return json.dumps(value, ensure_ascii=False) if value else None
