"""The recent turns: which of them stay, and which are cut to excerpts."""

import json
from collections.abc import Container, Iterable, Mapping
from typing import Any

from memengine.text.tokens import TokenCounter
from memengine.window import chat, wording
from memengine.window.chat import Chat, cost
from memengine.window.frame import Frame, Turn

_IDENTIFYING = ("role", "name", "tool_call_id")
_MAX_CHARACTERS_A_TOKEN = 8

_MIN_EXCERPT = 48
_MIN_REQUEST = 200  # with less left of it, a request could not be said to stay


def excerpt(whole: Chat, message_id: str, limit: int, count: TokenCounter) -> Chat:
    """The longest excerpt within `limit` tokens, or else the pointer alone."""
    gap = wording.cut_mark(message_id)
    low, high = 0, limit * _MAX_CHARACTERS_A_TOKEN
    while high - low > 1 + low // 32:
        middle = (low + high) // 2
        low, high = (middle, high) if cost(_cut(whole, middle, gap), count) <= limit else (low, middle)
    return _cut(whole, low, gap)


def _cut(whole: Chat, length: int, gap: str) -> Chat:
    """With about `length` characters left of each text."""
    shown: Chat = {}
    for field, value in whole.items():
        if field == "content":
            shown[field] = value and _ends(value, length, gap)
        elif field == "tool_calls":
            shown[field] = [_cut_call(call, length, gap) for call in value]
        elif field in _IDENTIFYING or len(json.dumps(value, ensure_ascii=False)) <= length + len(gap):
            shown[field] = value
        elif isinstance(value, str):
            shown[field] = _ends(value, length, gap)
    if shown.keys() != whole.keys() and gap not in (shown["content"] or ""):
        shown["content"] = f"{shown['content'] or ''}\n{gap}".lstrip("\n")
    return shown


def _cut_call(call: dict[str, Any], length: int, gap: str) -> dict[str, Any]:
    arguments = call["function"]["arguments"]
    if (ends := _ends(arguments, length, gap)) == arguments:
        return call
    # Servers parse the arguments of earlier calls, so they must stay JSON.
    return call | {"function": call["function"] | {"arguments": json.dumps({"excerpt": ends}, ensure_ascii=False)}}


def _ends(text: str, length: int, gap: str) -> str:
    if len(text) <= length + len(gap):
        return text
    head, tail = text[: length - length // 3], text[len(text) - length // 3 :]
    return "\n".join(filter(None, [head, gap, tail]))


class Recent:
    """`space` is what the system prompt leaves of the budget."""

    def __init__(self, frame: Frame, excerpts: Mapping[int, Chat], space: int, count: TokenCounter) -> None:
        self.excerpts = dict(excerpts)
        self._frame, self._space, self._count = frame, space, count
        self._request = frame.request

    def size(self, turns: Iterable[Turn]) -> int:
        """With the fillers between them."""
        shown = chat.alternating((turn.shown(self.excerpts) for turn in turns), preamble="")
        return chat.size(shown, self._count)

    def tails(self) -> dict[int, int]:
        """For each start within reach, newest first, the size of the turns from there on, less the request.

        Oversized turns are cut on the way. What the user wrote is cut only if no window could hold it:
        its envelope says more than its two ends do.
        """
        sizes: dict[int, int] = {}
        tokens, next_role = 0, ""
        for exchange in reversed(self._frame.exchanges):
            for turn in reversed(exchange.turns):
                if not self._is_request(turn):
                    by_user = turn.source and turn.source.message.role == "user"
                    if (size := self._cost(turn)) > (self._space if by_user else self._space // 4):
                        self._cut(turn, self._space // 8)
                        size = self._cost(turn)
                    tokens += size
                role = turn.chat["role"]
                if role == next_role != "tool" or (role, next_role) == ("tool", "user"):
                    tokens += chat.filler_cost(self._count)
                next_role = role
            sizes[exchange.start] = tokens
            if tokens > self._space:
                break
        return sizes

    def squeeze(self, start: int, available: int) -> None:
        """Cut the turns that stay until they fit in `available`, if they can. The request is the last to give."""
        turns = list(self._frame.kept(start, self._request))
        requests = [turn for turn in turns if self._is_request(turn)]
        others = [turn for turn in turns if not self._is_request(turn)]
        least = sum(min(self._cost(turn), _MIN_EXCERPT) for turn in others)
        if requests and self.size(requests) + least > available:
            self._cut(requests[0], max(_MIN_REQUEST, (available - least) // 2))
        self._cut_evenly(others, turns, min(available, self.size(requests) + self._space // 2))
        if requests and (excess := self.size(turns) - available) > 0:
            self._cut(requests[0], max(_MIN_REQUEST, self._cost(requests[0]) - excess))

    def _cut_evenly(self, some: list[Turn], turns: list[Turn], available: int) -> None:
        limit = self._space // 4
        while self.size(turns) > available:
            for turn in some:
                self._cut(turn, limit)
            if limit <= 0:
                break
            limit = limit * 2 // 3

    def _cut(self, turn: Turn, limit: int) -> None:
        if turn.source and (size := self._cost(turn)) > limit:
            shorter = excerpt(turn.chat, turn.source.message.id, limit, self._count)
            if chat.cost(shorter, self._count) < size:
                self.excerpts[turn.source.key] = shorter

    def _cost(self, turn: Turn) -> int:
        return chat.cost(turn.shown(self.excerpts), self._count)

    def _is_request(self, turn: Turn) -> bool:
        return turn.source is not None and turn.source.key == self._request


def choose_start(tails: Mapping[int, int], block_starts: Container[int], low: int) -> int:
    """The start that leaves about `low` tokens of recent turns: between two blocks, if that is near enough."""
    near = [start for start, tokens in tails.items() if start in block_starts and low // 3 <= tokens <= low * 3 // 2]
    if near:
        return min(near, key=lambda start: abs(tails[start] - low))
    return min((start for start, tokens in tails.items() if tokens <= low), default=max(tails))
