"""Gemini CLI's sessions, as one JSON object or as a log of changes, and the API's turns that `/chat save` writes."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from memengine.ingest.conversation import Found, unknown_type
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.model.fields import Fields, fields_of, first, objects
from memengine.model.message import PARENT_AGENT
from memengine.model.rendering import parse_json

NAME = "Gemini CLI"
HEADER_LINES = 2  # the session's id, and its folder

_CONTEXT = re.compile(r"<(hook_context|session_context|state_snapshot|loaded_context)>")
_INJECTED = re.compile(
    r"\s*(?:This is the Gemini CLI\. We are setting up|Here is (?:a summary of changes in )?the user's editor context"
    r"|\[System: |System: (?:Please continue|Potential loop)|(?:<scratchpad>.*)?<state_snapshot>)",
    re.DOTALL,
)
_ACKNOWLEDGED = re.compile(r"Got it\. Thanks for the (?:additional )?context!")
_FILES = "--- Content from referenced files ---"
_SHELL = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n", re.S
)
_FOLDER = re.compile(r"(?:working in the directory: |Workspace Directories:\*\*\n +- )(.+)")


def recognises(value: object) -> bool:
    fields = fields_of(value)
    has_replies = any(each.get("type") == "gemini" for each in turns.entries(fields.get("messages")))
    is_session = "sessionId" in fields and ("projectHash" in fields or has_replies)
    return is_session or any(map(_is_api_turn, [fields, *turns.entries(fields.get("history"))]))


def reaches_back(records: Iterable[Record]) -> bool:
    changes = (fields_of(record.value) for record in records)
    return any("$rewindTo" in fields or "messages" in fields_of(fields.get("$set")) for fields in changes)


def read(records: Iterable[Record]) -> Iterator[Found]:
    session = _Session()
    for record in records:
        fields = fields_of(record.value)
        if session.name and first(fields, ["sessionId"]) not in (None, session.name):
            yield from session.finished()
            session = _Session()
        session.read(record.place, fields)
    yield from session.finished()


def _is_api_turn(fields: Fields) -> bool:
    parts = turns.entries(fields.get("parts"))
    return "role" in fields and "content" not in fields and bool(parts) and not any("type" in part for part in parts)


class _Session:
    """A message that is written again replaces its earlier form. Compression shortens only the model's history."""

    def __init__(self) -> None:
        self.name: str | None = None
        self._speaker: str | None = None
        self._cwd: str | None = None
        self._messages: dict[str | int, Record] = {}
        self._live: dict[str | int, None] = {}
        """The ids of those that have not been rewound, in order."""
        self._prompts: dict[str, str | int] = {}
        """The id of the last prompt with each text."""
        self._copies: dict[str, str | int] = {}
        """For each id that a rewritten history gave to a prompt, its first id."""

    def read(self, place: str, fields: Fields) -> None:
        if target := first(fields, ["$rewindTo"]):
            original = self._copies.get(target, target)
            while original in self._live:
                self._live.popitem()
        elif "$set" in fields:
            self._rewritten(turns.entries(turns.nested(fields, "$set", "messages")))
        elif "sessionId" in fields or "history" in fields:
            self.name = first(fields, ["sessionId"])
            self._speaker = PARENT_AGENT if fields.get("kind") == "subagent" else None
            listed = objects(fields.get("messages", fields.get("history", [])), f'{place}, "messages"')
            for number, message in enumerate(listed, start=1):
                self._add(f"{place}, message {number}", message)
        else:
            self._add(place, fields)

    def finished(self) -> Iterator[Found]:
        records: list[Record] = []
        answered: set[str] = set()
        last: Fields = {}
        for key, record in self._messages.items():
            fields, own = record.value, key if isinstance(key, str) else None
            if fields.get("type") == "gemini":
                messages = turns.reply(_reply(fields), own)
            elif fields.get("type") == "user":
                messages = _results(fields, answered, own)
                if _text(fields.get("content")) and not _is_continuation(fields, last):
                    messages, last = messages + _typed(fields, own, self._speaker), fields
            else:
                if fields.get("content") and fields.get("type") not in ("info", "warning", "error"):
                    yield unknown_type(record.place, fields.get("type"))
                continue
            answered.update(call for each in messages if (call := each.get("tool_call_id")))
            about = {"cwd": self._cwd, "undone": key not in self._live}
            records += turns.placed(record.place, messages, fields.get("timestamp"), **about)
        yield turns.log(self.name, records)

    def _add(self, place: str, fields: Fields) -> None:
        if _is_api_turn(fields):
            fields = {"type": "gemini" if fields["role"] == "model" else "user", "content": fields["parts"]}
        key = first(fields, ["id"]) or len(self._messages)
        if key not in self._messages:
            self._live[key] = None
        self._messages[key] = Record(place, fields)
        if fields.get("type") == "user":
            self._note_folder(text := _text(fields.get("content")))
            self._prompts[text] = key

    def _rewritten(self, history: list[Fields]) -> None:
        """Its turns are summaries, context, and copies with new ids. The copies may also have been logged just now."""
        ids = [str(each.get("id")) for each in history]
        replies = [each for each in history if each.get("type") == "gemini"]
        is_tail = len(ids) < len(self._live) and list(islice(reversed(self._live), len(ids))) == ids[::-1]
        if is_tail and replies and not any("model" in each for each in replies):
            for key in ids:
                del self._live[key]
            self._prompts = {_text(self._messages[key].value.get("content")): key for key in self._live}
        for key, message in zip(ids, history, strict=True):
            if message.get("type") == "user" and key not in self._live:
                self._note_folder(text := _text(message.get("content")))
                self._copies[key] = self._prompts.get(text, key)

    def _note_folder(self, text: str) -> None:
        if self._cwd is None and text.lstrip().startswith(("<session_context>", "This is the Gemini CLI")):
            self._cwd = found[1].strip() if (found := _FOLDER.search(text)) else None


