"""What a text file was taken for before its format had a reader: a document, or a dialogue with the wrong turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memengine.errors import InvalidInputError
from memengine.ingest import misreads, placement
from memengine.ingest.conversation import Checked, Conversation, check
from memengine.ingest.forgotten import session_owner, without_forgotten
from memengine.ingest.formats import dialogue, document
from memengine.ingest.sources import Source
from memengine.ingest.text_file import TextFile
from memengine.model.message import DOCUMENT, Message
from memengine.store import Session, Snapshot
from memengine.text.dates import DateOrder


@dataclass(frozen=True)
class FormerReading:
    stored: dict[Session, list[str]] = field(default_factory=dict)
    """The ids of its messages in each session."""
    forgotten_words: frozenset[str] = frozenset()

    def unforgotten(self, messages: Sequence[Message]) -> list[Message]:
        """What was forgotten in its former shape must not come back in the new one."""
        if not self.forgotten_words:
            return list(messages)
        return [each for each in messages if not frozenset() < misreads.words_of(each) <= self.forgotten_words]


def find(db: Snapshot, namespace: str, source: Source, now: Checked, date_order: DateOrder | None) -> FormerReading:
    """Its session was named after the file, which may have moved or grown since."""
    namesake = db.archive.find_session(namespace, source.stem)
    sessions = {*db.imports.from_source(namespace, source.origin, source.stem), *filter(None, [namesake])}
    if not sessions and not db.forgotten.count(session_owner(namespace, source.stem)):
        return FormerReading()
    file, current = TextFile(source), {message.id for message in placement.whole(now)}
    before = [message for message in _read(file, date_order) if message.id not in current]
    ids, words = {message.id for message in before}, misreads.words(file.whole)
    stored = {}
    for session in sessions:
        held = [each.message for each in db.archive.messages(session) if each.message.id not in current]
        is_its_own = db.archive.source_of(session) == source.origin or any(each.id in ids for each in held)
        sections = {
            each.id for each in held if is_its_own and each.name == DOCUMENT and misreads.words_of(each) <= words
        }
        stored[session] = [each.id for each in held if each.id in ids or each.id in sections]
    lost: set[str] = set()
    for name in {source.stem, *(session.name for session in sessions)}:
        kept = {message.id for message in without_forgotten(db, namespace, name, before)}
        lost.update(word for message in before if message.id not in kept for word in misreads.words_of(message))
    return FormerReading(stored, frozenset(lost))


def _read(file: TextFile, date_order: DateOrder | None) -> list[Message]:
    try:
        found = dialogue.as_written(file) or next(document.read(file))
        return placement.whole(check(found, date_order)) if isinstance(found, Conversation) else []
    except InvalidInputError:
        return []  # it was refused, so nothing of it was stored
