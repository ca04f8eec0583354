"""Codex's transcripts: Responses items in JSON Lines, among events that repeat them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from memengine.ingest.conversation import ANSWERED, Conversation, Found, unknown_type
from memengine.ingest.records import Record
from memengine.ingest.sources import Source
from memengine.model.dialects import responses
from memengine.model.fields import Fields, fields_of, filled, first, texts_of
from memengine.model.message import PARENT_AGENT
from memengine.model.rendering import parse_json
from memengine.text.dates import parse_time

NAME = "Codex"
HEADER_LINES = 1

_RECORD_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_UUID7_TIME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
_REPLAY_PAUSE = timedelta(seconds=1)

_IMAGE_TAG = re.compile(r"\s*</?image\b[^>]*>\s*\Z")
INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|Warning: (?:apply_patch was requested|The maximum number of unified exec)"
    r"|<(?:environment_context|user_instructions|turn_aborted|user_action|subagent_notification|skill|goal_context"
    r"|recommended_plugins|codex_internal_context|user_shell_command|hook_prompt|heartbeat|in-app-browser-context"
    r"|external_\w+)[\s>])"
)
"""For logs that do not label their parts."""
REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_ANNOTATIONS = ("<response-annotations>", "</response-annotations>")
_REPLY = ("<send_user_message_question_reply>", "</send_user_message_question_reply>")


def recognises(value: object) -> bool:
    fields = fields_of(value)
    return fields.get("type") in _RECORD_TYPES and "payload" in fields and "role" not in fields


def reaches_back(records: Iterable[Record]) -> bool:
    return any(fields_of(fields_of(each.value).get("payload")).get("type") == "thread_rolled_back" for each in records)


def read(records: Iterable[Record], source: Source) -> Iterator[Found]:
    thread = _Thread(source.undone_from)
    for record in records:
        fields = fields_of(record.value)
        item = fields_of(fields.get("payload")) if fields.get("type") == "response_item" else {}
        if item.get("role") in ("user", "assistant") and item.get("type") not in ("message", "agent_message"):
            yield unknown_type(record.place, item.get("type"))
        thread.read(record)
    yield thread.conversation()


class _Thread:
    """One file's messages. Those that do not count keep their place, since the ids of the others may depend on them."""

    def __init__(self, undone_from: int | None) -> None:
        self._undone_from = undone_from
        self._session: Fields = {}
        self._replay = _Replay()
        self._records: list[Record] = []
        self._prompts: list[int] = []
        """Where each turn begins that has not been rolled back."""
        self._live: list[int] = []
        """The messages that were neither rolled back nor replaced by a later file."""
        self._replayed: set[int] = set()
        self._questions: set[str | None] = set()
        self._injected: list[str] = []

    def read(self, record: Record) -> None:
        fields = fields_of(record.value)
        kind, payload, ordinal = fields.get("type"), fields_of(fields.get("payload")), fields.get("ordinal")
        if kind == "session_meta":
            self._session = self._session or payload
        is_replayed = self._replay.includes(fields, self._session)
        if kind == "event_msg" and payload.get("type") == "thread_rolled_back":
            self._roll_back(payload.get("num_turns"))
        if kind != "response_item":
            return
        is_reverted = isinstance(ordinal, int) and self._undone_from is not None and ordinal >= self._undone_from
        own_start = self._session.get("subagent_history_start_ordinal")
        if isinstance(ordinal, int) and isinstance(own_start, int):
            is_reverted, is_replayed = is_reverted or ordinal < own_start, False
        items = self._items(payload)
        if payload.get("role") == "user" and len(items) != 1:
            self._injected += texts_of(payload.get("content"))
        if len(items) == 1 and items[0].get("role") == "user":
            self._prompts.append(len(self._records))
        git = fields_of(self._session.get("git"))
        for item in items:
            if not is_reverted:
                self._live.append(len(self._records))
            if is_replayed:
                self._replayed.add(len(self._records))
            metadata = filled(cwd=self._session.get("cwd"), git_branch=git.get("branch"))
            about = {"timestamp": fields.get("timestamp"), "metadata": metadata}
            self._records.append(Record(record.place, item | about))

    def conversation(self) -> Conversation:
        own = [number for number in self._live if number not in self._replayed]
        if own and own[0] not in self._prompts and own[0] - 1 in self._prompts and own[0] - 1 in self._live:
            own.append(own[0] - 1)  # a prompt from the command line is written with the replay, and answered later
        for number in set(range(len(self._records))).difference(own):
            self._records[number].value["metadata"]["undone"] = True
        name = first(self._session, ["id"])
        return Conversation(name, self._records, may_rename=name is None, is_log=True, injected=self._injected)

    def _roll_back(self, turns: object) -> None:
        if not isinstance(turns, int) or turns < 1 or not self._prompts:
            return
        start = self._prompts[-min(turns, len(self._prompts))]
        del self._prompts[-turns:]
        while self._live and self._live[-1] >= start:
            self._live.pop()

    def _items(self, payload: Fields) -> list[Fields]:
        if payload.get("type") == "agent_message":
            return _turn(payload | {"role": "user"}, first(payload, ["author"]))
        if payload.get("type") == "message":
            is_delegated = payload.get("role") == "user" and "subagent" in fields_of(self._session.get("source"))
            return _turn(payload, PARENT_AGENT if is_delegated else None)
        if "role" in payload or not responses.recognises(payload):
            return []
        call = first(payload, ["call_id"])
        if payload.get("name") == "request_user_input":
            self._questions.add(call)
        if "output" not in payload:
            return [payload]
        result = payload | {"output": _output(payload["output"])}
        said = answers(result["output"]) if call in self._questions else ""
        answer = {"role": "user", "content": said, "id": f"{call}:user"}
        return [result | {"output": ANSWERED}, answer] if said else [result]


