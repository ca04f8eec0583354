"""The items of OpenAI's Responses API as archived messages, and back.

The items of one reply (reasoning, text, calls) make one message, so that a window never parts them. A message keeps
its items in its metadata, unless they can be made from it again.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from memengine.errors import InvalidInputError
from memengine.message import INSTRUCTING, Message
from memengine.window import chat
from memengine.window.chat import Chat
from memengine.window.sourced import Shown, Window

Item = dict[str, Any]

_KEPT = "response_items"
_SPEAKERS = ("user", "system", "developer")
_UNREAD = ("id", "type", "status", "call_id", "encrypted_content", "provider_data")
_MEDIA = {"input_image": "image", "computer_screenshot": "image", "input_file": "file", "input_audio": "audio"}


def to_messages(items: Sequence[Item]) -> Iterator[Message]:
    for number, item in enumerate(items, start=1):
        if not isinstance(item, dict) or not item.keys() & {"role", "type", "id"}:
            raise InvalidInputError(f'Item {number} is {item!r:.60}. Give a dict with a "role" or a "type".')
    for is_reply, run in groupby(items, key=lambda item: not _is_output(item) and item.get("role") not in _SPEAKERS):
        for group in [list(run)] if is_reply else [[item] for item in run]:
            message = Message(**(_reply(group) if is_reply else _input(group[0])))
            yield message if from_message(message) == group else Message(**dict(message) | {"metadata": {_KEPT: group}})


def from_message(message: Message) -> list[Item]:
    kept = message.metadata.get(_KEPT)
    if isinstance(kept, list):
        return [item for item in kept if isinstance(item, dict)]
    return _from_chat(chat.from_message(message) | {"tool_call_id": message.tool_call_id})


def from_window(window: Window) -> list[Item]:
    plain = _made_plain(window.turns)
    items = [item for turn in sorted(window.turns, key=lambda turn: turn.key) for item in _from_turn(turn, plain)]
    instructions = [item for turn in window.instructions for item in _from_turn(turn, plain)]
    return instructions + (_with_preamble(items, window.preamble) if window.preamble else items)


def _is_output(item: Item) -> bool:
    return str(item.get("type")).endswith("_output")


def _is_call(item: Item) -> bool:
    return "call_id" in item and not _is_output(item)


def _input(item: Item) -> Chat:
    if _is_output(item):
        output = _text(item["output"]) if "output" in item else _fields(item)
        return {"role": "tool", "tool_call_id": item.get("call_id") or item.get("id"), "content": output}
    return {"role": item["role"], "content": _text(item.get("content"))}


def _reply(items: Sequence[Item]) -> Chat:
    said, thought, calls = [], [], []
    for item in items:
        if item.get("type") == "reasoning":
            thought += [_text(item.get(field)) for field in ("summary", "content")]
        elif _is_call(item):
            function = {"name": item.get("name") or item.get("type"), "arguments": _arguments(item)}
            calls.append({"id": item["call_id"], "function": function})
        else:
            said.append(_text(item.get("content")) if "role" in item else f"{item.get('type')} {_fields(item)}")
    reasoning = "\n".join(filter(None, thought)) or None
    return {"role": "assistant", "content": "\n".join(said), "tool_calls": calls, "reasoning_content": reasoning}


def _arguments(call: Item) -> object:
    return call.get("arguments", _fields({key: value for key, value in call.items() if key != "name"}))


def _text(content: object) -> str:
    """Media become a placeholder."""
    if isinstance(content, str | None):
        return content or ""
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if not isinstance(content, dict):
        return str(content)
    if content.get("type") in _MEDIA:
        return f"[{_MEDIA[content['type']]}]"
    return str(content.get("text", content.get("refusal", _fields(content))))


def _fields(item: Item) -> str:
    unread = (*_UNREAD, "result") if item.get("type") == "image_generation_call" else _UNREAD
    return json.dumps({key: value for key, value in item.items() if key not in unread}, ensure_ascii=False, default=str)


def _from_chat(turn: Chat) -> list[Item]:
    """With no item ids, which a server would refuse without the reasoning that they belong to."""
    if turn["role"] == "tool":
        return [{"type": "function_call_output", "call_id": turn["tool_call_id"], "output": turn["content"]}]
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]} for call in turn.get("tool_calls", [])
    ]
    return ([{"role": turn["role"], "content": turn["content"]}] if turn["content"] or not calls else []) + calls


def _from_turn(turn: Shown, plain: set[str]) -> list[Item]:
    if turn.source and turn.is_whole and plain.isdisjoint(_call_ids(turn)):
        is_instruction = turn.source.role in INSTRUCTING
        if _KEPT in turn.source.metadata or is_instruction:
            return from_message(turn.source)
    return _from_chat(turn.chat)


def _made_plain(turns: Sequence[Shown]) -> set[str]:
    """Calls that are shown as function calls. Only those can be cut, and a call and its output must be of one type."""
    cut = {call for turn in turns if not turn.is_whole for call in _call_ids(turn)}
    plain: set[str] = set()
    for turn in turns:
        calls = filter(_is_call, from_message(turn.source)) if turn.source and turn.source.tool_calls else []
        if not cut.isdisjoint(_call_ids(turn)) and any(call.get("type") != "function_call" for call in calls):
            plain.update(_call_ids(turn))
    return plain


def _call_ids(turn: Shown) -> list[str]:
    is_result = turn.chat["role"] == "tool"
    return [turn.chat["tool_call_id"]] if is_result else [call["id"] for call in turn.chat.get("tool_calls", [])]


def _with_preamble(items: list[Item], preamble: str) -> list[Item]:
    if not items or items[0].get("role") != "user":
        return [{"role": "user", "content": preamble}, *items]
    said = items[0]["content"]
    content = [{"type": "input_text", "text": preamble}, *said] if isinstance(said, list) else f"{preamble}\n\n{said}"
    return [items[0] | {"content": content}, *items[1:]]
