"""A document that is imported again: it stays one session, and the sections that it has lost are outdated."""

import os
from collections.abc import Sequence

from memengine.model.message import DOCUMENT, Message
from memengine.model.section import Section
from memengine.store import Session, Snapshot, Stored
from memengine.summarize.compressor import rewrite_message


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
    for session in sessions:
        for key, held in [(each.key, each.message) for each in db.archive.messages(session)]:
            if held.name != DOCUMENT:
                continue
            was, now = Section.of(held), present.get(held.id) if session == sessions[-1] else None
            section = Section.of(now) if now else was._replace(file=was.file or session.name, outdated=True)
            outdated += section.outdated and not was.outdated
            if section != was and not dry_run:
                marked = held.model_copy(update={"metadata": held.metadata | section.as_metadata()})
                rewrite_message(db, session, Stored(key, marked))
    if not dry_run:
        db.imports.remove(namespace, source or "")  # an earlier version must be read again if it returns
        db.archive.set_source(sessions[-1], source)
    return outdated


def _is_a_document(db: Snapshot, session: Session) -> bool:
    return all(each.message.name == DOCUMENT for each in db.archive.messages(session))
