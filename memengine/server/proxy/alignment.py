"""How a request's turns line up with those that a session holds.

Clients edit turns, regenerate replies, and leave out old turns or rounds of tool calls. The archive lacks what was
forgotten.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from memengine.model.message import Message
from memengine.server.proxy.turns import Turn, fingerprint_of, is_own_reply, is_tool_traffic, notes_on

_DISTINCTIVE = 80  # characters; no other conversation is likely to have so long a reply
_MAX_STARTS = 16
_MIN_START = 8  # characters


@dataclass(frozen=True)
class Alignment:
    same: dict[int, int] = field(default_factory=dict)
    """For each turn that the session holds, its place there."""
    edited: dict[int, int] = field(default_factory=dict)
    """Likewise, for one that stands between shared turns in the place of another."""

    @property
    def end(self) -> tuple[int, int]:
        """Where the request's new turns begin, and where the session's that the request lacks."""
        turn, held = next(reversed(self.same.items()), (-1, -1))
        return turn + 1, held + 1


class Aligner:
    def __init__(self, turns: Sequence[Turn], held: Sequence[Message]) -> None:
        self._turns, self._held, self._stored = turns, held, list(map(fingerprint_of, held))
        self._anchors: dict[tuple[str, ...], list[int]] = {}
        for place, pair in enumerate(pairwise(self._stored)):
            self._anchors.setdefault(pair, []).append(place)
        for place, message in enumerate(held):
            if is_own_reply(message) and len(message.content or "") >= _DISTINCTIVE:
                self._anchors.setdefault((self._stored[place],), []).append(place)

    def best(self) -> Alignment:
        starts = [place for place, own in enumerate(self._stored) if own == self._turns[0].fingerprint]
        found = map(self._walk, [*starts[:1], *starts[1:][-_MAX_STARTS:]] or [0])
        return max(found, key=lambda each: (len(each.same), each.end[1]))

    def _walk(self, place: int) -> Alignment:
        found, is_in_step = Alignment(), True
        for at in range(len(self._turns)):
            if is_in_step and (same := self._next(at, place)) is not None:
                place = same
            elif (resumed := self._resumed(at, place)) is not None:
                found.edited.update(self._edits(range(found.end[0], at), range(place, resumed)))
                place = resumed
            else:
                is_in_step = False
                continue
            found.same[at], place, is_in_step = place, place + 1, True
        return found

    def _next(self, at: int, place: int) -> int | None:
        """At `place`, or after the calls and results that begin there."""
        for later in range(place, len(self._held)):
            if self._stored[later] == self._turns[at].fingerprint:
                return later
            if not is_tool_traffic(self._held[later]) or self._turns[at].role != "assistant" or self._turns[at].calls:
                break
        return None

    def _resumed(self, at: int, place: int) -> int | None:
        """After a difference, only two turns in a row or a long reply show that it is still the same conversation."""
        pair = tuple(each.fingerprint for each in self._turns[at : at + 2])
        known = (self._anchors.get(anchor, []) for anchor in {pair, pair[:1]})
        return min((each for places in known for each in places[bisect_left(places, place) :][:1]), default=None)

    def _edits(self, given: range, stored: range) -> dict[int, int]:
        pairs = list(zip(given, stored, strict=False))
        if len(given) != len(stored) or any(self._turns[at].role != self._held[place].role for at, place in pairs):
            return {}
        return {at: place for at, place in pairs if _may_edit(self._turns[at], self._held[place])}


def _may_edit(turn: Turn, held: Message) -> bool:
    """Clients trim long old turns to save tokens. That is no edit."""
    start, whole = turn.text[: max(_MIN_START, len(turn.text) * 3 // 4)], held.content or ""
    is_trimmed = 2 * len(turn.text) < len(whole) and whole.startswith(start)
    return turn.role != "tool" and bool(notes_on(held)) and not is_trimmed
