"""Checks on what callers pass to `Memory`."""

import json
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from io import TextIOBase
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO, cast, get_args

from pydantic import BaseModel

from memengine.errors import InvalidInputError, shown
from memengine.model import dialects, recalled
from memengine.model.message import MAX_DEPTH, Message, fix_surrogates
from memengine.text.dates import local_now, parse_time

Time = datetime | str

MAX_QUERY_LENGTH, MAX_FACT_LENGTH = 100_000, 2_000
"""In characters."""
_LARGEST = 2**63 - 1  # that SQLite can hold


@dataclass(frozen=True)
class Filter:
    session: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    without: tuple[int, ...] = ()
    """The keys of entries to leave out."""
    in_context: tuple[str, str | None] | None = None
    """A session whose turns the reader has already, and the id of the first of those unless it has all."""


def name(what: str, value: object) -> str:
    if not isinstance(value, str) or not value or fix_surrogates(value) != value:
        raise InvalidInputError(f"{what} is {shown(value)}. Give non-empty text, in valid Unicode.")
    return value


def path(what: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in os.fspath(value):
        raise InvalidInputError(f"{what} is {shown(value)}. Give a path, as text or a Path.")
    return Path(os.path.expanduser(value))  # noqa: PTH111 - this one leaves an unknown ~user as it is


def path_or_file(value: Any, method: str) -> Path | BinaryIO:
    if isinstance(value, TextIOBase):
        raise InvalidInputError('The file is open as text. Open it with "b" in its mode, or give its path.')
    return cast(BinaryIO, value) if hasattr(value, method) else path("The path", value)


def query(value: object) -> str:
    if isinstance(value, str) and len(value) > MAX_QUERY_LENGTH:
        raise InvalidInputError(
            f"The query has {len(value):,} characters, and {MAX_QUERY_LENGTH:,} is the most. "
            "Give the part that matters."
        )
    if not isinstance(value, str) or not value.strip():
        raise InvalidInputError(f"The query is {shown(value)}. Give a question, or words to look for.")
    return fix_surrogates(value).strip()


def positive(what: str, value: object) -> int:
    return at_least(1, what, value)


def at_least(least: int, what: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InvalidInputError(f"{what} is {shown(value)}. Give a whole number of {least} or more.")
    return min(int(value), _LARGEST)


def limit(value: object) -> int | None:
    return None if value is None else positive("limit", value)


def share(what: str, value: object) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InvalidInputError(f"{what} is {shown(value)}. Give a number from 0 to 1.")
    return value


def seconds(what: str, value: object) -> float | None:
    if value is not None and not (isinstance(value, int | float) and value >= 0):
        raise InvalidInputError(f"{what} is {shown(value)}. Give a number of seconds, or None to wait for good.")
    return None if value is None else min(value, threading.TIMEOUT_MAX)


def choice(what: str, value: object, literal: object) -> None:
    if value not in get_args(literal):
        raise InvalidInputError(f"{what} is {shown(value)}. Give one of {', '.join(map(repr, get_args(literal)))}.")


def time(what: str, value: Time | None) -> datetime | None:
    try:
        return None if value is None else parse_time(value)
    except ValueError as error:
        raise InvalidInputError(f"{what}: {error}.") from None


def messages(given: object) -> list[Message]:
    if isinstance(given, str | Mapping | BaseModel | bytes) or not isinstance(given, Iterable):
        return dialects.joined(dialects.pieces(given, "The message"))
    numbered = enumerate(given, start=1)
    return dialects.joined([piece for number, each in numbered for piece in dialects.pieces(each, f"Message {number}")])


def dated_now(given: Iterable[Message]) -> list[Message]:
    dated = {"timestamp": local_now()}
    return [message if message.timestamp else message.model_copy(update=dated) for message in given]


def list_of(things: str, what: str, given: object) -> list[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InvalidInputError(f"{what} is {shown(given)}. Give a list of {things}.")
    return list(given)


def message_ids(given: object) -> list[str]:
    return [name("A message id", each) for each in list_of("ids", "message_ids", given)]


def numbers(given: object) -> list[int]:
    return [positive("A tombstone's number", each) for each in list_of("tombstone numbers", "numbers", given)]


def filters(session: str | None, since: Time | None, until: Time | None, where: Mapping[str, Any] | None) -> Filter:
    try:
        fields = json.loads(json.dumps({**(where if where is not None else {})}))
    except RecursionError:
        raise InvalidInputError(f"where is nested too deeply. No metadata has over {MAX_DEPTH} levels.") from None
    except (TypeError, ValueError):
        raise InvalidInputError(f"where is {shown(where)}. Give a dict of metadata keys and JSON values.") from None
    session = None if session is None else name("session", session)
    return Filter(session, time("since", since), time("until", until), fields)


def in_context(session: str | None, start: str | None) -> tuple[str, str | None] | None:
    if session is None and start is not None:
        raise InvalidInputError("exclude_from is a message's id. Name its session in exclude_session.")
    first = None if start is None else name("exclude_from", start)
    return None if session is None else (name("exclude_session", session), first)


def statement(text: object) -> str:
    said = recalled.own_words(fix_surrogates(text), "user").strip() if isinstance(text, str) else ""
    if not said or len(said) > MAX_FACT_LENGTH:
        raise InvalidInputError(
            f"The fact is {shown(text)}. Give text of 1 to {MAX_FACT_LENGTH:,} characters that is not recalled text; "
            "`add` takes longer ones."
        )
    return said


def flag(what: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidInputError(f"{what} is {shown(value)}. Give True or False.")
    return value
