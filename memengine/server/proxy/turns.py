"""The turns of a chat request, and how they line up with those that a session holds."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from memengine.model.fields import fields_of
from memengine.model.identity import digest
from memengine.model.message import INSTRUCTING, PART_TYPES, Message, part_text
from memengine.model.rendering import parse_json

Chat = dict[str, Any]

METADATA = "proxy"
"""Under this key an archived turn has its `fingerprint`, the id of the turn that it came `after` in its request, and
`replied` if it is a reply that came through here."""
_DISTINCTIVE = 80  # characters; no other conversation is likely to have so long a reply
_MAX_STARTS = 16
_MIN_START = 8  # characters


@dataclass(frozen=True)
class Turn:
    chat: Chat
    """As the client sent it."""
    index: int = 0
    """Among the request's messages."""

    @property
    def role(self) -> str:
        return str(self.chat.get("role"))

    @cached_property
    def text(self) -> str:
        content = self.chat.get("content") or self.chat.get("refusal") or ""
        return "\n".join(map(_part_text, content)) if isinstance(content, list) else str(content)

    @cached_property
    def calls(self) -> list[Any]:
        legacy = [{"function": self.chat["function_call"]}] if self.chat.get("function_call") else []
        return list(self.chat.get("tool_calls") or legacy)

    @cached_property
    def fingerprint(self) -> str:
        """Of what it says. Clients trim a reply, drop its unknown fields, and spell a call's arguments anew."""
        calls = [fields_of(call.get("function") or call.get("custom")) for call in map(fields_of, self.calls)]
        spelt = [[call.get("name"), _canonical(call.get("arguments") or call.get("input") or "")] for call in calls]
        return digest(self.role, self.text.strip(), spelt).hex()[:16]

    @property
    def is_distinctive(self) -> bool:
        return self.role == "assistant" and len(self.text.strip()) >= _DISTINCTIVE

    def id_after(self, previous: "Turn | None") -> str:
        """Rare enough to find its session by."""
        return digest(self.fingerprint, previous.fingerprint if previous and not self.is_distinctive else "").hex()[:12]

    def archived(self, message_id: str, after: str | None, *, replied: bool = False) -> Chat:
        kept = {name: self.chat.get(name) for name in ("name", "tool_call_id")}
        own = {"fingerprint": self.fingerprint, "after": after} | ({"replied": True} if replied else {})
        content = self.text or (None if self.calls else "")
        return kept | {
            "role": self.role,
            "content": content,
            "tool_calls": self.calls,
            "id": message_id,
            "metadata": {METADATA: own},
        }


def turns_of(messages: Iterable[Chat]) -> list[Turn]:
    """Without system and developer messages. They are the application's, which may word them anew each time."""
    return [Turn(chat, index) for index, chat in enumerate(messages) if chat.get("role") not in INSTRUCTING]


def _part_text(part: object) -> str:
    kind = fields_of(part).get("type")
    return part_text(part) if isinstance(part, str) or kind in PART_TYPES else f"[{kind}]"


def _canonical(arguments: object) -> str:
    parsed = parse_json(arguments if isinstance(arguments, str) else json.dumps(arguments))
    return str(arguments) if parsed is None else json.dumps(parsed, sort_keys=True)


def fingerprint_of(message: Message) -> str:
    """As it came, whatever was redacted or forgotten of it since. One that came another way is taken as it stands."""
    said = {"role": message.role, "content": message.content, "tool_calls": message.tool_calls}
    return str(notes_on(message).get("fingerprint") or Turn(said).fingerprint)


def notes_on(message: Message) -> dict[str, Any]:
    """Empty unless it came through here."""
    return fields_of(message.metadata.get(METADATA))


def is_own_reply(message: Message) -> bool:
    return bool(notes_on(message).get("replied"))


@dataclass(frozen=True)
class Alignment:
    """Clients edit turns, regenerate replies, and leave out old turns; the archive lacks those that were forgotten."""

    same: dict[int, int] = field(default_factory=dict)
    """For each turn that the session holds, its place there."""
    edited: dict[int, int] = field(default_factory=dict)
    """Likewise, for one that stands between shared turns in the place of another."""

    @property
    def end(self) -> tuple[int, int]:
        """Where the request's new turns begin, and where the session's that the request lacks."""
        turn, held = next(reversed(self.same.items()), (-1, -1))
        return turn + 1, held + 1

    @property
    def rank(self) -> tuple[int, int]:
        return len(self.same), self.end[1]


def align(turns: Sequence[Turn], held: Sequence[Message]) -> Alignment:
    given, stored = [turn.fingerprint for turn in turns], list(map(fingerprint_of, held))
    anchors: dict[tuple[str, ...], list[int]] = {}
    for place, pair in enumerate(pairwise(stored)):
        anchors.setdefault(pair, []).append(place)
    for place, message in enumerate(held):
        if is_own_reply(message):
            anchors.setdefault((stored[place],), []).append(place)
    starts = [place for place, fingerprint in enumerate(stored) if fingerprint == given[0]]
    starts = [*starts[:1], *starts[1:][-_MAX_STARTS:]] or [0]
    return max((_walk(turns, held, stored, anchors, start) for start in starts), key=lambda each: each.rank)


def _walk(
    turns: Sequence[Turn],
    held: Sequence[Message],
    stored: Sequence[str],
    anchors: Mapping[tuple[str, ...], list[int]],
    place: int,
) -> Alignment:
    """After a difference, only two turns in a row or a long reply show that it is still the same conversation."""
    found, is_in_step = Alignment(), True
    for at, turn in enumerate(turns):
        if not (is_in_step and place < len(stored) and stored[place] == turn.fingerprint):
            wanted = [tuple(each.fingerprint for each in turns[at : at + 2])] * (at + 1 < len(turns))
            wanted += [(turn.fingerprint,)] * turn.is_distinctive
            later = (places[bisect_left(places, place) :][:1] for each in wanted if (places := anchors.get(each)))
            if (resumed := min((each[0] for each in later if each), default=None)) is None:
                is_in_step = False
                continue
            gap = dict(zip(range(found.end[0], at), range(place, resumed), strict=False))
            if at - found.end[0] == resumed - place and all(turns[a].role == held[b].role for a, b in gap.items()):
                found.edited.update({a: b for a, b in gap.items() if _may_edit(turns[a], held[b])})
            place = resumed
        found.same[at], place, is_in_step = place, place + 1, True
    return found


def _may_edit(turn: Turn, held: Message) -> bool:
    """Clients trim old results and long old turns to save tokens. That is no edit."""
    start, whole = turn.text[: max(_MIN_START, len(turn.text) * 3 // 4)], held.content or ""
    is_trimmed = 2 * len(turn.text) < len(whole) and whole.startswith(start)
    return turn.role != "tool" and bool(notes_on(held)) and not is_trimmed
