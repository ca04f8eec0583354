"""Bringing a session into line with its file: undone turns go, and what was misread is replaced where it stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from memengine.index import appending
from memengine.ingest import misreads
from memengine.ingest.conversation import Checked
from memengine.ingest.forgotten import session_owner
from memengine.ingest.misreads import Misreads
from memengine.ingest.sources import Source
from memengine.model.identity import difference
from memengine.model.message import Message
from memengine.model.results import AddResult
from memengine.store import END, Session, Snapshot
from memengine.summarize.compressor import remove_messages


@dataclass(frozen=True)
class Correction:
    keys: dict[str, int] = field(default_factory=dict)
    """Of the session's messages, by id."""
    undone: set[int] = field(default_factory=set)
    misread: Misreads = field(default_factory=Misreads)

    @property
    def going(self) -> set[int]:
        return self.undone | self.misread.successors.keys()

    @property
    def staying(self) -> dict[str, int]:
        going = self.going
        return {message_id: key for message_id, key in self.keys.items() if key not in going}


def plan(db: Snapshot, session: Session | None, messages: Sequence[Message], conversation: Checked) -> Correction:
    if session is None:
        return Correction()
    keys = db.archive.keys_by_id(session)
    old = db.imports.old_readings(session) if misreads.are_possible(conversation.format, messages) else []
    live = {message.id for message in messages}
    gone = {keys[each] for each in conversation.undone if each in keys and each not in live}
    old = [stored for stored in old if stored.key not in gone]
    return Correction(keys, gone, misreads.find(old, messages, keys, conversation.injected) if old else Misreads())


def follow_edits(db: Snapshot, session: Session, messages: Sequence[Message], correction: Correction) -> list[Message]:
    """Adds to `correction` what the file has in a newer form. Where it has an older one, the stored one is returned."""
    result = []
    for given in messages:
        stored = db.archive.find_message(session, given.id) if given.id in correction.keys else None
        if stored and difference(held := stored.message, given):
            held_edit, given_edit = (str(each.metadata.get("edited", "")) for each in (held, given))
            if given_edit < held_edit or (given_edit == held_edit and _is_unfinished(given, held)):
                given = held
            elif given_edit > held_edit or given.timestamp == held.timestamp:  # else its id is another message's
                correction.misread.successors[stored.key] = given.id
                correction.misread.known.add(given.id)
        result.append(given)
    return result


def _is_unfinished(given: Message, held: Message) -> bool:
    text, whole = given.content or "", held.content or ""
    is_shorter = len(given.tool_calls) < len(held.tool_calls) or len(text) < len(whole)
    return given.role == "assistant" and is_shorter and whole.startswith(text)


def append(
    db: Snapshot,
    namespace: str,
    name: str,
    messages: Sequence[Message],
    source: str | None,
    correction: Correction,
    *,
    redact: bool,
    drafts: Sequence[appending.Draft],
) -> AddResult:
    """As `appending.append`, with the correction made first."""
    session = db.archive.find_session(namespace, name)
    if session is None or not (correction.going or correction.misread.known):
        return appending.append(db, namespace, name, messages, source, redact=redact, drafts=drafts)
    result = appending.dry_run(db, namespace, name, messages, redact=redact, without=correction.going)
    db.imports.set_old_reading(correction.misread.confirmed, False)
    _replace(db, namespace, session, correction, messages, redact)
    appending.append(db, namespace, name, messages, redact=redact, drafts=drafts)
    db.archive.remove_if_empty(session)
    return result


def _replace(
    db: Snapshot, namespace: str, session: Session, correction: Correction, messages: Sequence[Message], redact: bool
) -> None:
    """Take out what is going, and put in those of `messages` that belong before the session's end."""
    staying = correction.staying
    placed = _placed(correction, messages)
    first = min((key for key, _ in placed), default=END)
    # A message's key is its place, so all that follows the first new one is stored again.
    moving = [each for each in db.archive.between(session.key, first, END) if each.message.id in staying]
    leaving = correction.going | {each.key for each in moving}
    if not leaving:
        return
    links, old = db.copies.links(leaving), {each.key for each in db.imports.old_readings(session)}
    remove_messages(db, session, leaving)
    for _, message in sorted([*placed, *((each.key, each.message) for each in moving)], key=lambda pair: pair[0]):
        appending.append(db, namespace, session.name, [message], redact=redact and message.id not in staying)
    now = db.archive.keys_by_id(session)
    heirs = {each.key: each.message.id for each in moving} | correction.misread.successors
    moved = {key: now[heir] for key, heir in heirs.items() if heir in now}
    db.imports.set_old_reading([moved[each.key] for each in moving if each.key in old], True)
    for copy, original in links:
        if leaving.intersection((copy, original)) <= moved.keys():
            db.copies.record(moved.get(copy, copy), moved.get(original, original))


def _placed(correction: Correction, messages: Sequence[Message]) -> list[tuple[int, Message]]:
    """The new messages up to the last that the session knew, each with the key that it goes in front of."""
    staying, known = correction.staying, correction.misread.known
    replaced = {heir: key for key, heir in sorted(correction.misread.successors.items(), reverse=True)}
    last = max((at for at, message in enumerate(messages) if message.id in known), default=-1)
    placed, before = [], 0
    for message in messages[: last + 1]:
        if message.id in staying:
            before = staying[message.id] + 1
        else:
            before = max(before, replaced.get(message.id, 0))
            placed.append((before, message))
    return placed


def without_forgotten(db: Snapshot, namespace: str, log: Source) -> Source:
    """A result that was forgotten as a document must not come back in its tool message."""
    kept = {
        name: result
        for name, result in log.outputs.items()
        if not db.forgotten.count(session_owner(namespace, result.stem))
    }
    return replace(log, outputs=kept)


def as_documents(db: Snapshot, namespace: str, log: Source) -> Iterator[tuple[Session, list[int]]]:
    """The sessions that were made of this log's results, with their messages. The folder may have moved since."""
    for result in log.outputs.values():
        namesake = db.archive.find_session(namespace, result.stem)
        for session in {*db.imports.from_source(namespace, result.origin, result.stem), *filter(None, [namesake])}:
            if _ending(db.archive.source_of(session)) == _ending(result.origin):
                yield session, [stored.key for stored in db.imports.old_readings(session)]


def _ending(path: str | None) -> tuple[str, ...]:
    """SESSION/tool-results/FILE"""
    return PurePosixPath((path or "").replace("\\", "/")).parts[-3:]
