"""The session that a conversation from a file belongs in."""

import hashlib
import json
from collections.abc import Container, Sequence
from itertools import count

from memengine.forgetting.returning import TELLING, without_forgotten
from memengine.formats.conversation import Checked
from memengine.formats.dialects import joined
from memengine.message import INSTRUCTING, Message
from memengine.sameness import essence
from memengine.store import archive, forgotten, imports
from memengine.store.database import Connection
from memengine.store.rows import Session


def session_for(
    db: Connection, namespace: str, name: str, source: str | None, conversation: Checked, taken: Container[str]
) -> str:
    """`name`, or `name (2)` and so on if another conversation has it.

    A conversation that its file does not name is also looked for by what it says, except in the sessions that
    its own file began and has `taken` for other conversations.
    """
    if not conversation.may_rename:
        return name
    for number in count(1):
        candidate = name if number == 1 else f"{name} ({number})"
        if (session := archive.find_session(db, namespace, candidate)) is None:
            break
        if _is_same(db, namespace, session, source, conversation):
            return candidate
    return (conversation.name is None and _twin(db, namespace, source, conversation, taken)) or candidate


def remember(db: Connection, namespace: str, name: str, conversation: Checked) -> None:
    if conversation.name is None and (session := archive.find_session(db, namespace, name)):
        imports.add_fingerprint(db, session, _fingerprints(_whole(conversation))[-1])


def messages_for(db: Connection, namespace: str, name: str, conversation: Checked) -> list[Message]:
    """What to append. A prompt can only open a session, so one that began without it stays so."""
    session, prompt = archive.find_session(db, namespace, name), conversation.prompt
    if session is None:
        return _whole(conversation)

    def held(message_id: str) -> Message | None:
        stored = archive.find_message(db, session, message_id)
        return stored.message if stored else None

    return ([prompt] if prompt and held(prompt.id) else []) + joined(conversation.pieces, held)


def _whole(conversation: Checked) -> list[Message]:
    return ([conversation.prompt] if conversation.prompt else []) + joined(conversation.pieces)


def _is_same(db: Connection, namespace: str, session: Session, source: str | None, conversation: Checked) -> bool:
    stored = [each.message for each in archive.messages(db, session)]
    held, given = _said(stored), _said(without_forgotten(db, namespace, session.name, joined(conversation.pieces)))
    apart = [piece.message for piece in conversation.pieces] + ([conversation.prompt] if conversation.prompt else [])
    if held <= _said(apart) or given <= held:
        return True  # grown, or cut short
    turns = _said([message for message in stored if message.role not in INSTRUCTING])
    return source is not None and archive.source_of(db, session) == source and len(turns & given) > 1  # edited


def _said(messages: Sequence[Message]) -> set[tuple[str, str | None]]:
    return {(message.id, essence(message.content)) for message in messages}


def _twin(
    db: Connection, namespace: str, source: str | None, conversation: Checked, taken: Container[str]
) -> str | None:
    """A session that was given this very conversation, or that holds a telling start of it and no more."""
    messages = _whole(conversation)
    lengths = {digest: length for length, digest in enumerate(_fingerprints(messages), start=1)}
    shortest = min(len(messages), TELLING + sum(message.role in INSTRUCTING for message in messages))
    digests = [digest for digest in reversed(lengths) if lengths[digest] >= shortest]
    for digest, session in imports.with_fingerprint(db, namespace, digests):
        is_sibling = session.name in taken and archive.source_of(db, session) == source
        held = len(archive.keys(db, session))
        once_held = held + forgotten.count(db, namespace, session.name)
        if not is_sibling and (lengths[digest] == len(messages) or held <= lengths[digest] <= once_held):
            return session.name
    return None


def _fingerprints(messages: Sequence[Message]) -> list[str]:
    """One for the first message, one for the first two, and so on."""
    running = hashlib.sha256()
    digests = []
    for message in messages:
        running.update(json.dumps([message.id, message.role, message.content, message.metadata]).encode())
        digests.append(running.hexdigest()[:32])
    return digests
