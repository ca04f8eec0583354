"""From a hit's stamp or id to its place in the archive, without reading whole sessions."""

from itertools import islice

from memengine import arguments
from memengine.agent import access
from memengine.errors import NotFoundError
from memengine.memory import Memory
from memengine.message import Message
from memengine.store import archive, places


def session_of_stamp(memory: Memory, stamp: str, only: str | None) -> str | None:
    with memory._engine.database.read() as db:
        name = places.session_of_stamp(db, memory.namespace, arguments.name("The stamp", stamp))
    return name if only in (None, name) else None


def sessions_of_id(memory: Memory, message_id: str, only: str | None) -> list[str]:
    with memory._engine.database.read() as db:
        names = places.sessions_of_id(db, memory.namespace, arguments.name("The id", message_id))
    return [name for name in names if only in (None, name)]


def around(memory: Memory, name: str, message_id: str, turns: int) -> list[Message]:
    """A message, with up to `turns` on each side."""
    turns = arguments.at_least(0, "around", turns)
    with access.read_session(memory, name) as (db, session):
        if session is None or (middle := archive.find_message(db, session, message_id)) is None:
            raise NotFoundError(f"Session {name!r} has no message with the id {message_id!r}. Search for it again.")
        before = list(islice(archive.backwards(db, session, 0, middle.key - 1), turns))
        after = islice(archive.between(db, session.key, middle.key + 1, archive.END), turns)
        return [stored.message for stored in (*reversed(before), middle, *after)]
