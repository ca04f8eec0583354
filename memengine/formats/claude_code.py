"""Claude Code's transcripts: Anthropic messages in JSON Lines, among many records of bookkeeping."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator

from memengine.formats.conversation import Conversation, Found
from memengine.formats.groups import Groups
from memengine.formats.records import Record
from memengine.formats.shapes import Fields, fields_of, filled, first

NAME = "Claude Code"

_INJECTED = re.compile(r"<(system-reminder|ide_opened_file|ide_selection|local-command-\w+|command-message)>")
_COMMAND = re.compile(r"</?command-(?:name|args)>")
_INTERRUPTED = re.compile(r"\[Request interrupted[^\]\n]*\]")
_SHELL_INPUT = re.compile(r"<bash-input>(.*)</bash-input>", re.DOTALL)
_SHELL_STREAM = re.compile(r"</?bash-std(?:out|err)>")
_REMINDER, _REMINDER_END = "\n<system-reminder>", "</system-reminder>"
_PROGRAMS = {"<bash-stdout>": "shell", "<bash-stderr>": "shell", "<task-notification>": "background task"}
"""Output that is recorded as the user's turn: how it begins, and whose it is."""
_MARKS = ("sessionId", "leafUuid", "snapshot")
"""Each record of bookkeeping has one of these."""


def recognises(value: object) -> bool:
    fields = fields_of(value)
    is_turn = fields.get("type") in ("user", "assistant") and "role" in fields_of(fields.get("message"))
    return "role" not in fields and (is_turn or ("type" in fields and any(mark in fields for mark in _MARKS)))


def read(records: Iterable[Record]) -> Iterator[Found]:
    """In the file's order: its parent links fork at every parallel call."""
    copies = _Copies()
    with Groups() as sessions:
        for record in records:
            fields = copies.removed_from(fields_of(record.value))
            if message := _message(fields):
                sessions.add(_session(fields), Record(record.place, message))
        for name, group in sessions:
            yield Conversation(name, group, may_rename=name is None, is_log=True)


class _Copies:
    """The editor extension may write a turn again on another branch: with new ids and a record for each block, but
    with the same time. Words that are repeated along one branch are no copy, whatever their time.
    """

    def __init__(self) -> None:
        self._runs: dict[tuple[str | None, str], str] = {}
        """For a record's id and time, the first of the unbroken line of its ancestors that have that time."""
        self._seen: dict[bytes, str] = {}

    def removed_from(self, fields: Fields) -> Fields:
        own, time = first(fields, ["uuid"]), first(fields, ["timestamp"])
        if not own or not time or "parentUuid" not in fields:
            return fields
        run = self._runs[own, time] = self._runs.get((first(fields, ["parentUuid"]), time), own)
        message = fields_of(fields.get("message"))
        if not isinstance(content := _blocks(message.get("content")), list):
            return fields
        place = [_session(fields), fields.get("type"), time]
        kept = [block for block in content if self._seen.setdefault(_digest([*place, block]), run) == run]
        return fields | {"message": message | {"content": kept}}


def _digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()


def _blocks(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _session(fields: Fields) -> str | None:
    """A sub-agent's records carry its parent's id."""
    session, agent = first(fields, ["sessionId"]), first(fields, ["agentId"])
    return f"{session}/agent-{agent}" if session and agent else session


def _message(fields: Fields) -> Fields | None:
    role, content = _said(fields)
    is_synthetic = fields_of(fields.get("message")).get("model") == "<synthetic>"
    if role is None or is_synthetic or fields.get("isCompactSummary") or fields.get("isApiErrorMessage"):
        return None
    if isinstance(content := _blocks(content), list):
        content = [kept for block in content if (kept := _kept(block, role, bool(fields.get("isMeta"))))]
        if not content:
            return None
    name = "parent agent" if role == "user" and fields.get("agentId") else None
    turn = (role == "user" and _program_output(content)) or {"role": role, "content": content, "name": name}
    return turn | {
        "id": first(fields, ["uuid"]),
        "timestamp": fields.get("timestamp"),
        "metadata": filled(cwd=fields.get("cwd"), git_branch=fields.get("gitBranch")),
    }


def _program_output(content: object) -> Fields | None:
    """What a command that the user ran, or a task in the background, reported."""
    only = fields_of(content[0]) if isinstance(content, list) and len(content) == 1 else {}
    text = str(only.get("text", "")).strip()
    if (name := next((name for start, name in _PROGRAMS.items() if text.startswith(start)), None)) is None:
        return None
    output = "\n".join(filter(None, _SHELL_STREAM.split(text))) if name == "shell" else text
    return {"role": "tool", "content": output, "name": name}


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
        output = fields.get("content")
        return fields | {"content": _without_reminders(output)} if isinstance(output, str) else block
    if is_meta or fields.get("type") == "fallback":
        return None
    if role == "user" and isinstance(text := fields.get("text"), str):
        return (typed := _typed(text)) and fields | {"text": typed}
    return block


def _typed(text: str) -> str:
    """`text` without what the program put around it, and with a slash or shell command as it was typed."""
    rest = text.strip()
    if _INTERRUPTED.fullmatch(rest):
        return ""
    if command := _SHELL_INPUT.fullmatch(rest):
        return f"!{command[1]}"
    if not rest.startswith("<command-") and not _INJECTED.match(rest):
        return _without_reminders(text)
    kept, at = [], 0
    while (tag := _INJECTED.search(rest, at)) and (end := rest.find(f"</{tag[1]}>", tag.end())) >= 0:
        kept.append(rest[at : tag.start()])
        at = end + len(tag[0]) + 1
    rest = "".join([*kept, rest[at:]]).strip()
    if rest.startswith("<command-name>"):
        return " ".join(filter(None, map(str.strip, _COMMAND.split(rest))))
    return rest


def _without_reminders(text: str) -> str:
    """The program appends them, each on a new line. One that is quoted within the text stays."""
    end = len(text.rstrip())
    kept = len(text)
    while text.endswith(_REMINDER_END, 0, end) and (start := text.rfind(_REMINDER, 0, end)) >= 0:
        end = start
        while end and text[end - 1].isspace():
            end -= 1
        kept = end
    return text[:kept]
