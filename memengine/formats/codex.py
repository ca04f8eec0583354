"""Codex's transcripts: Responses items in JSON Lines, among events that repeat them."""

import re
from collections.abc import Iterable, Iterator

from memengine.formats.conversation import Conversation, Found
from memengine.formats.dialects import responses
from memengine.formats.records import Record
from memengine.formats.shapes import Fields, fields_of, filled, first
from memengine.transcript import parse_json

NAME = "Codex"

_RECORD_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b[^>]*>\s*\Z|<(?:environment_context|user_instructions|turn_aborted"
    r"|user_action|subagent_notification|skill|recommended_plugins)>)"
)


def recognises(value: object) -> bool:
    fields = fields_of(value)
    return fields.get("type") in _RECORD_TYPES and "payload" in fields and "role" not in fields


def read(records: Iterable[Record]) -> Iterator[Found]:
    """A file is one thread. A fork repeats its parent's `session_meta` after its own."""
    session: Fields = {}
    messages = []
    for record in records:
        fields = fields_of(record.value)
        payload = fields_of(fields.get("payload"))
        if fields.get("type") == "session_meta":
            session = session or payload
        elif fields.get("type") == "response_item" and (item := _item(payload, session)):
            metadata = filled(cwd=session.get("cwd"), git_branch=fields_of(session.get("git")).get("branch"))
            messages.append(Record(record.place, item | {"timestamp": fields.get("timestamp"), "metadata": metadata}))
    name = first(session, ["id"])
    yield Conversation(name, messages, may_rename=name is None, is_log=True)


def _item(payload: Fields, session: Fields) -> Fields | None:
    if payload.get("type") == "agent_message":
        return _turn(payload | {"role": "user"}, first(payload, ["author"]))
    if payload.get("type") == "message":
        is_delegated = payload.get("role") == "user" and "subagent" in fields_of(session.get("source"))
        return _turn(payload, "parent agent" if is_delegated else None)
    if "role" in payload or not responses.recognises(payload):
        return None
    return payload | {"output": _output(payload["output"])} if "output" in payload else payload


def _turn(payload: Fields, name: str | None) -> Fields | None:
    """The program's own instructions come as `developer` turns, and as parts of the user's."""
    role, content = payload.get("role"), payload.get("content")
    if isinstance(content, list):
        content = [part for part in content if _was_said(fields_of(part), role)]
    if role in ("developer", "system") or content == []:
        return None
    return {"role": role, "content": content, "name": name, "id": first(payload, ["id"])}


def _was_said(part: Fields, role: object) -> bool:
    is_injected = role == "user" and _INJECTED.match(str(part.get("text", "")))
    return not is_injected and part.get("type") != "encrypted_content"


def _output(output: object) -> object:
    """A command's output may come as JSON in a string, with its exit code beside it."""
    wrapper = fields_of(parse_json(output) if isinstance(output, str) else output)
    if wrapper.keys() == {"output", "metadata"} and isinstance(wrapper["output"], str):
        code = str(fields_of(wrapper["metadata"]).get("exit_code", 0))
        return wrapper["output"] if code == "0" else f"Exit code: {code}\n{wrapper['output']}"
    return wrapper["content"] if "content" in wrapper and wrapper.keys() <= {"content", "success"} else output
