"""Changing messages where they stand: for a framework that edits its own, and after an upgrade."""

from collections.abc import Sequence
from itertools import islice

from memengine.errors import InvalidInputError
from memengine.index.analysis import analyse_message
from memengine.ingest.forgotten import Screening, record, without_forgotten
from memengine.maintenance.forget import blank_quotations_of, blanked, with_copies
from memengine.model import recalled, rendering
from memengine.model.identity import difference, essence
from memengine.model.message import Message, free_fields, without_credentials
from memengine.store import Session, Snapshot, Store, Stored
from memengine.summarize.compressor import remove_messages, rewrite_message, summarizing_lock
from memengine.text.sentences import sentences


def edit(store: Store, namespace: str, session: Session, message: Message, *, redact: bool) -> None:
    """Rewrite a message and its copies, and forget the old form."""
    # Under the summariser's lock, or a summary of the old text could be committed after the edit.
    with summarizing_lock(store, session), store.write() as db:
        if old := db.archive.find_message(session, message.id):
            replace_everywhere(db, namespace, session, old, _in_place_of(old.message, message, redact))


def replace_everywhere(db: Snapshot, namespace: str, session: Session, old: Stored, new: Message) -> None:
    for holder, keys in db.archive.sessions_of(with_copies(db, session, [old.key])).items():
        for copy in list(db.archive.by_keys(keys)):
            if difference(copy.message, old.message) is None:
                record(db, namespace, holder.name, copy.message)
                rewrite_message(db, holder, Stored(copy.key, new))
    blank_quotations_of(db, namespace, _removed(old.message, new))
    db.windows.remove_holding(session.namespace, rendering.OUTDATED)


def follow(store: Store, namespace: str, session: Session, messages: Sequence[Message], *, redact: bool) -> None:
    """Take over a caller's edits to its own conversation. Copies belong to other conversations, and stay."""
    with summarizing_lock(store, session), store.write() as db:
        for message in messages:
            if old := db.archive.find_message(session, message.id):
                rewrite_message(db, session, Stored(old.key, new := _in_place_of(old.message, message, redact)))
                blank_quotations_of(db, namespace, _removed(old.message, new))


def take_back(store: Store, session: Session, keys: Sequence[int]) -> None:
    """Remove messages, and leave no mark."""
    with summarizing_lock(store, session), store.write() as db:
        remove_messages(db, session, keys)
        db.windows.remove_holding(session.namespace, rendering.OUTDATED)  # what made a fact outdated may be among them
        db.archive.remove_if_empty(session)


def _in_place_of(old: Message, given: Message, redact: bool) -> Message:
    new = without_credentials(given)[0] if redact else given
    if recalled.FORGOTTEN in repr(free_fields(old)):  # the caller's copy still has the quotation
        new = blanked(new, lambda block: True)
    return new.model_copy(update={"timestamp": old.timestamp, "metadata": new.metadata or old.metadata})


def _removed(old: Message, new: Message) -> list[str]:
    kept = rendering.body(new)
    return [sentence for sentence in sentences(rendering.body(old)) if sentence not in kept]


def compare(
    db: Snapshot, namespace: str, name: str, held: Sequence[Message], *, anywhere: bool
) -> tuple[list[Message], list[Message]]:
    """Of a caller's whole conversation: those that changed under their ids, and those after the last that is known."""
    if not all(message.id for message in held):
        raise InvalidInputError("A mirrored message has no id. Give each one, or use `add` for new messages alone.")
    session = db.archive.find_session(namespace, name)
    edited: list[Message] = []
    new: list[Message] = []
    for message in held:
        if stored := session and db.archive.find_message(session, message.id):
            new = []
            if difference(stored.message, message):
                edited.append(message)
        else:
            new.append(message)
    if session and len(new) == len(held) and not anywhere:
        new = new[_resent(db, session, new) :]
    return without_forgotten(db, namespace, name, edited), Screening(db, namespace, name, new).unforgotten(
        anywhere=anywhere
    )


def analyse_migrated_messages(store: Store) -> None:
    """A migration lists the messages whose speaker or text may read differently now. Those that do are rewritten."""
    with store.read() as db:
        if not db.meta.get("to_analyse"):
            return
    with store.write() as db:
        for session, keys in db.archive.sessions_of(db.meta.get("to_analyse")).items():
            for stored in list(db.archive.by_keys(keys)):
                if not db.entries.agrees(session, stored, None, analyse_message(stored.message, tag=False)):
                    rewrite_message(db, session, stored)
        db.meta.put("to_analyse", [])


def _resent(db: Snapshot, session: Session, messages: Sequence[Message]) -> int:
    """How many of `messages` are the session's whole conversation again, which a caller sent under new ids."""
    spoken = [index for index, message in enumerate(messages) if _is_speech(message)]
    archived = (stored.message for stored in db.archive.messages(session))
    said = [(each.role, essence(each.content)) for each in islice(filter(_is_speech, archived), len(spoken) + 1)]
    again = [(messages[index].role, essence(messages[index].content)) for index in spoken[: len(said)]]
    return spoken[len(said) - 1] + 1 if len(said) > 1 and said == again else 0


def _is_speech(message: Message) -> bool:
    return message.role in ("user", "assistant") and bool(message.content) and not message.tool_calls
