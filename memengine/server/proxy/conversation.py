"""Keeping a session in step with a client that resends its history: each turn once, and none that was taken back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from typing import Self

from rapidfuzz.distance import Indel

from memengine.errors import NotFoundError
from memengine.memory import Memory
from memengine.model.message import INSTRUCTING, Message
from memengine.server.proxy.turns import Alignment, Turn, align, is_own_reply, notes_on
from memengine.text.dates import local_now

_READ_BEYOND = 1_000  # messages of a session, besides twice as many as the request has
_MAX_CANDIDATES = 8
_REGENERATED_WITHIN = timedelta(hours=1)  # later, the same opening begins another conversation
_MIN_LIKENESS = 0.7  # of the words of an opening and of its edit


@dataclass
class Conversation:
    """One request's turns, and their place in a session. The caller keeps a namespace's requests apart."""

    memory: Memory
    session: str
    turns: Sequence[Turn]
    held: list[Message] = field(default_factory=list)
    """The session's last messages."""
    alignment: Alignment = field(default_factory=Alignment)
    undone: list[Message] = field(default_factory=list)
    ids: dict[int, str] = field(default_factory=dict)
    """Of the turns that are in the session."""

    @classmethod
    def find(cls, memory: Memory, turns: Sequence[Turn], name: str | None) -> Self:
        """In the session of that name; or with none, in the one that it goes on from, or else a new one."""
        found = [cls._in(memory, each, turns) for each in ([name] if name else _candidates(memory, turns))]
        for each in sorted(found, key=lambda each: (-len(each.alignment.same), len(each.held) - each.alignment.end[1])):
            if each._is_continued(is_named=name is not None):
                return each
        if name and found[0]._has_its_opening_edited():
            return cls(memory, name, turns, found[0].held, undone=found[0].held)
        return cls(memory, name, turns, found[0].held) if name else cls(memory, _new_name(memory, turns[0]), turns)

    @classmethod
    def _in(cls, memory: Memory, session: str, turns: Sequence[Turn]) -> Self:
        last = memory.messages(session, newest_first=True, limit=2 * len(turns) + _READ_BEYOND)
        held = [message for message in reversed(last) if message.role not in INSTRUCTING]
        alignment = align(turns, held)
        ids = {at: held[place].id for at, place in (alignment.same | alignment.edited).items()}
        return cls(memory, session, turns, held, alignment, _branch(held, alignment.end[1]), ids)

    @property
    def first_id(self) -> str | None:
        """Of the session's first message that the request holds."""
        return self.ids[min(self.ids)] if self.ids else None

    def take_back(self) -> None:
        """Remove the turns that the client has edited or wants answered anew."""
        if self.undone:
            self.memory.rewind(self.session, start=self.undone[0].id)
            self.held = self.held[: -len(self.undone)]
        if edited := [self.turns[at].archived(self.ids[at], self.ids.get(at - 1)) for at in self.alignment.edited]:
            self.memory.mirror(edited, session=self.session)

    def archive(self) -> None:
        """Old turns that were forgotten stay out. The last one is being said now."""
        fresh = self._fresh_ids(self.turns, self.alignment.end[0])
        ids = self.ids | fresh
        if new := [self.turns[at].archived(message_id, ids.get(at - 1)) for at, message_id in fresh.items()]:
            added = self.memory.mirror(new[:-1], session=self.session).ids if len(new) > 1 else []
            added += self.memory.add(new[-1], session=self.session).ids
            kept = set(added)
            self.ids |= {at: message_id for at, message_id in fresh.items() if message_id in kept}

    def archive_reply(self, reply: Turn) -> None:
        """Unless the session has moved on. The client's next request then brings it."""
        last = self.memory.messages(self.session, newest_first=True, limit=1)
        if last and last[0].id == self.ids.get(len(self.turns) - 1):
            (message_id,) = self._fresh_ids([*self.turns, reply], len(self.turns)).values()
            # A reply that came before in the same place is no mark of this conversation, as a greeting is none.
            is_new = all(message.id != message_id for message in self.undone)
            self.memory.add(reply.archived(message_id, last[0].id, replied=is_new), session=self.session)

    def _is_continued(self, *, is_named: bool) -> bool:
        """Conversations may open alike, or with the same examples, and one must not take back another's turns."""
        shared = [self.held[place] for place in self.alignment.same.values()]
        if not shared or not self.undone or any(map(is_own_reply, shared)) or (is_named and len(shared) > 1):
            return bool(shared)
        said_at, has_more = self.undone[-1].timestamp, self.alignment.end[0] < len(self.turns)
        is_recent = said_at is not None and local_now() - said_at < _REGENERATED_WITHIN
        return all(message.role != "user" for message in self.undone) and (is_named or is_recent or has_more)

    def _has_its_opening_edited(self) -> bool:
        """A request that shares nothing with its session may also be a client's way to send only what is new."""
        said = [message for message in self.held if message.role == "user"]
        if len(said) != 1 or len(self.turns) != 1 or said[0] is not self.held[0] or not all(map(notes_on, self.held)):
            return False
        old, new = (said[0].content or "").lower().split(), self.turns[0].text.lower().split()
        return Indel.normalized_similarity(old[:1000], new[:1000]) >= _MIN_LIKENESS

    def _fresh_ids(self, turns: Sequence[Turn], start: int) -> dict[int, str]:
        """For the turns from `start` on. An exchange that the session has had before gets a number."""
        taken, fresh = {message.id for message in self.held} | set(self.ids.values()), {}
        numbers: dict[str, Iterator[int]] = {}
        for at in range(start, len(turns)):
            own = turns[at].id_after(turns[at - 1] if at else None)
            free = (own if number == 1 else f"{own}-{number}" for number in numbers.setdefault(own, count(1)))
            fresh[at] = next(each for each in free if each not in taken and not self._has(each))
        return fresh

    def _has(self, message_id: str) -> bool:
        try:
            return bool(self.held and self.memory.message(message_id, session=self.session))
        except NotFoundError:
            return False


def _branch(held: Sequence[Message], start: int) -> list[Message]:
    """The messages from `start` on, if they are one line of turns after the one before.

    A named session may also hold another conversation's turns, or notes that came another way. Those are not the
    client's to take back.
    """
    places = {message.id: place for place, message in enumerate(held)}
    parents = (notes_on(message).get("after") for message in held[start:])
    is_line = all(parent and places.get(parent, at - 1) == at - 1 for at, parent in enumerate(parents, start))
    return list(held[start:]) if is_line else []


def _candidates(memory: Memory, turns: Sequence[Turn]) -> list[str]:
    """The sessions that hold one of its turns: the latest that is known, of a few that are ever further apart."""
    last, found = len(turns) - 1, dict[str, None]()
    for at in dict.fromkeys(
        max(0, last - back) for back in (*range(4), *(2**n for n in range(2, last.bit_length() + 1)))
    ):
        found |= dict.fromkeys(reversed(memory.locate(turns[at].id_after(turns[at - 1] if at else None))))
        if len(found) >= _MAX_CANDIDATES:
            break
    return list(found)[:_MAX_CANDIDATES]


def _new_name(memory: Memory, first: Turn) -> str:
    """The same for the same opening, so that a session that was forgotten does not come back under another."""
    stem = f"chat-{first.fingerprint[:10]}"
    names, taken = (
        (stem if number == 1 else f"{stem}-{number}" for number in count(1)),
        set(memory.locate(first.id_after(None))),
    )
    return next(name for name in names if name not in taken and not memory.messages(name, limit=1))
