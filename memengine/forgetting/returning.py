"""Keeping forgotten messages out when a file or a framework offers them again."""

from collections import Counter
from collections.abc import Iterable, Sequence

from memengine.message import INSTRUCTING, Message
from memengine.sameness import digest
from memengine.store import archive, forgotten
from memengine.store.database import Connection

TELLING = 3
"""Two conversations may well open with the same two turns."""
_UNIQUE_ID = 12  # characters: a hash or a UUID, rather than a number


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
        owners |= _same_conversation(zip(messages, lost_by, strict=True))
    session = archive.find_session(db, namespace, name)
    return [
        message
        for message, each in zip(messages, lost_by, strict=True)
        if owners.isdisjoint(each) or (session and archive.find_message(db, session, message.id))
    ]


def _same_conversation(lost_by: Iterable[tuple[Message, set[bytes]]]) -> set[bytes]:
    """The sessions that lost enough of these turns, or one whose id no other conversation would have."""
    turns = [(message, owners) for message, owners in lost_by if message.role not in INSTRUCTING]
    shared: Counter[bytes] = Counter()
    for place, (message, owners) in enumerate(turns, start=1):
        # An id that an import made stands for the message's time, or else for all that was said before it.
        is_unique = len(message.id) >= _UNIQUE_ID and (place >= TELLING or message.timestamp is not None)
        shared.update(dict.fromkeys(owners, TELLING if is_unique else 1))
    return {owner for owner, count in shared.items() if count >= min(TELLING, len(turns))}
