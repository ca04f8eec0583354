"""Keeping a session in step with a list of messages that a framework holds, and may rewrite."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from memengine.agent import access
from memengine.errors import ConflictError
from memengine.forgetting.returning import without_forgotten
from memengine.memory import Memory
from memengine.message import Message
from memengine.sameness import essence
from memengine.store import archive
from memengine.store.database import Connection
from memengine.store.rows import Session
from memengine.window.sourced import Shown, Window

T = TypeVar("T")


def catch_up(memory: Memory, name: str, held: Sequence[T], convert: Callable[[T], Message]) -> None:
    """Archive what follows the last message that the session has. Only those are read, however many are held."""
    fresh: list[Message] = []
    with access.read_session(memory, name) as (db, session):
        for message in map(convert, reversed(held)):
            if session and archive.find_message(db, session, message.id):
                break
            fresh.append(message)
        fresh.reverse()
        if session and len(fresh) == len(held):
            fresh = fresh[_resent(db, session, fresh) :]
        fresh = without_forgotten(db, memory.namespace, name, fresh)
    access.add_now(memory, name, fresh)


def as_held(memory: Memory, name: str, window: Window, ids: Sequence[str]) -> Window:
    """Without the turns that the framework has dropped, as it does to edit a request or to have it answered anew.

    Turns from before its first message stay: those it never had.
    """
    with access.read_session(memory, name) as (db, session):
        known = (archive.find_message(db, session, each) for each in ids) if session else ()
        first = next((stored.key for stored in known if stored), archive.END)
    kept, calls, held = [], set(), set(ids)
    for turn in window.turns:
        is_result = turn.chat["role"] == "tool"
        stays = _is_held(turn, first, held)
        if is_result and turn.chat["tool_call_id"] in calls and not stays:
            raise _diverged(name)
        if stays and (not is_result or turn.chat["tool_call_id"] in calls):
            kept.append(turn)
        if not is_result:
            calls = {call["id"] for call in turn.chat.get("tool_calls", [])} if stays else set()
    if not any(turn.source and turn.source.id in held for turn in [*window.instructions, *kept]):
        raise _diverged(name)
    return replace(window, turns=kept)


def _is_held(turn: Shown, first: int, held: Container[str]) -> bool:
    return turn.source is None or turn.key < first or turn.source.id in held


def _resent(db: Connection, session: Session, messages: Sequence[Message]) -> int:
    """How many of `messages` are the session's whole conversation again, which a caller sent under new ids."""
    places = [place for place, message in enumerate(messages) if _is_speech(message)]
    archived = (stored.message for stored in archive.messages(db, session))
    said = [(each.role, essence(each.content)) for each in islice(filter(_is_speech, archived), len(places) + 1)]
    again = [(messages[place].role, essence(messages[place].content)) for place in places[: len(said)]]
    return places[len(said) - 1] + 1 if len(said) > 1 and said == again else 0


def _is_speech(message: Message) -> bool:
    return message.role in ("user", "assistant") and bool(message.content) and not message.tool_calls


def _diverged(name: str) -> ConflictError:
    return ConflictError(
        f"The agent was rewound to a point that the window of session {name!r} cannot return to. "
        "Copy the session up to there with Memory.fork, and run the agent on the copy."
    )
