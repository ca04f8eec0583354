"""Claude Code's transcripts: Anthropic messages in JSON Lines, among many records of bookkeeping."""

import re
from collections.abc import Iterable, Iterator

from memengine.formats.conversation import Conversation, Found
from memengine.formats.groups import Groups
from memengine.formats.records import Record
from memengine.formats.shapes import Fields, fields_of, filled, first

NAME = "Claude Code"

_INJECTED = re.compile(r"<(system-reminder|ide_opened_file|local-command-\w+|command-message)>")
_COMMAND = re.compile(r"</?command-(?:name|args)>")


def recognises(value: object) -> bool:
    fields = fields_of(value)
    is_turn = fields.get("type") in ("user", "assistant") and "role" in fields_of(fields.get("message"))
    return "role" not in fields and (is_turn or {"type", "sessionId"} <= fields.keys())


def read(records: Iterable[Record]) -> Iterator[Found]:
    """In the file's order: its parent links fork at every parallel call."""
    with Groups() as sessions:
        for record in records:
            fields = fields_of(record.value)
            if message := _message(fields):
                sessions.add(_session(fields), Record(record.place, message))
        for name, group in sessions:
            yield Conversation(name, group, may_rename=name is None, is_log=True)


def _session(fields: Fields) -> str | None:
    """A sub-agent's records carry its parent's id."""
    session, agent = first(fields, ["sessionId"]), first(fields, ["agentId"])
    return f"{session}/agent-{agent}" if session and agent else session


def _message(fields: Fields) -> Fields | None:
    role, content = _said(fields)
    if role is None or fields.get("isCompactSummary") or fields.get("isApiErrorMessage"):
        return None
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    if isinstance(content, list):
        content = [kept for block in content if (kept := _kept(block, role, bool(fields.get("isMeta"))))]
        if not content:
            return None
    return {
        "role": role,
        "content": content,
        "name": "parent agent" if role == "user" and fields.get("agentId") else None,
        "id": first(fields, ["uuid"]),
        "timestamp": fields.get("timestamp"),
        "metadata": filled(cwd=fields.get("cwd"), git_branch=fields.get("gitBranch")),
    }


def _said(fields: Fields) -> tuple[str | None, object]:
    if fields.get("type") in ("user", "assistant"):
        return fields["type"], fields_of(fields.get("message")).get("content")
    # What the user types while the agent is at work is recorded only here.
    queued = fields_of(fields.get("attachment"))
    is_typed = queued.get("commandMode") == "prompt" and fields_of(queued.get("origin")).get("kind") in (None, "human")
    if queued.get("type") == "queued_command" and is_typed and not queued.get("isMeta"):
        return "user", queued.get("prompt")
    return None, None


def _kept(block: object, role: str, is_meta: bool) -> object:
    fields = fields_of(block)
    if fields.get("type") == "tool_result":
        return block
    if is_meta or fields.get("type") == "fallback":
        return None
    if role == "user" and isinstance(text := fields.get("text"), str):
        return (typed := _typed(text)) and fields | {"text": typed}
    return block


def _typed(text: str) -> str:
    """`text` without what the program put before it, and with a slash command as it was typed."""
    rest = text.strip()
    if not rest.startswith(("<command-", "<system-reminder>", "<ide_opened_file>", "<local-command-")):
        return text
    kept, at = [], 0
    while (tag := _INJECTED.search(rest, at)) and (end := rest.find(f"</{tag[1]}>", tag.end())) >= 0:
        kept.append(rest[at : tag.start()])
        at = end + len(tag[0]) + 1
    rest = "".join([*kept, rest[at:]]).strip()
    if rest.startswith("<command-name>"):
        return " ".join(filter(None, map(str.strip, _COMMAND.split(rest))))
    return rest
