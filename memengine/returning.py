"""Keeping forgotten messages out when a file or a framework offers them again."""

from collections import Counter
from collections.abc import Sequence

from memengine.message import Message
from memengine.sameness import digest
from memengine.store import archive, forgotten
from memengine.store.database import Connection
from memengine.window.chat import INSTRUCTING

TELLING = 3
"""Two conversations may well open with the same two turns."""


def without_forgotten(
    db: Connection, namespace: str, name: str, messages: Sequence[Message], *, any_name: bool = False
) -> list[Message]:
    """Those that were not forgotten in the session `name`, or have been added to it again since.

    With `any_name`, a session of another name counts too if it lost a telling part of this conversation.
    """
    if forgotten.is_empty(db):
        return list(messages)
    lost_by = [forgotten.sessions_of(db, namespace, message) for message in messages]
    owners = {digest(namespace, name)}
    if any_name:
        turns = [each for each, message in zip(lost_by, messages, strict=True) if message.role not in INSTRUCTING]
        shared = Counter(owner for each in turns for owner in each)
        owners.update(owner for owner, count in shared.items() if count >= min(TELLING, len(turns)))
    session = archive.find_session(db, namespace, name)
    return [
        message
        for message, each in zip(messages, lost_by, strict=True)
        if owners.isdisjoint(each) or (session and archive.find_message(db, session, message.id))
    ]
