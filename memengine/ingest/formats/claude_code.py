"""Claude Code's transcripts: Anthropic messages in JSON Lines, among many records of bookkeeping."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from memengine.errors import FormatError
from memengine.ingest.conversation import ANSWERED, Conversation, Found, unknown_type
from memengine.ingest.formats import claude_code_text as words
from memengine.ingest.formats.claude_code_history import Branches, Copies, Queue, Queued, Step
from memengine.ingest.records import Groups, Record
from memengine.ingest.sources import Source
from memengine.model.fields import Fields, fields_of, filled, first
from memengine.model.message import MAX_CHARACTERS, PARENT_AGENT
from memengine.model.rendering import parse_json

NAME = "Claude Code"
HEADER_LINES = 0

_MARKS = ("sessionId", "leafUuid", "snapshot")
"""Each record of bookkeeping has one of these."""
_SAVED = re.compile(
    r"(?:<persisted-output>\s*|Error: result \().{0,300}?saved to.{0,4096}?[/\\]tool-results[/\\]([\w.-]*\w)"
)
"""How a result begins that was too long for the log."""
_MAX_SAVED_LENGTH = MAX_CHARACTERS // 2


def recognises(value: object) -> bool:
    fields = fields_of(value)
    is_turn = fields.get("type") in ("user", "assistant") and "role" in fields_of(fields.get("message"))
    is_other = "role" in fields or isinstance(fields.get("message"), str)  # Gemini CLI's list of prompts
    return not is_other and (is_turn or ("type" in fields and any(mark in fields for mark in _MARKS)))


def reaches_back(records: Iterable[Record]) -> bool:
    """Whether one of a log's last records branches off before the first of them, as after a rewind."""
    seen: set[str | None] = set()
    for fields in (fields_of(record.value) for record in records):
        if own := first(fields, ["uuid"]):
            if (
                seen
                and not fields.get("isSidechain")
                and first(fields, ["parentUuid", "logicalParentUuid"]) not in seen
            ):
                return True
            seen.add(own)
    return False


def read(records: Iterable[Record], source: Source) -> Iterator[Found]:
    """In the file's order: its parent links fork at every parallel call."""
    saved = _SavedResults(source.outputs)
    sessions: defaultdict[str | None, _Session] = defaultdict(lambda: _Session(saved))
    with Groups() as groups:
        for record in records:
            fields = fields_of(record.value)
            name = _session_name(fields)
            is_a_turn = "uuid" in fields and "role" in fields_of(fields.get("message"))  # a copy of a request has no id
            if is_a_turn and fields.get("type") not in ("user", "assistant"):
                yield unknown_type(record.place, fields.get("type"))
            for owner, message in sessions[name].read(fields):
                groups.add(name, Record(record.place, (owner, message)))
        for name, group in groups:
            yield sessions.pop(name).conversation(name, group)
    yield from saved.problems


class _SavedResults:
    """Only files beside the log are read, whatever path the log gives."""

    def __init__(self, files: Mapping[str, Source]) -> None:
        self._files = files
        self._used: set[str] = set()
        self.problems: list[str] = []

    def whole(self, result: Fields) -> object:
        """The result's content, from its file if it has one. Older versions name that after the call."""
        content = result.get("content")
        pointer = _SAVED.match(words.plain(content))
        name = pointer[1] if pointer else f"{result.get('tool_use_id')}.txt"
        if name in self._used or (file := self._files.get(name)) is None or file.suffix not in (".txt", ".json"):
            return content
        self._used.add(name)
        try:
            with file.open() as stream:
                data = stream.read(_MAX_SAVED_LENGTH + 1)
        except FormatError as error:
            self.problems.append(f"its tool result {file.label} has only a preview, as {error}")
            return content
        if len(data) > _MAX_SAVED_LENGTH:
            self.problems.append(
                f"its tool result {file.label} has only a preview, as it is over {_MAX_SAVED_LENGTH:,} bytes. "
                "Shorten or remove that file."
            )
            return content
        text = data.decode("utf-8", "replace")
        blocks = parse_json(text) if file.suffix == ".json" else None
        is_blocks = isinstance(blocks, list) and all("text" in fields_of(block) for block in blocks)
        return (blocks if is_blocks else text) or content


