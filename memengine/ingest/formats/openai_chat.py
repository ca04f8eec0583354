"""Messages in any dialect: a list of them, or conversations that each hold a list under "messages" or "input"."""

from collections.abc import Iterable, Iterator

from memengine.ingest import limits
from memengine.ingest.conversation import Conversation, Found, each_alone
from memengine.ingest.records import TIME_KEYS, Groups, Record, split_time
from memengine.model.dialects import DIALECTS
from memengine.model.fields import Fields, fields_of, first

NAME = "OpenAI chat"

_SESSION_KEYS = ("session", "session_id", "conversation_id")
_MESSAGE_KEYS = {"role", "content", "name", "id", "metadata", "messages", *_SESSION_KEYS, *TIME_KEYS}


def recognises(value: object) -> bool:
    """Other programs' JSON has "messages" and "role" too."""
    fields = _as_conversation(value)
    listed = fields.get("messages")
    if isinstance(listed, list) and "role" not in fields:
        return not listed or any(map(_is_message, listed))
    return _is_message(value) or ("messages" in fields and fields.keys() <= _MESSAGE_KEYS and not fields_of(listed))


def _is_message(value: object) -> bool:
    """With only the fields of one, it is one even if some are missing."""
    fields = _fields(value)
    if "role" in fields and fields.keys() & {"content", "tool_calls", "function_call", "refusal"}:
        return True
    return ("role" in fields and fields.keys() <= _MESSAGE_KEYS) or any(each.recognises(fields) for each in DIALECTS)


def read(records: Iterable[Record]) -> Iterator[Found]:
    with Groups() as loose:
        for record in records:
            fields = _as_conversation(record.value)
            if "messages" in fields and "role" not in fields:
                yield from each_alone([Record(record.place, fields)], _conversation)
            else:
                loose.add(first(fields, _SESSION_KEYS), _message(record.place, record.value, {}))
        for name, group in loose:
            yield Conversation(name, group, may_rename=name is None, is_loose=True)


def _as_conversation(value: object) -> Fields:
    """Its fields. A list, and a request to the Responses API, get their turns under "messages"."""
    if isinstance(value, list):
        return {"messages": value}
    fields = _fields(value)
    asked, answered = fields.get("input"), fields.get("output")
    if isinstance(asked, str) and "model" in fields and not isinstance(answered, str):
        asked = [{"role": "user", "content": asked}]
    if isinstance(asked, list) and "type" not in fields:
        return {"messages": asked + (answered if isinstance(answered, list) else [])} | fields
    return fields


def _conversation(record: Record) -> Conversation:
    """Its messages inherit its time and metadata. One that is malformed fails later, and alone."""
    place, fields = record.place, record.value
    if not isinstance(messages := fields["messages"], list):
        return Conversation(None, [Record(f'{place}, "messages"', [messages])])
    limits.check_messages(len(messages), place)
    shared = {"timestamp": split_time(fields)[0], "metadata": fields.get("metadata")}
    records = [_message(f"{place}, message {n}", message, shared) for n, message in enumerate(messages, start=1)]
    session = first(fields, _SESSION_KEYS)
    conversation = Conversation(session or first(fields, ["id"]), records, may_rename=session is None)
    prompt = fields.get("system") or fields.get("instructions")
    if isinstance(prompt, list):
        prompt = "\n".join(text for block in prompt if isinstance(text := fields_of(block).get("text", block), str))
    if prompt and isinstance(prompt, str):
        conversation.prompt = _message(f"{place}, system prompt", {"role": "system", "content": prompt}, shared)
    return conversation


def _message(place: str, value: object, shared: Fields) -> Record:
    if not isinstance(value, dict):
        return Record(place, value)
    when, fields = split_time(_fields(value))
    own = {key: inner for key, inner in fields.items() if key not in _SESSION_KEYS}
    own["timestamp"] = when or shared.get("timestamp")
    if isinstance(shared.get("metadata"), dict) and isinstance(own.get("metadata") or {}, dict):
        own["metadata"] = shared["metadata"] | (own.get("metadata") or {})
    return Record(place, own)


def _fields(value: object) -> Fields:
    """An object's fields, with the known ones in lower case."""
    pairs = fields_of(value).items()
    return {key.strip().lower() if key.strip().lower() in _MESSAGE_KEYS else key: inner for key, inner in pairs}