class _Replay:
    """A fork begins with a copy of its parent's records, the `session_meta` first, all stamped with the fork's time.

    A turn's id is a UUIDv7, which says whether it began before the fork. Older logs have no such ids, and there the
    copy ends at the first pause.
    """

    def __init__(self) -> None:
        self._count = 0
        self._is_fork = self._is_on = False
        self._latest: datetime | None = None

    def includes(self, fields: Fields, session: Fields) -> bool:
        """Give it each record in turn."""
        payload = fields_of(fields.get("payload"))
        self._count += 1
        if self._count == 2 and fields.get("type") == "session_meta" and payload.get("id") != session.get("id"):
            self._is_fork = self._is_on = True
            self._latest = None
        if not self._is_fork and not session.get("forked_from_id"):
            return False
        with suppress(ValueError):  # it is reported with its message
            time = parse_time(fields.get("timestamp"))
            self._is_on &= self._latest is None or time - self._latest <= _REPLAY_PAUSE
            self._latest = max(time, self._latest or time)
        begun, forked = _UUID7_TIME.match(str(payload.get("turn_id"))), _UUID7_TIME.match(str(session.get("id")))
        if begun and forked and (fields.get("type") == "turn_context" or payload.get("type") == "task_started"):
            self._is_on = begun[0] < forked[0]
        return self._is_on


def _turn(payload: Fields, name: str | None) -> list[Fields]:
    """The program's own instructions come as `developer` turns, and as parts of the user's."""
    role, content, own = payload.get("role"), payload.get("content"), first(payload, ["id"])
    if role == "user" and payload.get("type") == "message" and isinstance(content, list):
        if shell := shell_command(content):
            output = {"role": "tool", "content": shell[1], "name": "shell", "id": own and f"{own}:2"}
            return [{"role": role, "content": f"!{shell[0]}", "name": name, "id": own}, output]
        content = parts(payload)
    if isinstance(content, list):
        content = [part for part in content if fields_of(part).get("type") != "encrypted_content"]
    if role in ("developer", "system") or content == []:
        return []
    return [{"role": role, "content": content, "name": name, "id": own}]


def _output(output: object) -> object:
    """A command's output may come as JSON in a string, with its exit code beside it."""
    wrapper = fields_of(parse_json(output) if isinstance(output, str) else output)
    if wrapper.keys() == {"output", "metadata"} and isinstance(wrapper["output"], str):
        code = str(fields_of(wrapper["metadata"]).get("exit_code", 0))
        return wrapper["output"] if code == "0" else f"Exit code: {code}\n{wrapper['output']}"
    return wrapper["content"] if "content" in wrapper and wrapper.keys() <= {"content", "success"} else output


def parts(payload: Fields) -> list[object]:
    """The parts of a user's turn that they typed or attached."""
    content = payload["content"]
    kinds = fields_of(payload.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    if not isinstance(kinds, list) or len(kinds) != len(content):
        kinds = [None] * len(content)
    return [kept for part, kind in zip(content, kinds, strict=True) if (kept := _kept(part, kind))]


def shell_command(content: list[object]) -> tuple[str, str] | None:
    """A command that the user ran, and its output."""
    text = str(fields_of(content[0]).get("text")).strip() if len(content) == 1 else ""
    if not text.startswith("<user_shell_command>") or "</command>" not in text:
        return None
    command, _, rest = text.partition("<command>")[2].partition("</command>")
    output = rest.removesuffix("</user_shell_command>").strip().removeprefix("<result>").removesuffix("</result>")
    return command.strip(), output.strip()


def answers(output: object) -> str:
    """What the user chose or typed for `request_user_input`. The questions are the agent's, and stay in its call."""
    by_question = fields_of(fields_of(parse_json(output) if isinstance(output, str) else output).get("answers"))
    given = [each for entry in by_question.values() for each in _list(fields_of(entry).get("answers"))]
    return "\n".join(each.removeprefix("user_note: ") for each in given if each and isinstance(each, str))


def _kept(part: object, kind: object) -> object:
    is_labelled = isinstance(kind, str) and kind != "unknown"
    if is_labelled and not str(kind).startswith("user."):
        return None
    if not isinstance(text := fields_of(part).get("text"), str):
        return part
    typed = _unwrapped(text)
    if _IMAGE_TAG.match(text) or (typed == text and not is_labelled and INJECTED.match(text)):
        return None
    return typed and fields_of(part) | {"text": typed}


def _unwrapped(text: str) -> str:
    """The editor extension and the app put their context in the same part, above a heading for the request."""
    start = text.lstrip()
    if start.startswith(_REPLY[0]):
        return "\n".join(_values(_between(start, *_REPLY), "answer"))
    is_wrapped = start.startswith(("# ", "<in-app-browser-context", "## My request"))
    if not is_wrapped or start.startswith("# AGENTS.md") or len(sections := REQUEST.split(text)) == 1:
        return text
    context = "".join(sections[:-1])
    comments = [
        re.split(r"\n##? ", section.partition("\nComment:\n")[2])[0]
        for section in context.split("\n## User Comment ")[1:]
    ]
    said = [*comments, *_values(_between(context, *_ANNOTATIONS), "annotation"), sections[-1]]
    return "\n".join(filter(None, map(str.strip, said)))


def _between(text: str, opening: str, closing: str) -> str:
    return text.partition(opening)[2].rpartition(closing)[0]


def _values(text: str, key: str) -> list[str]:
    """That field of the JSON object in `text`, or of each in a list."""
    rows = parse_json(text)
    return [value for row in _list(rows) or [rows] if isinstance(value := fields_of(row).get(key), str)]


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