class _Session:
    """Turns one session's records into messages. Which of them were undone is known only at the end."""

    def __init__(self, saved: _SavedResults) -> None:
        self._saved = saved
        self._copies, self._branches, self._queue = Copies(), Branches(), Queue()
        self._queued: list[Queued] = []
        self._questions: set[str] = set()
        """The ids of the calls that ask the user something."""
        self._latest: str | None = None

    def read(self, written: Fields) -> Iterator[tuple[str | None, Fields]]:
        """The record's messages, each with the id of the record that it stands or falls with."""
        if written.get("type") == "queue-operation":
            yield from self._from_queue(written)
            return
        fields = self._copies.removed_from(written)
        own = first(fields, ["uuid"])
        message, reply = self._messages(fields)
        self._branches.add(fields, _step(fields, message) if fields is written else "other")
        self._latest = own or self._latest
        if fields.get("type") == "assistant":
            self._queue.note_reply()
        else:
            prompt = fields_of(fields.get("attachment")).get("prompt")
            self._queue.note_prompt(prompt or fields_of(written.get("message")).get("content"))
        if message:
            yield own, message | {"id": own} | _about(fields)
        if reply:
            yield own, {"role": "user", "content": reply, "id": own and f"{own}:user"} | _about(fields)

    def conversation(self, name: str | None, group: list[Record]) -> Conversation:
        rewound = self._branches.undone()
        twice = {queued.id for queued in self._queued if queued.is_recorded}
        for number, record in enumerate(group):
            owner, message = record.value
            if owner in rewound or message["id"] in twice:
                message["metadata"]["undone"] = True
            group[number] = Record(record.place, message)
        return Conversation(name, group, may_rename=name is None, is_log=True)

    def _from_queue(self, fields: Fields) -> Iterator[tuple[str | None, Fields]]:
        queued = self._queue.apply(fields)
        if queued and not words.program_output(words.as_blocks(queued.text)) and (text := words.typed(queued.text)):
            self._queued.append(queued)
            about = _about(fields) | {"timestamp": queued.timestamp}
            yield self._latest, {"role": "user", "content": text, "id": queued.id} | about

    def _messages(self, fields: Fields) -> tuple[Fields | None, str]:
        """The record's turn, and what the user said within its tool results."""
        role, content = _said(fields)
        is_synthetic = fields_of(fields.get("message")).get("model") == "<synthetic>"
        if role is None or is_synthetic or fields.get("isCompactSummary") or fields.get("isApiErrorMessage"):
            return None, ""
        reply = ""
        if isinstance(content := words.as_blocks(content), list):
            parts = [self._split(block, role, fields) for block in content]
            reply = "\n".join(said for _, said in parts if said)
            if not (content := [block for block, _ in parts if block]):
                return None, ""
        name = PARENT_AGENT if role == "user" and fields.get("agentId") else None
        output = words.program_output(content) if role == "user" else None
        return output or {"role": role, "content": content, "name": name}, reply

    def _split(self, block: object, role: str, record: Fields) -> tuple[object, str]:
        """What is kept of a block, and the user's words if it is a result that holds some."""
        fields = fields_of(block)
        if fields.get("type") == "tool_result":
            result = fields | {"content": words.output_without_reminders(self._saved.whole(fields))}
            if refusal := words.refusal(result):
                return result | {"content": refusal[0]}, refusal[1]
            was_asked = first(result, ["tool_use_id"]) in self._questions
            said = words.answers(result, fields_of(record.get("toolUseResult"))) if was_asked else ""
            return result | {"content": ANSWERED} if said else result, said
        if record.get("isMeta") or fields.get("type") == "fallback":
            return None, ""
        if role == "user" and isinstance(text := fields.get("text"), str):
            return (typed := words.typed(text)) and fields | {"text": typed}, ""
        if fields.get("name") == "AskUserQuestion":
            self._questions.add(str(fields.get("id")))
        return block, ""


def _session_name(fields: Fields) -> str | None:
    """A sub-agent's records carry its parent's id."""
    session, agent = first(fields, ["sessionId"]), first(fields, ["agentId"])
    return f"{session}/agent-{agent}" if session and agent else session


def _about(fields: Fields) -> Fields:
    metadata = filled(cwd=fields.get("cwd"), git_branch=fields.get("gitBranch"))
    return {"timestamp": fields.get("timestamp"), "metadata": metadata}


def _said(fields: Fields) -> tuple[str | None, object]:
    if fields.get("type") in ("user", "assistant"):
        return fields["type"], fields_of(fields.get("message")).get("content")
    # What the user types while the agent is at work is no turn of its own.
    queued = fields_of(fields.get("attachment"))
    is_typed = queued.get("commandMode") == "prompt" and fields_of(queued.get("origin")).get("kind") in (None, "human")
    if queued.get("type") == "queued_command" and is_typed and not queued.get("isMeta"):
        return "user", queued.get("prompt")
    return None, None


def _step(fields: Fields, message: Fields | None) -> Step:
    """What a record is to a rewind, which always goes back to just before something that the user sent."""
    if fields.get("type") == "assistant":
        return "reply" if message else "bookkeeping"
    if fields.get("subtype") == "compact_boundary":
        return "other"
    if message is None or message["name"] == "shell":
        return "bookkeeping"
    content = message["content"]
    has_result = isinstance(content, list) and any(fields_of(each).get("type") == "tool_result" for each in content)
    if fields.get("type") != "user" or message["role"] != "user" or has_result:
        return "other"
    is_command = words.plain(fields_of(fields.get("message")).get("content")).startswith(("<command-", "<bash-input>"))
    return "command" if is_command else "prompt"
