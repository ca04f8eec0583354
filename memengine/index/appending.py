"""The one way into the archive. A message is redacted and analysed, and is committed together with its keywords."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from memengine.errors import ConflictError
from memengine.index.analysis import analyse_message
from memengine.model.identity import difference
from memengine.model.message import Message, without_credentials
from memengine.model.results import AddResult
from memengine.store import Analysis, Snapshot
from memengine.workers import Workers

_TASK_MESSAGES = 250


class Draft(NamedTuple):
    """A message that is ready to be stored. Make it before taking the write lock."""

    given: Message
    redacted: Message
    credentials: int
    analysis: Analysis | None


def draft(message: Message, *, redact: bool, tag: bool = True) -> Draft:
    redacted, credentials = without_credentials(message) if redact else (message, 0)
    return Draft(message, redacted, credentials, analyse_message(redacted, tag=tag))


def drafting(messages: Sequence[Message], workers: Workers, *, redact: bool) -> Callable[[], list[Draft]]:
    """Have the workers begin. Returns a call that waits for the drafts."""
    parts = (messages[start : start + _TASK_MESSAGES] for start in range(0, len(messages), _TASK_MESSAGES))
    started = [workers.start(partial(_changes, part, redact)) for part in parts]

    def drafts() -> list[Draft]:
        made = zip(messages, (each for result in started for each in result()), strict=True)
        return [Draft(given, redacted or given, count, analysis) for given, (redacted, count, analysis) in made]

    return drafts


def _changes(messages: Sequence[Message], redact: bool) -> list[tuple[Message | None, int, Analysis | None]]:
    """Their drafts, without what the caller has already."""
    drafts = (draft(message, redact=redact) for message in messages)
    return [(own.redacted if own.redacted != own.given else None, own.credentials, own.analysis) for own in drafts]


def append(
    db: Snapshot,
    namespace: str,
    name: str,
    messages: Sequence[Message],
    source: str | None = None,
    *,
    redact: bool,
    drafts: Iterable[Draft] = (),
) -> AddResult:
    """Add those that the session lacks. One that has no draft is analysed here, and tagged later."""
    if not messages:
        return AddResult(ids=[], added=0, skipped=0)
    session = db.archive.find_session(namespace, name) or db.archive.create_session(namespace, name, source)
    ready = {each.given.id or id(each.given): each for each in drafts}
    named = {message.id for message in messages}
    ids, added, credentials = [], 0, 0
    for message in messages:
        ids.append(message.id or db.archive.fresh_id(session, named))
        if message.id and (held := db.archive.find_message(session, message.id)):
            _require_same(held.message, message, name)
            continue
        own = ready.get(message.id or id(message))
        if own is None or own.given != message:
            own = draft(message, redact=redact, tag=False)
        stored = own.redacted if message.id else own.redacted.model_copy(update={"id": ids[-1]})
        db.archive.add(session, stored, own.analysis)
        added, credentials = added + 1, credentials + own.credentials
    return AddResult(ids=ids, added=added, skipped=len(ids) - added, redacted=credentials)


def dry_run(
    db: Snapshot, namespace: str, name: str, messages: Sequence[Message], *, redact: bool, without: Container[int]
) -> AddResult:
    """What `append` would return or raise for these messages, which all have ids, once the keys `without` are gone."""
    session = db.archive.find_session(namespace, name)
    new: dict[str, Message] = {}
    for message in messages:
        held = db.archive.find_message(session, message.id) if session else None
        held = None if held and held.key in without else held
        _require_same(held.message if held else new.setdefault(message.id, message), message, name)
    redacted = sum(without_credentials(message)[1] for message in new.values()) if redact else 0
    ids = [message.id for message in messages]
    return AddResult(ids=ids, added=len(new), skipped=len(ids) - len(new), redacted=redacted)


def _require_same(held: Message, given: Message, session: str) -> None:
    if field := difference(held, given):
        raise ConflictError(
            f"The id {given.id!r} is taken in session {session!r} by a message with other {field}. "
            "Give this one a new id or none, or forget the old one first."
        )
