"""LangChain's messages as archived messages, and back."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from memengine import transcript
from memengine.message import Message
from memengine.text.credentials import Redactor
from memengine.window.chat import Chat
from memengine.window.sourced import Shown, Window

_MEDIA = ("image", "audio", "video", "file")
_SENT = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs")
_NOT_CONTENT = ("reasoning", "tool_call", "tool_call_chunk", "invalid_tool_call")


def to_message(given: BaseMessage) -> Message:
    blocks: Sequence[Mapping[str, Any]] = given.content_blocks
    reasoning = "\n".join(block.get("reasoning", "") for block in blocks if block["type"] == "reasoning")
    calls = given.tool_calls if isinstance(given, AIMessage) else []
    return Message(
        id=given.id,
        role=_role(given),
        name=given.name,
        content="\n".join(_text(block) for block in blocks if block["type"] not in _NOT_CONTENT),
        tool_calls=[{"id": c["id"] or "", "function": {"name": c["name"], "arguments": c["args"]}} for c in calls],
        tool_call_id=given.tool_call_id if isinstance(given, ToolMessage) else None,
        reasoning_content=reasoning or None,
    )


def from_window(window: Window, live: Mapping[str | None, AnyMessage]) -> list[AnyMessage]:
    """A turn that the agent still holds is sent as it holds it, with its images and its provider's fields."""
    turns = [_from_turn(turn, live) for turn in window.turns]
    if window.preamble and turns and isinstance(turns[0], HumanMessage):
        turns[0] = turns[0].model_copy(update={"content": _prefixed(turns[0], window.preamble)})
    elif window.preamble:
        turns.insert(0, HumanMessage(window.preamble))
    return [_from_turn(turn, live) for turn in window.instructions] + turns


def without_credentials(message: AnyMessage) -> AnyMessage:
    redactor = Redactor()
    fields = redactor.value({field: value for field, value in message if field in _SENT})
    return message.model_copy(update=fields) if redactor.count else message


def _prefixed(message: BaseMessage, text: str) -> str | list[Any]:
    said = message.content
    return f"{text}\n\n{said}" if isinstance(said, str) else [{"type": "text", "text": text}, *said]


def _role(message: BaseMessage) -> str:
    roles = {AIMessage: "assistant", HumanMessage: "user", SystemMessage: "system", ToolMessage: "tool"}
    known = (role for kind, role in roles.items() if isinstance(message, kind))
    return next(known, str(getattr(message, "role", message.type)))


def _text(block: Mapping[str, Any]) -> str:
    if isinstance(block.get("text"), str):
        return str(block["text"])
    return f"[{block['type']}]" if block["type"] in _MEDIA else json.dumps(block, ensure_ascii=False, default=str)


def _from_turn(turn: Shown, live: Mapping[str | None, AnyMessage]) -> AnyMessage:
    is_blanked = transcript.FORGOTTEN in (turn.chat["content"] or "")
    if turn.source and turn.is_whole and turn.source.id in live and not is_blanked:
        return live[turn.source.id]
    return _from_chat(turn.chat)


def _from_chat(turn: Chat) -> AnyMessage:
    content, name = turn["content"] or "", turn.get("name")
    if turn["role"] == "tool":
        return ToolMessage(content, tool_call_id=turn["tool_call_id"], name=name)
    if turn["role"] != "assistant":
        return HumanMessage(content, name=name) if turn["role"] == "user" else SystemMessage(content)
    calls = [
        {"id": call["id"], "name": call["function"]["name"], "args": _arguments(call["function"]["arguments"])}
        for call in turn.get("tool_calls", [])
    ]
    reasoning = {field: value for field, value in turn.items() if field == "reasoning_content"}
    return AIMessage(content, name=name, tool_calls=calls, additional_kwargs=reasoning)


def _arguments(text: str) -> object:
    return json.loads(text) if isinstance(transcript.parse_json(text), dict) else {"input": text} if text else {}
