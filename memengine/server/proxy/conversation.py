"""Keeping a session in step with a client that resends its history: each turn once, and none that was taken back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count, pairwise
from typing import Self

from rapidfuzz.distance import Indel

from memengine.errors import NotFoundError
from memengine.memory import Memory
from memengine.model.message import INSTRUCTING, Message
from memengine.server.proxy.alignment import Aligner, Alignment
from memengine.server.proxy.turns import Chat, Turn, is_own_reply, is_tool_traffic, notes_on
from memengine.text.dates import local_now

_READ_BEYOND = 200  # messages of a session, besides twice as many as the request has
_MAX_CANDIDATES = 8
_REGENERATED_WITHIN = timedelta(hours=1)  # later, the same opening begins another conversation
_MIN_LIKENESS = 0.7  # of the words of an opening and of its edit


@dataclass
class Conversation:
    """One request's turns, and their place in a session. The caller keeps a namespace's requests apart."""

    memory: Memory
    session: str
    turns: Sequence[Turn]
    instructions: str
    """A digest of the request's system messages."""
    held: list[Message] = field(default_factory=list)
    """The session's last messages."""
    alignment: Alignment = field(default_factory=Alignment)
    undone: list[Message] = field(default_factory=list)
    ids: dict[int, str] = field(default_factory=dict)
    """Of the turns that are in the session."""

    @classmethod
    def find(cls, memory: Memory, turns: Sequence[Turn], instructions: str, name: str | None) -> Self:
        """In the session of that name; or with none, in the one that it goes on from, or else a new one."""
        found = [cls(memory, each, turns, instructions) for each in ([name] if name else _candidates(memory, turns))]
        for each in found:
            each.align()
        found.sort(key=lambda each: (-len(each.alignment.same), len(each.held) - each.alignment.end[1]))
        for each in found:
            is_rivalled = sum(len(other.alignment.same) >= len(each.alignment.same) for other in found) > 1
            if each.is_continued(is_named=name is not None, is_rivalled=is_rivalled):
                return each
        if name is None:
            return cls(memory, _new_name(memory, turns[0]), turns, instructions)
        held = found[0].held
        return cls(memory, name, turns, instructions, held, undone=held if found[0].has_its_opening_edited() else [])

    def start(self, first: int = 0) -> str | None:
        """The id from which on the request has all that was said in the session, if its turns begin at `first`."""
        known = sorted(place for at, place in (self.alignment.same | self.alignment.edited).items() if at >= first)
        breaks = [
            after for before, after in pairwise(known) if not all(map(is_tool_traffic, self.held[before + 1 : after]))
        ]
        return self.held[[known[0], *breaks][-1]].id if known else self.ids.get(first)

    def take_back(self) -> None:
        """Remove the turns that the client has edited or wants answered anew."""
        if self.undone:
            self.memory.rewind(self.session, start=self.undone[0].id)
            self.held = self.held[: -len(self.undone)]
        if edited := [self._archived(at, self.ids) for at in self.alignment.edited]:
            self.memory.mirror(edited, session=self.session)

    def archive(self) -> None:
        """Turns that were forgotten stay out, unless the last one is being said anew."""
        if not (fresh := self._fresh_ids(self.turns, self.alignment.end[0])):
            return
        ids = self.ids | fresh
        *old, last = (self._archived(at, ids) for at in fresh)
        added = self.memory.mirror(old, session=self.session, hashed_ids=True).ids if old else []
        is_resent = len(added) < len(old) or any(notes_on(each).get("after") == last["id"] for each in self.undone)
        if is_resent:
            added += self.memory.mirror([last], session=self.session, hashed_ids=True).ids
        else:
            added += self.memory.add(last, session=self.session).ids
        kept = set(added)
        self.ids |= {at: message_id for at, message_id in fresh.items() if message_id in kept}

    def archive_reply(self, reply: Turn) -> None:
        """Unless the session has moved on. The client's next request then brings it."""
        last = self.memory.messages(self.session, newest_first=True, limit=1)
        if last and last[0].id == self.ids.get(len(self.turns) - 1):
            (message_id,) = self._fresh_ids([*self.turns, reply], len(self.turns)).values()
            # A reply that came before in the same place is no mark of this conversation, as a greeting is none.
            is_new = all(message.id != message_id for message in self.undone[:1])
            self.memory.add(reply.archived(message_id, after=last[0].id, replied=is_new), session=self.session)

    def _archived(self, at: int, ids: dict[int, str]) -> Chat:
        return self.turns[at].archived(ids[at], after=ids.get(at - 1), instructions=not at and self.instructions)

    def align(self) -> None:
        last = self.memory.messages(self.session, newest_first=True, limit=2 * len(self.turns) + _READ_BEYOND)
        if len(last) == 2 * len(self.turns) + _READ_BEYOND and self._holds(self.turns[0].fingerprint):
            is_reached = any(message.id == self.turns[0].fingerprint for message in last)
            last = last if is_reached or len(self.turns) == 1 else self.memory.messages(self.session, newest_first=True)
        self.held = [message for message in reversed(last) if message.role not in INSTRUCTING]
        self.alignment = Aligner(self.turns, self.held).best()
        self.ids = {at: self.held[place].id for at, place in (self.alignment.same | self.alignment.edited).items()}
        new, old = self.alignment.end
        self.undone = _branch(self.held, old)
        is_retold = new < len(self.turns) and self.turns[new].role == "assistant" and not self.turns[new].calls
        if is_retold and any(map(is_tool_traffic, self.undone[:1])):  # a client may make one reply of many rounds
            self.undone = []

    def is_continued(self, *, is_named: bool, is_rivalled: bool) -> bool:
        """Conversations may open alike, or with the same examples, and one must not take back another's turns."""
        shared = [self.held[place] for place in self.alignment.same.values()]
        if not shared or not self.undone:
            return bool(shared)
        is_its_own = any(map(is_own_reply, shared)) or (is_named and len(shared) > 1)
        if any(message.role == "user" for message in self.undone):
            return is_its_own and not is_rivalled
        said_at, has_more = self.undone[-1].timestamp, self.alignment.end[0] < len(self.turns)
        is_recent = said_at is not None and local_now() - said_at < _REGENERATED_WITHIN
        is_repeated = is_recent and notes_on(shared[0]).get("instructions") == self.instructions
        return is_its_own or is_named or is_repeated or has_more

    def has_its_opening_edited(self) -> bool:
        """A request that shares nothing with its session may also be a client's way to send only what is new."""
        said = [message for message in self.held if message.role == "user"]
        if len(said) != 1 or len(self.turns) != 1 or said[0] is not self.held[0] or not all(map(notes_on, self.held)):
            return False
        old, new = (said[0].content or "").lower().split(), self.turns[0].text.lower().split()
        return not self.turns[0].media and Indel.normalized_similarity(old[:1000], new[:1000]) >= _MIN_LIKENESS

    def _fresh_ids(self, turns: Sequence[Turn], start: int) -> dict[int, str]:
        """For the turns from `start` on: their fingerprints, with a number if the session has had them before."""
        taken, fresh = {message.id for message in self.held} | set(self.ids.values()), {}
        numbers: dict[str, Iterator[int]] = {}
        for at in range(start, len(turns)):
            own = turns[at].fingerprint
            free = (own if number == 1 else f"{own}-{number}" for number in numbers.setdefault(own, count(1)))
            fresh[at] = next(each for each in free if each not in taken and not (self.held and self._holds(each)))
        return fresh

    def _holds(self, message_id: str) -> bool:
        try:
            return bool(self.memory.message(message_id, session=self.session))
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
    """The sessions that hold most of some telling turns: the first, the last but one or two, and the longest."""
    probes = [turns[0], *turns[-3:-1], *sorted(turns, key=lambda turn: -len(turn.text))[:3]]
    held = Counter(
        name for own in dict.fromkeys(each.fingerprint for each in probes) for name in memory.locate(own)[::-1]
    )
    best = held.most_common(_MAX_CANDIDATES)
    return [name for name, found in best if found >= best[0][1] - 1]


def _new_name(memory: Memory, first: Turn) -> str:
    stem, taken = f"chat-{first.fingerprint[:10]}", set(memory.locate(first.fingerprint))
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken and not memory.messages(name, limit=1))
