"""What a format finds in a file, and how that becomes checked messages with ids."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from memengine.errors import FormatError, InvalidInputError
from memengine.ingest import limits
from memengine.ingest.records import Record
from memengine.model import dialects
from memengine.model.dialects import Piece
from memengine.model.fields import Fields, fields_of
from memengine.model.message import Message, fix_surrogates
from memengine.text.dates import AmbiguousDateError, DateOrder, parse_time, shown_order

ANSWERED = "The user answered."
"""The result of an agent's question. The answer is a turn of its own, so that forgetting it leaves no copy."""

_ROLES = {
    **dict.fromkeys(("user", "human", "you", "me", "prompter"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "chatbot", "model", "gpt", "chatgpt"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    "system": "system",
    "developer": "developer",
}
_ASSISTANTS = ("claude", "gemini", "bard", "bing", "copilot", "agent")


@dataclass
class Conversation:
    name: str | None
    """None if the file does not name it."""
    records: list[Record] = field(default_factory=list)
    """Its messages, as dicts in any dialect or as `Message`s. They have not been checked yet."""
    may_rename: bool = True
    """False if the file says "session": an `id` or a file's name may be another conversation's as well."""
    prompt: Record | None = None
    """A system prompt that the file keeps apart from the messages. No other message's id depends on it."""
    source: str | None = None
    """The file that it first came from, if that is another."""
    date_order: DateOrder | None = None
    """The order of day and month, if the rest of the file shows it."""
    is_log: bool = False
    """A program wrote it and nobody will fix it, so a bad record is reported and the others are kept."""
    is_loose: bool = False
    """Its messages are the file's own lines and get their ids from each other, so none may be missing."""
    undone: set[str] = field(default_factory=set)
    """The ids of turns that were rewound or regenerated. They are not in `records`, but an earlier import had them.

    A turn that has no id stays in `records` instead, with `undone` in its metadata, and gets its id there.
    """
    injected: list[str] = field(default_factory=list)
    """Texts that the program wrote as turns of the user's. They are left out, but an earlier import may have them."""
    may_change: bool = False
    """A message may come again under its id, edited or completed, and then takes the place of the stored one."""
    namespace: str | None = None
    """Whose it is, if the file holds the memory of several users."""


class Turning(NamedTuple):
    """Where a log's last turn begins, and what the id of its prompt depends on."""

    line: int
    previous_id: str
    previous_time: datetime | None


@dataclass
class Checked:
    """A conversation that is ready for the archive."""

    name: str | None
    may_rename: bool
    source: str | None
    prompt: Message | None
    pieces: list[Piece]
    problems: list[str]
    undone: set[str]
    """The ids of turns that are not part of it, though an earlier import may have stored them."""
    injected: list[str]
    may_change: bool
    namespace: str | None
    turning: Turning | None
    format: str | None = None


Found = Conversation | str
"""A format yields conversations, and says what it had to leave out."""


def each_alone(records: Iterable[Record], read_one: Callable[[Record], Conversation]) -> Iterator[Found]:
    """For formats with a conversation in each record: one that is malformed stops no other."""
    for record in records:
        try:
            yield read_one(record)
        except FormatError as error:
            yield str(error)
        except (ValueError, RecursionError) as error:
            yield f"{record.place} is malformed: {error}."


def unknown_type(place: str, kind: object) -> str:
    """For a record that looks like a turn, among the many of bookkeeping that a log's reader steps over."""
    return f"{place} holds a turn of the unknown type {kind!r:.40}, and was left out. Mend it, or update memengine."


def check(conversation: Conversation, date_order: DateOrder | None, after: Turning | None = None) -> Checked:
    """With `after`, it is the rest of a log from there on."""
    times = (fields_of(record.value).get("timestamp") for record in conversation.records)
    order = date_order or conversation.date_order or shown_order(times)
    problems: list[str] = []
    pieces: list[Piece] = []
    for record in conversation.records:
        if conversation.is_log:
            pieces += [replace(piece, place=record.place) for piece in _salvaged(record, order, problems)]
        else:
            pieces += _pieces(record, order)
    prompt = conversation.prompt and _with_ids(_pieces(conversation.prompt, order))
    if conversation.is_log:
        pieces = _without_reused_ids(pieces)
    pieces = _with_ids(_with_tool_names(pieces), after)
    undone = {piece.message.id for piece in pieces if conversation.is_log and piece.message.metadata.get("undone")}
    return Checked(
        conversation.name,
        conversation.may_rename,
        conversation.source,
        prompt[0].message if prompt else None,
        [piece for piece in pieces if piece.message.id not in undone],
        problems[: limits.BAD_LINES],
        undone | conversation.undone,
        conversation.injected,
        conversation.may_change,
        conversation.namespace and fix_surrogates(conversation.namespace),
        _last_turning(pieces) if conversation.is_log else None,
    )


def _last_turning(pieces: Sequence[Piece]) -> Turning | None:
    """A prompt that follows a finished reply. No later record answers a call from before it."""
    for piece, before in pairwise(reversed(pieces)):
        is_finished = before.message.role == "assistant" and not before.message.tool_calls
        line = piece.place.removeprefix("line ")
        if piece.message.role == "user" and is_finished and piece.place != before.place and line.isdigit():
            return Turning(int(line), before.message.id, before.message.timestamp)
    return None


def _pieces(record: Record, order: DateOrder | None) -> list[Piece]:
    if isinstance(record.value, Message):
        return [Piece(record.value)]
    if not isinstance(record.value, dict):
        raise FormatError(f'{record.place} is {record.value!r:.40}, not a message. Give {{"role", "content"}}.')
    return dialects.pieces(_dated(record, order), record.place, keep_unknown=True)


def _dated(record: Record, order: DateOrder | None) -> Fields:
    fields: Fields = record.value
    if fields.get("timestamp") in (None, ""):
        return fields
    try:
        return fields | {"timestamp": parse_time(fields["timestamp"], order)}
    except AmbiguousDateError as error:
        raise FormatError(
            f"{record.place} is ambiguous: timestamp {error}, or give --date-order dmy if the day comes first and "
            "--date-order mdy if the month does (`date_order` in Python)."
        ) from None
    except ValueError as error:
        raise FormatError(f"{record.place} is malformed: timestamp {error}.") from None


def _salvaged(record: Record, order: DateOrder | None, problems: list[str]) -> list[Piece]:
    try:
        fields = _dated(record, order)
    except FormatError as error:
        problems.append(f"{error} It was added with no time.")
        fields = record.value | {"timestamp": None}
    try:
        return _pieces(Record(record.place, fields), order)
    except InvalidInputError as error:
        problems.append(f"{error} It was left out.")
        return []


def _without_reused_ids(pieces: Iterable[Piece]) -> list[Piece]:
    """A record that was written twice is one message. Another with the same id gets an id of its own."""
    seen: dict[str, str] = {}
    kept = []
    for piece in pieces:
        message, said = piece.message, hashlib.sha256(_identity(piece.message, None).encode()).hexdigest()
        if not message.id or message.id not in seen:
            seen[message.id] = said
            kept.append(piece)
        elif seen[message.id] != said:
            kept.append(_changed(piece, id=""))
    return kept


def _with_tool_names(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """In the dialects a result names only its call. Its speaker is the tool that was called."""
    names: dict[str | None, str] = {}
    for piece in pieces:
        message = piece.message
        names |= {call["id"]: call["function"]["name"] for call in message.tool_calls}
        is_nameless = piece.dialect and message.role == "tool" and not message.name
        yield _changed(piece, name=names.get(message.tool_call_id)) if is_nameless else piece


def _with_ids(pieces: Iterable[Piece], after: Turning | None = None) -> list[Piece]:
    """Where the file gives no id, it comes from what was said and when; with no time of its own, from
    all that was said before it. So a second import adds nothing, and no "go on" is taken for another.
    Stores depend on this recipe.
    """
    seen: Counter[str] = Counter()
    done: list[Piece] = []
    opening = after and Message(role="assistant", content="", id=after.previous_id, timestamp=after.previous_time)
    for piece in pieces:
        if not piece.message.id:
            said = _identity(piece.message, done[-1].message if done else opening)
            seen[said] += 1
            piece = _changed(piece, id=hashlib.sha256(f"{seen[said]}:{said}".encode()).hexdigest()[:12])
        done.append(piece)
    return done


def _identity(message: Message, previous: Message | None) -> str:
    calls = [[call["id"], call["function"]["name"], call["function"]["arguments"]] for call in message.tool_calls]
    after = previous.id if previous and message.timestamp in (None, previous.timestamp) else None
    when = message.timestamp and message.timestamp.timestamp()
    return json.dumps([message.role, message.name, message.content, calls, message.tool_call_id, when, after])


def _changed(piece: Piece, **fields: object) -> Piece:
    return replace(piece, message=piece.message.model_copy(update=fields))


def path_to(leaf: str, parents: Mapping[str, str | None], place: str) -> list[str]:
    """The ids from the root down to `leaf`."""
    path: dict[str, None] = {}
    node: str | None = leaf
    while node is not None:
        if node in path or node not in parents:
            fault = "is its own ancestor" if node in path else "is missing"
            raise FormatError(f"{place} has a broken thread: message {node!r:.50} {fault}. Export it again.")
        path[node] = None
        node = parents[node]
    return list(reversed(path))


def role_of(label: str) -> str | None:
    word = label.strip().lower()
    return "assistant" if word in _ASSISTANTS else _ROLES.get(word)


def speaker(label: str) -> Fields:
    """A role, or else the name of a person."""
    is_name = label.strip().lower() not in _ROLES
    return {"role": role_of(label) or "user", "name": label.strip() if is_name else None}
