"""The message: what goes into the archive, and the forms in which it may arrive."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from memengine.errors import InvalidInputError, shown
from memengine.text.credentials import Redactor, redacted
from memengine.text.dates import parse_time

Role = Literal["system", "developer", "user", "assistant", "tool"]

INSTRUCTING = ("system", "developer")
"""The roles of standing instructions."""

DOCUMENT, PARENT_AGENT, SUMMARISER = "document", "parent agent", "summariser"
"""The names of turns that have the user's role, but are not the user's words."""

_ROLE_ALIASES = {"human": "user", "ai": "assistant", "function": "tool"}
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_MEDIA_PARTS = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "input_audio": "audio",
    "file": "file",
    "input_file": "file",
}
PART_TYPES = frozenset([*_TEXT_PARTS, *_MEDIA_PARTS])
MAX_CHARACTERS = 50_000_000
"""The characters of all of a message's texts together."""
_VALUE = 32  # what each value of a list or a dict counts beside its text
MAX_DEPTH = 200
_MAX_DIGITS = 4_300  # that Python writes and reads as JSON
_TOO_LONG_A_NUMBER = 10**_MAX_DIGITS
_SURROGATE = re.compile("[\ud800-\udfff]")


class Function(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    """A call, in the shape that OpenAI's chat API gives and takes."""

    __pydantic_config__ = ConfigDict(extra="allow", coerce_numbers_to_str=True)  # type: ignore[misc]

    id: str
    type: str
    function: Function


class Message(BaseModel):
    """One turn of a session. Fields that are not listed here are kept, in `model_extra`."""

    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True, defer_build=True)

    role: Role
    content: str | None = None
    id: str = ""
    """Unique in its session. Left empty, the archive assigns one."""
    name: str | None = None
    timestamp: datetime | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    tool_call_id: str | None = None
    metadata: dict[str, JsonValue] = Field(default_factory=dict)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidInputError(describe(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, fields: Mapping[str, Any]) -> dict[str, Any]:
        # SDKs write null for every field that they do not use.
        given = {key: value for key, value in fields.items() if value is not None or key == "content"}
        timestamp = given.pop("timestamp", "")
        try:
            given = _as_json(given, _Room())
        except RecursionError:
            raise ValueError(
                f"it is nested too deeply (over {MAX_DEPTH} levels) or refers to itself; flatten it"
            ) from None
        if given.get("content") is None and isinstance(given.get("refusal"), str):
            given["content"] = given["refusal"]
        if "function_call" in given and "tool_calls" not in given:
            given["tool_calls"] = [{"function": given.pop("function_call")}]
        return given if timestamp == "" else {**given, "timestamp": timestamp}

    @field_validator("role", mode="before")
    @classmethod
    def _role(cls, role: object) -> object:
        if not isinstance(role, str):
            return role
        return _ROLE_ALIASES.get(role.strip().lower(), role.strip().lower())

    @field_validator("content", mode="before")
    @classmethod
    def _content(cls, content: object) -> object:
        if isinstance(content, list):
            return "\n".join(map(part_text, content))
        if isinstance(content, str | None):
            return content
        raise ValueError(f"must be text or a list of parts, not {type(content).__name__}; convert it to text")

    @field_validator("timestamp", mode="before")
    @classmethod
    def _timestamp(cls, value: object) -> datetime:
        return parse_time(value)

    @field_validator("tool_calls", mode="before")
    @classmethod
    def _tool_calls(cls, calls: object) -> object:
        return [_complete_call(call) for call in calls] if isinstance(calls, list) else calls

    @model_validator(mode="after")
    def _has_something(self) -> Self:
        may_be_null = self.role in ("assistant", "tool") and "content" in self.model_fields_set
        if self.content is None and not self.tool_calls and not may_be_null:
            raise ValueError('it has no "content"; give it text, or "tool_calls"')
        return self


def to_message(given: object, place: str) -> Message:
    """A message from a dict, a `Message` or a string. `place` says where it stood, for the error."""
    if isinstance(given, str):
        given = {"role": "user", "content": given}
    elif isinstance(given, Message):
        given = dict(given)  # its lists and dicts may have been changed since it was checked
    if not isinstance(given, Mapping):
        raise InvalidInputError(
            f'{place} is {type(given).__name__}, not a message. Give {{"role": "user", "content": "…"}}.'
        )
    try:
        return Message(**{str(key): value for key, value in given.items()})
    except InvalidInputError as error:
        raise InvalidInputError(f"{place} is malformed: {error}") from None


def is_relayed(message: Message) -> bool:
    return message.role == "user" and message.name in (DOCUMENT, PARENT_AGENT, SUMMARISER)


def free_fields(message: Message) -> dict[str, Any]:
    """The fields that may hold any text, unless they are empty."""
    fields = {field: getattr(message, field) for field in ("content", "name", "tool_calls", "metadata")}
    return {field: value for field, value in (fields | (message.model_extra or {})).items() if value}


def map_texts(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with each of its texts changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_texts(change, inner) for key, inner in value.items()}
    return [map_texts(change, inner) for inner in value] if isinstance(value, list) else value


def without_credentials(message: Message) -> tuple[Message, int]:
    """The message redacted, and how many different credentials it held."""
    redactor = Redactor()
    fields = {field: redactor.value({field: value}).popitem()[1] for field, value in free_fields(message).items()}
    return message.model_copy(update=fields) if redactor.count else message, redactor.count


def describe(error: ValidationError) -> str:
    """Pydantic's findings as one plain sentence."""
    findings = []
    for found in error.errors():
        field = ".".join(map(str, found["loc"]))
        if found["type"] == "missing":
            findings.append(f'"{field}" is missing; add it')
        elif found["type"] == "value_error":
            findings.append(f"{field} {found['ctx']['error']}".strip())
        else:
            given = shown(redacted(found["input"]))
            findings.append(f"{field} is {given}; {found['msg'][0].lower()}{found['msg'][1:]}")
    return ", and ".join(findings) + "."


def fix_surrogates(text: str) -> str:
    """`text` with each half of a broken surrogate pair, which UTF-8 cannot hold, replaced by U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Room:
    """What is left of a message's size. It is counted on the way, so that a huge one is refused before it is copied."""

    left = MAX_CHARACTERS

    def take(self, value: object) -> None:
        self.left -= _VALUE + (len(value) if isinstance(value, str | bytes) else 0)
        if self.left < 0:
            raise ValueError(f"it is too large (over {MAX_CHARACTERS:,} characters); split it into several messages")


def _as_json(value: object, room: _Room, depth: int = 0) -> Any:
    room.take(value)
    if isinstance(value, str):
        return fix_surrogates(value)
    if isinstance(value, int) and abs(value) >= _TOO_LONG_A_NUMBER:
        raise ValueError(f"it holds a number of more than {_MAX_DIGITS:,} digits; give that as text")
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, Mapping):
        return {_as_json(str(key), room): _as_json(inner, room, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(inner, room, depth + 1) for inner in value]
    return to_jsonable_python(value, fallback=_refuse)


def _refuse(value: object) -> None:
    raise ValueError(f"it holds a {type(value).__name__}, which JSON cannot; convert that to text")


def part_text(part: object) -> str:
    if isinstance(part, str):
        return part
    kind = str(part.get("type")) if isinstance(part, dict) else type(part).__name__
    if kind in _MEDIA_PARTS:
        return f"[{': '.join([_MEDIA_PARTS[kind], *_references(part)])}]"
    if isinstance(part, dict) and isinstance(text := part.get(_TEXT_PARTS.get(kind, "")), str):
        return text
    raise ValueError(f'has a part of type {kind!r} with no text; give {{"type": "text", "text": "…"}}')


def _references(part: object) -> list[str]:
    """The addresses, names and ids of a media part. Inline data is not kept."""
    found = []
    for key, value in part.items() if isinstance(part, dict) else ():
        if key in ("url", "image_url", "file_url", "filename", "file_id") and isinstance(value, str):
            found += [] if value.startswith("data:") else [value]
        found += _references(value)
    return found


def _complete_call(call: object) -> object:
    if isinstance(call, dict) and isinstance(custom := call.get("custom"), dict):
        call = {"function": {"name": custom.get("name"), "arguments": custom.get("input", "")}, **call}
    if not isinstance(call, dict) or not isinstance(call.get("function"), dict):
        return call
    arguments = call["function"].get("arguments", "")
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return {"id": "", "type": "function", **call, "function": {**call["function"], "arguments": arguments}}
