"""OpenAI-style messages: a list of them, or conversations that each hold a list under "messages"."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memengine.formats.conversation import Conversation
from memengine.formats.files import Record

_SESSION_KEYS = ("session", "session_id", "conversation_id")
_TIME_KEYS = ("timestamp", "created_at")
_MESSAGE_KEYS = {"role", "content", "name", "id", "metadata", "messages", *_SESSION_KEYS, *_TIME_KEYS}


def recognises(records: Sequence[Record]) -> bool:
    return any(
        isinstance(record.value, list) or _fields(record.value).keys() & {"role", "messages"} for record in records
    )


def read(records: Sequence[Record]) -> Iterator[Conversation]:
    loose: dict[str | None, Conversation] = {}
    for record in records:
        fields = {"messages": record.value} if isinstance(record.value, list) else _fields(record.value)
        if "messages" in fields and "role" not in fields:
            yield _conversation(record.place, fields)
        else:
            name = _first(fields, _SESSION_KEYS)
            loose.setdefault(name, Conversation(name, may_rename=name is None)).records.append(
                _message(record.place, record.value, {})
            )
    yield from loose.values()


def _conversation(place: str, fields: Mapping[str, Any]) -> Conversation:
    """Its messages inherit its time and metadata. One that is malformed fails later, and alone."""
    if not isinstance(fields["messages"], list):
        return Conversation(None, [Record(f'{place}, "messages"', [fields["messages"]])])
    shared = {"timestamp": _first(fields, _TIME_KEYS), "metadata": fields.get("metadata")}
    numbered = enumerate(fields["messages"], start=1)
    records = [_message(f"{place}, message {number}", message, shared) for number, message in numbered]
    session = _first(fields, _SESSION_KEYS)
    return Conversation(session or _first(fields, ["id"]), records, may_rename=session is None)


def _message(place: str, value: object, shared: Mapping[str, Any]) -> Record:
    if not isinstance(value, dict):
        return Record(place, value)
    fields = _fields(value)
    own = {key: inner for key, inner in fields.items() if key not in (*_SESSION_KEYS, *_TIME_KEYS)}
    own["timestamp"] = _first(fields, _TIME_KEYS) or shared.get("timestamp")
    if isinstance(shared.get("metadata"), dict) and isinstance(own.get("metadata") or {}, dict):
        own["metadata"] = shared["metadata"] | (own.get("metadata") or {})
    return Record(place, own)


def _fields(value: object) -> dict[str, Any]:
    """An object's fields, with the known ones in lower case."""
    pairs = value.items() if isinstance(value, dict) else ()
    return {key.strip().lower() if key.strip().lower() in _MESSAGE_KEYS else key: inner for key, inner in pairs}


def _first(fields: Mapping[str, Any], keys: Sequence[str]) -> str | None:
    return next((str(fields[key]) for key in keys if fields.get(key) not in (None, "")), None)
