"""A document that is imported again: it stays one session, and the sections that it has lost are outdated."""

import os
import re
from collections.abc import Container, Iterable, Sequence

from memengine.ingest.sources import Source
from memengine.model.identity import digest
from memengine.model.message import DOCUMENT, Message
from memengine.model.section import Section
from memengine.store import Session, Snapshot, Stored
from memengine.summarize.compressor import remove_messages, rewrite_message
from memengine.text.credentials import redacted
from memengine.text.sentences import sentences


def earlier(db: Snapshot, namespace: str, name: str, source: str | None, sections: Sequence[Message]) -> list[Session]:
    """The sessions of its earlier versions: those of the same file, or one of a file that has moved and is much alike.

    Earlier releases made a new session of a much edited file.
    """
    found = [each for each in db.imports.from_source(namespace, source, name) if _is_a_document(db, each)]
    namesake = db.archive.find_session(namespace, name)
    if found or not (source and namesake and _is_a_document(db, namesake)):
        return found
    was_at, held = db.archive.source_of(namesake), db.archive.keys_by_id(namesake)
    has_moved = was_at is not None and os.path.isabs(was_at) and not os.path.exists(was_at)  # noqa: PTH110, PTH117
    return [namesake] if has_moved and 2 * sum(each.id in held for each in sections) >= len(sections) else []


def has_headings(db: Snapshot, namespace: str, source: Source) -> bool:
    """Whether the file was such a document. It stays one, though it may come to quote a dialogue."""
    sessions = db.imports.from_source(namespace, source.origin, source.stem)
    return any(Section.of(next(db.archive.messages(each)).message).headings for each in sessions)


def follow(
    db: Snapshot,
    namespace: str,
    sessions: Sequence[Session],
    source: str | None,
    sections: Sequence[Message],
    *,
    dry_run: bool,
) -> int:
    """The last of `sessions` holds the present version. Returns how many sections became outdated."""
    present, outdated = {message.id: message for message in sections}, 0
    standing = {paragraph for message in sections for paragraph in _paragraphs(redacted(message.content or ""))}
    for session in sessions:
        ids, going = set(db.archive.keys_by_id(session)), []
        for key, held in [(each.key, each.message) for each in db.archive.messages(session)]:
            if session == sessions[-1] and held.id in present:
                now = _with_section(held, Section.of(present[held.id]))
            elif (rest := _outdated_rest(held, standing, session.name)) and (rest.id == held.id or rest.id not in ids):
                now, outdated = rest, outdated + (not Section.of(held).outdated)
                ids.add(rest.id)
            else:
                going.append(key)
                continue
            if now != held and not dry_run:
                rewrite_message(db, session, Stored(key, now))
        if going and not dry_run:
            remove_messages(db, session, going)
    if not dry_run:
        for session in sessions[:-1]:
            db.archive.remove_if_empty(session)
        db.imports.remove(namespace, source or "")  # an earlier version must be read again if it returns
        db.archive.set_source(sessions[-1], source)
    return outdated


def _outdated_rest(held: Message, standing: Container[str], name: str) -> Message | None:
    """A lost section, less the paragraphs that the present version has: an edit moves the cuts between sections."""
    own = _paragraphs(held.content or "")
    lost = [each for each in own if each not in standing]
    if all(each.startswith("#") and "\n" not in each for each in lost):
        return None
    if len(lost) < len(own):
        text = "\n\n".join(lost)
        held = held.model_copy(update={"content": text, "id": digest("outdated", text).hex()[:12]})
    was = Section.of(held)
    return _with_section(held, was._replace(file=was.file or name, outdated=True))


def _with_section(message: Message, section: Section) -> Message:
    return message.model_copy(update={"metadata": message.metadata | section.as_metadata()})


def _paragraphs(text: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split(r"\n\s*\n", text))))


def note_forgotten(db: Snapshot, namespace: str, session: str, statements: Iterable[str]) -> None:
    """A section's own mark no longer fits once the rest of it is edited."""
    for each in statements:
        db.forgotten.record(digest(namespace, each), [_owner(namespace, session)], old_reading=False)


def without_forgotten_sentences(
    db: Snapshot, namespace: str, session: Session, sections: Sequence[Message]
) -> list[Message]:
    if not db.forgotten.count(owner := _owner(namespace, session.name)):
        return list(sections)
    kept = []
    for message in sections:
        text = message.content or ""
        for each in sentences(text):
            if owner in db.forgotten.owners([digest(namespace, redacted(each))]):
                text = text.replace(each, "").strip()
        held = db.archive.find_message(session, message.id)
        kept += [held.message] if held else [message.model_copy(update={"content": text})] * bool(text)
    return kept


def _owner(namespace: str, session: str) -> bytes:
    return digest(namespace, session, "sentences")


def _is_a_document(db: Snapshot, session: Session) -> bool:
    return all(each.message.name == DOCUMENT for each in db.archive.messages(session))