def _parts(content: object) -> list[Fields]:
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else fields_of(part) for part in parts]


def _text(content: object) -> str:
    return "".join(map(_part_text, _parts(content)))


def _part_text(part: Fields) -> str:
    if media := fields_of(part.get("inlineData") or part.get("fileData")):
        return "\n[image]\n" if turns.string(media.get("mimeType")).startswith("image/") else "\n[file]\n"
    return "" if part.get("thought") else turns.string(part.get("text"))


def _is_continuation(fields: Fields, last: Fields) -> bool:
    """When a hook or the program makes the model go on, its words are shown as the last prompt once more."""
    shown = _text(fields.get("displayContent"))
    is_repeated = bool(shown) and shown == _text(last.get("displayContent") or last.get("content"))
    return is_repeated and _parts(fields.get("content"))[:1] != _parts(last.get("content"))[:1]


def _typed(fields: Fields, key: str | None, speaker: str | None) -> list[Fields]:
    sent = _text(fields.get("content"))
    if _INJECTED.match(sent) or any("functionResponse" in part for part in _parts(fields.get("content"))):
        return []
    if shell := _SHELL.match(sent):
        result = sent[shell.end() :].strip().removeprefix("```").removesuffix("```").strip()
        return [*turns.prompt(f"!{shell[1]}", key), turns.output("shell", result, key and f"{key}:output")]
    said, _, files = turns.untagged(sent, _CONTEXT).partition(_FILES)
    shown = turns.untagged(_text(fields.get("displayContent")), _CONTEXT).partition(_FILES)[0]
    attached = [turns.output("mentioned file", files.strip(), key and f"{key}:files")] if files else []
    return turns.prompt(shown or said, key, speaker) + attached


def _reply(fields: Fields) -> Iterator[str | turns.Call]:
    if not _ACKNOWLEDGED.fullmatch(text := _text(fields.get("content"))):
        yield text
    in_text = [fields_of(part["functionCall"]) for part in _parts(fields.get("content")) if "functionCall" in part]
    for made in turns.entries(fields.get("toolCalls")) or in_text:
        responses = [fields_of(part.get("functionResponse")) for part in _parts(made.get("result"))]
        own = next((each for each in responses if each.get("id") == made.get("id")), next(iter(responses), {}))
        call = _call(made | own) if own else turns.Call(first(made, ["name"]), made.get("args"), id=first(made, ["id"]))
        call.output = call.output or _text(made.get("result")) or turns.string(made.get("resultDisplay")) or call.output
        call.failed |= made.get("status") == "error"
        yield call


def _results(fields: Fields, answered: set[str], key: str | None) -> list[Fields]:
    """Those that the reply did not hold already."""
    responses = [fields_of(part.get("functionResponse")) for part in _parts(fields.get("content"))]
    calls = [call for call in map(_call, filter(None, responses)) if call.id not in answered]
    return [each for n, call in enumerate(calls) for each in turns.results(call, call.id, key and f"{key}:{n}")]


def _call(fields: Fields) -> turns.Call:
    response, name = fields_of(fields.get("response")), first(fields, ["name"])
    result = turns.result_text(response.get("output", response.get("error", response or None)))
    chosen = fields_of(turns.nested(parse_json(result), "answers")) if name == "ask_user" else {}
    answer = "\n".join(map(turns.string, chosen.values()))
    return turns.Call(name, fields.get("args"), result, first(fields, ["id"]), "error" in response, answer)
