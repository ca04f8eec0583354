"""Keeping forgotten messages out when a file or a framework offers them again.

All that is kept of one is a mark, which is a hash. Stores depend on the recipes for marks and their owners.
"""

from collections import Counter
from collections.abc import Container, Iterable, Sequence

from memengine.ingest import format_4_marks, projects
from memengine.model import recalled
from memengine.model.identity import difference, digest, has_uuid
from memengine.model.message import INSTRUCTING, Message
from memengine.store import Snapshot
from memengine.text.credentials import PLACEHOLDER_PATTERN

MIN_SHARED_TURNS = 3
"""Two conversations may well open with the same two turns."""
_UNIQUE_ID = 12  # characters: a hash or a UUID, rather than a number
Ends = tuple[int, int]
"""How many characters stand before a text's first placeholder, and after its last."""


def record(db: Snapshot, namespace: str, session: str, message: Message, *, old_reading: bool = False) -> None:
    """A dated message is also marked under its time, which its copies in other sessions share."""
    if ends := _ends(message):
        db.forgotten.record_ends(digest(namespace, message.id), ends)
    owners = filter(None, [session_owner(namespace, session), time_owner(namespace, message)])
    db.forgotten.record(_mark(namespace, message, ends), owners, old_reading=old_reading)


def without_forgotten(db: Snapshot, namespace: str, name: str, messages: Sequence[Message]) -> list[Message]:
    return Screening(db, namespace, name, messages).unforgotten()


class Screening:
    """Messages for the session `name`, held against the marks of what was forgotten.

    With `any_name`, a session of another name counts too if it lost a distinctive part of this conversation.
    """

    def __init__(
        self, db: Snapshot, namespace: str, name: str, messages: Sequence[Message], *, any_name: bool = False
    ) -> None:
        self._db, self._namespace, self._name, self._messages = db, namespace, name, messages
        self._session = db.archive.find_session(namespace, name)
        self._owners = {session_owner(namespace, name)}
        self._lost_by: dict[str, set[bytes]] = {}
        if db.forgotten.is_empty():
            return
        # Coding logs went to the default namespace before projects had their own.
        homes = [namespace, *[projects.DEFAULT] * projects.is_a_project(namespace)]
        self._owners |= {session_owner(home, name) for home in homes}
        self._lost_by = {each.id: {lost for home in homes for lost in _owners_of(db, home, each)} for each in messages}
        if any_name:
            times = {time_owner(namespace, message) for message in messages}
            self._owners |= _same_conversation((each, self._lost_by[each.id]) for each in messages) - times

    def unforgotten(self, *, anywhere: bool = False) -> list[Message]:
        """Those that were not forgotten, here or as a copy or else `anywhere`, or have been added here again since."""
        is_marked = (lambda message: self._lost_by.get(message.id)) if anywhere else self._is_marked
        return [message for message in self._messages if not is_marked(message) or self._is_held(message)]

    def perhaps_forgotten(self, known: Container[str]) -> list[Message]:
        """Those that no mark matches, though an earlier release may have read them otherwise before a `forget`.

        `known` has the ids of those whose words the session holds.
        """
        owners = [owner for owner in self._owners if self._db.forgotten.has_old_readings(owner)]
        matched = Counter(owner for lost in self._lost_by.values() for owner in lost)
        if any(self._db.forgotten.count(owner) > matched[owner] for owner in owners):
            suspects = self._messages
        elif owners and self._session is None:  # all of it was forgotten, so also the turns that were overlooked then
            suspects = self._messages[: max(at for at, each in enumerate(self._messages) if self._is_marked(each))]
        else:
            return []
        until = float(self._db.meta.get("old_readings_until", "inf"))  # no earlier reader can have read what came later
        early = (each for each in suspects if not each.timestamp or each.timestamp.timestamp() <= until)
        return [each for each in early if each.id not in known and not self._is_marked(each)]

    def settle(self, withheld: Iterable[Message]) -> None:
        """Let marks of `withheld` stand for the old readings, so that turns which the file gains later are added."""
        self._db.forgotten.settle_old_readings(self._owners)
        for message in withheld:
            record(self._db, self._namespace, self._name, message)

    def _is_marked(self, message: Message) -> bool:
        if not (lost := self._lost_by.get(message.id)):
            return False
        is_copy = has_uuid(message) or time_owner(self._namespace, message) in lost
        return is_copy or not self._owners.isdisjoint(lost)

    def _is_held(self, message: Message) -> bool:
        held = self._session and self._db.archive.find_message(self._session, message.id)
        return bool(held and not difference(held.message, message))  # one that differs was edited


def _same_conversation(lost_by: Iterable[tuple[Message, set[bytes]]]) -> set[bytes]:
    """The sessions that lost enough of these turns, or one whose id no other conversation would have."""
    turns = [(message, owners) for message, owners in lost_by if message.role not in INSTRUCTING]
    shared: Counter[bytes] = Counter()
    for index, (message, owners) in enumerate(turns, start=1):
        # An id that an import made stands for the message's time, or else for all that was said before it.
        is_unique = len(message.id) >= _UNIQUE_ID and (index >= MIN_SHARED_TURNS or message.timestamp is not None)
        shared.update(dict.fromkeys(owners, MIN_SHARED_TURNS if is_unique else 1))
    return {owner for owner, count in shared.items() if count >= min(MIN_SHARED_TURNS, len(turns))}


def _mark(namespace: str, message: Message, ends: Ends | None) -> bytes:
    """An id alone would not do, as files number their messages from 1.

    With `ends`, only they are hashed: the message then has one mark, whatever was redacted between them.
    """
    text = _text(message)
    said = text if ends is None else [text[: ends[0]], text[len(text) - ends[1] :]]
    return digest(namespace, message.id, message.role, said)


def _ends(message: Message) -> Ends | None:
    head, *rest = PLACEHOLDER_PATTERN.split(_text(message))
    return (len(head), len(rest[-1])) if rest else None


def session_owner(namespace: str, session: str) -> bytes:
    return digest(namespace, session)


def time_owner(namespace: str, message: Message) -> bytes | None:
    return digest(namespace, message.timestamp.timestamp()) if message.timestamp else None


def _text(message: Message) -> str:
    """Only the first call counts, as a log can be read in the middle of a reply."""
    calls = (f"{call['function']['name']}({call['function']['arguments']})" for call in message.tool_calls)
    return recalled.stable_part(message.content or "") or recalled.stable_part(next(calls, ""))


def _owners_of(db: Snapshot, namespace: str, message: Message) -> set[bytes]:
    """The hashes of the sessions in which this message was forgotten, and of the times that it had there."""
    marks = [_mark(namespace, message, ends) for ends in [None, *db.forgotten.ends(digest(namespace, message.id))]]
    return db.forgotten.owners([*marks, format_4_marks.mark(namespace, message)])
