"""Ways of reading a `Memory` that several front ends need. They use its public calls only."""

from collections.abc import Iterator

from memengine.errors import InvalidInputError, NotFoundError
from memengine.memory import Memory
from memengine.model.message import Message
from memengine.model.results import Summary

_PAGE = 16

_MAX_NAMED = 8


def newest_first(memory: Memory, session: str) -> Iterator[Message]:
    before = None
    while page := memory.messages(session, before=before, limit=_PAGE, newest_first=True):
        yield from page
        before = page[-1].id


def around(memory: Memory, session: str, message_id: str, turns: int) -> list[Message]:
    """A message, with up to `turns` on each side."""
    middle = memory.message(message_id, session=session)
    if not turns:
        return [middle]
    before = memory.messages(session, before=message_id, limit=turns, newest_first=True)
    return [*reversed(before), middle, *memory.messages(session, after=message_id, limit=turns)]


def find_summary(memory: Memory, stamp: str, session: str | None) -> Summary | None:
    """The summary with this stamp, if there is one in `session`, or with None in any."""
    try:
        found = memory.summary(stamp)
    except NotFoundError:
        return None
    return found if session in (None, found.session) else None


def holder(memory: Memory, message_id: str, session: str | None) -> str | None:
    """The one session that has this id, if any does."""
    names = [name for name in memory.locate(message_id) if session in (None, name)]
    if len(names) > 1:
        raise InvalidInputError(f"{len(names)} sessions have that id. Give the session, such as {names[0]!r:.80}.")
    return names[0] if names else None


def emptiness(memory: Memory, *, is_local: bool) -> str:
    """For a namespace with no messages. Only who could open the store anyway is told of the others."""
    others = memory.namespaces()[::-1] if is_local else []
    named = ", ".join(map(repr, others[:_MAX_NAMED])) + f" and {len(others) - _MAX_NAMED} more" * (
        len(others) > _MAX_NAMED
    )
    return f"Namespace {memory.namespace!r} holds no messages." + f" These do: {named}." * bool(others)
