"""An oversized message, cut down to its beginning, its end and a pointer to the whole."""

import json
from typing import Any

from memengine.text.budget import TokenCounter
from memengine.window import wording
from memengine.window.chat import Chat, cost

_IDENTIFYING = ("role", "name", "tool_call_id")
_MOST_CHARACTERS_A_TOKEN = 8


def excerpt(whole: Chat, message_id: str, limit: int, count: TokenCounter) -> Chat:
    """The longest excerpt within `limit` tokens, or else the pointer alone."""
    gap = f"[… cut; read it whole with {wording.message_pointer(message_id)}]"
    low, high = 0, limit * _MOST_CHARACTERS_A_TOKEN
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
