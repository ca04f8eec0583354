"""The messages that go upstream: the client's own while they fit, else its window; and what is recalled."""

import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from memengine.model import rendering
from memengine.model.results import Recall
from memengine.server.proxy.conversation import Conversation
from memengine.server.proxy.turns import Chat, Turn
from memengine.text.dates import local_now
from memengine.text.tokens import TokenCounter
from memengine.window import chat, wording
from memengine.window.context import Shown, with_original_ids, with_results

_STEP = 512  # tokens; a window is kept for each budget, and a system prompt may grow or shrink by a few
_QUERY_CHARACTERS = 1_000
_MAX_COUNTED = 100_000


@dataclass(frozen=True)
class Budgets:
    request: int
    """For a request's messages and tools, with what is recalled."""
    recall: int


class Counter:
    """Clients resend what was counted before."""

    def __init__(self, count: TokenCounter) -> None:
        self._count, self._lock = count, threading.Lock()
        self._counted: OrderedDict[int, int] = OrderedDict()

    def __call__(self, text: str) -> int:
        with self._lock:
            tokens = self._counted.pop(hash(text), None)
        tokens = self._count(text) if tokens is None else tokens
        with self._lock:
            self._counted[hash(text)] = tokens
            if len(self._counted) > _MAX_COUNTED:
                self._counted.popitem(last=False)
        return tokens


class Prompt:
    def __init__(self, body: Chat, turns: Sequence[Turn], budgets: Budgets, count: TokenCounter) -> None:
        self.messages: list[Chat] = body["messages"]
        self._turns, self._recall_tokens, self._count = turns, budgets.recall, count
        spoken = {turn.index for turn in turns}
        instructions = (Turn(each) for index, each in enumerate(self.messages) if index not in spoken)
        tools = json.dumps(body.get("tools") or body.get("functions") or "", ensure_ascii=False)
        self._room = budgets.request - budgets.recall - count(tools) - sum(_cost(each, count) for each in instructions)
        self.window = "whole"
        """What has become of the request's turns."""
        self.fits = chat.fit(map(_as_text, turns), self._room, count)
        self._request = next((turn for turn in reversed(turns) if turn.role == "user"), None)

    def shorten(self, conversation: Conversation) -> str | None:
        """Put the session's window in the place of the turns. Returns the id from which on it holds them all."""
        own = {message_id: self._turns[at] for at, message_id in conversation.ids.items()}
        budget = self._room - self._room % _STEP if self._room > 4 * _STEP else self._room
        while True:
            window = conversation.memory.window(conversation.session, max_tokens=max(1, budget), held=[*own])
            shown = [each for group in with_results(window.turns) for each in with_original_ids(group)]
            sources = [own.get(each.source.id) if each.source else None for each in shown]
            turns, preamble = list(map(_as_sent, shown, sources)), wording.without_pointers(window.preamble)
            room = self._room - chat.OVERHEAD - self._count(preamble)
            if budget <= 1 or chat.fit((_as_text(Turn(each)) for each in turns), room, self._count):
                break
            budget = budget * 3 // 4  # the client's turns have fields that the archive's lack
        self.messages = self._with_instructions(turns, sources)
        if preamble:
            first = next(at for at, each in enumerate(self.messages) if each is turns[0])
            is_users = turns[0]["role"] == "user"
            opening = _after(preamble, turns[0]) if is_users else {"role": "user", "content": preamble}
            self.messages[first : first + is_users] = [opening]
        is_cut = any(turn is self._request and not each.is_whole for turn, each in zip(sources, shown, strict=True))
        self.window = "cut" if is_cut else "summarised"
        # The current request stays when the first rounds of calls after it have left.
        places = {turn.index: at for at, turn in enumerate(self._turns)}
        kept = [places[turn.index] for turn in sources if turn]
        return conversation.start(kept[len(kept) > 1 and kept[1] > kept[0] + 1]) if kept else None

    def drop_oldest(self, conversation: Conversation) -> str | None:
        """Where there is no window. The turns from the current request on stay, whatever their size."""
        first, room = self._turns.index(self._request) if self._request else 0, self._room
        for at in reversed(range(len(self._turns))):
            if (room := room - chat.cost(_as_text(self._turns[at]), self._count)) < 0:
                break
            first = at if at < first and self._turns[at].role == "user" else first
        kept = self._turns[first:]
        self.messages, self.window = self._with_instructions([turn.chat for turn in kept], kept), "dropped"
        return conversation.start(first)

    def recall(self, conversation: Conversation, start: str | None) -> Recall | None:
        """For the last user turn, from outside this request. `start` is the id of the session's first turn in it."""
        if not self._recall_tokens or not (query := _query(self._request)):
            return None
        found = conversation.memory.recall(
            query,
            max_tokens=self._recall_tokens,
            now=local_now(),
            exclude_session=conversation.session if start else None,
            exclude_from=start,
        )
        if found.text:
            # With the last request and not in the system prompt, so that all before it stays cached.
            at = max(at for at, each in enumerate(self.messages) if each.get("role") == "user")
            self.messages = [*self.messages[:at], _after(found.text, self.messages[at]), *self.messages[at + 1 :]]
        return found

    def _with_instructions(self, shown: Sequence[Chat], sources: Sequence[Turn | None]) -> list[Chat]:
        """Each system message stays before the first turn that followed it, or that is left of those."""
        spoken = {turn.index for turn in self._turns}
        waiting = [(index, each) for index, each in enumerate(self.messages) if index not in spoken][::-1]
        merged = []
        for turn, source in zip(shown, sources, strict=True):
            while waiting and waiting[-1][0] < (source or self._turns[0]).index:
                merged.append(waiting.pop()[1])
            merged.append(turn)
        return merged + [each for _, each in reversed(waiting)]


def _as_text(turn: Turn) -> Chat:
    return turn.chat | {"content": turn.whole_text}


def _cost(turn: Turn, count: TokenCounter) -> int:
    return chat.OVERHEAD + count(turn.whole_text)


def _as_sent(shown: Shown, turn: Turn | None) -> Chat:
    """As the client sent it, with its pictures and unknown fields, unless it was cut."""
    if turn and shown.is_whole:
        return turn.chat
    plain: Chat = json.loads(wording.without_pointers(json.dumps(shown.chat, ensure_ascii=False)))
    return (
        plain | {"content": [{"type": "text", "text": plain["content"]}, *turn.media]} if turn and turn.media else plain
    )


def _after(block: str, turn: Chat) -> Chat:
    content = turn.get("content") or ""
    is_parts = isinstance(content, list)
    return turn | {"content": [{"type": "text", "text": block}, *content] if is_parts else f"{block}\n\n{content}"}


def _query(request: Turn | None) -> str:
    """What is asked tends to stand before or after what is pasted."""
    text = rendering.body_of("user", request.text, []).strip() if request else ""
    half = _QUERY_CHARACTERS // 2
    return text if len(text) <= _QUERY_CHARACTERS else f"{text[:half]}\n{text[-half:]}"
