"""Cursor's agent transcripts in JSON Lines. They have no ids and no tool results, and a time only within a prompt."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from memengine.ingest.conversation import Found
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.ingest.sources import Source
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, first, texts_of
from memengine.model.message import PARENT_AGENT

NAME = "Cursor"
HEADER_LINES = 0

_CONTEXT = re.compile(r"(?m)^[ \t]*<([a-z]+(?:[_-][a-z]+)+|timestamp|rules)(?: [^<>\n]*)?>")
_QUERY, _QUERY_END = "<user_query>", "</user_query>"
_TIME = re.compile(r"<timestamp>\w+, (\w+ \d\d?, \d{4}, \d\d?:\d\d\s?[AP]M) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)")
_FOLLOW_UP = ("Briefly inform the user about the task result", "The above subagent result is already visible")
"""What the program sends as a query when work in the background ends."""


def recognises(value: object) -> bool:
    fields = fields_of(value)
    return "role" in fields and "content" not in fields and "content" in fields_of(fields.get("message"))


def reaches_back(records: Iterable[Record]) -> bool:
    return False  # after a rewind the file is written anew


def read(records: Iterable[Record], source: Source) -> Iterator[Found]:
    name = PARENT_AGENT if PurePath(source.origin or "").parent.name == "subagents" else None
    found: list[Record] = []
    time = None
    for record in records:
        fields = fields_of(record.value)
        content, role = turns.nested(fields, "message", "content"), turns.string(fields.get("role")).lower()
        if role == "user":
            text = texts_of(content)[-1]
            time, messages = time_of(text), turns.prompt(typed(text), name=name)
        elif role == "assistant":
            parts = turns.entries(content) if isinstance(content, list) else [{"text": content}]
            messages = turns.reply(_part(part, f"call-{number}") for number, part in enumerate(parts))
        else:
            messages = []
        for result in turns.entries(content):
            if result.get("type") == "tool_result":
                call = turns.Call(first(result, ["name"]), None, turns.result_text(result.get("content")))
                found += turns.placed(record.place, turns.results(call, first(result, ["tool_use_id"]), None), time)
        found += turns.placed(record.place, messages, fields.get("timestamp") or time)
    if folder := _workspace(PurePath(source.origin or "")):
        for each in found:
            each.value["metadata"]["cwd"] = str(folder)
    yield turns.log(None, found)


def _workspace(log: PurePath) -> Path | None:
    """Cursor names a project's folder after the workspace's path, with dashes for all that is no letter or digit."""
    named = next((each.parent.name for each in log.parents if each.name == "agent-transcripts"), None)
    return _spelt(Path(log.anchor), f"{_dashed(named)}-") if named and log.is_absolute() else None


def _spelt(folder: Path, rest: str) -> Path | None:
    if not rest or not os.access(folder, os.R_OK | os.X_OK):
        return None if rest else folder
    fitting = (each for each in sorted(folder.iterdir()) if rest.startswith(f"{_dashed(each.name)}-") and each.is_dir())
    return next(filter(None, (_spelt(each, rest[len(_dashed(each.name)) + 1 :]) for each in fitting)), None)


def _dashed(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")


def typed(text: str) -> str:
    """The query, without the rules, files and hook output around it. A file may hold the same tags."""
    for tag, _ in turns.tagged(text, _CONTEXT):
        if tag and tag[1] == "user_query":
            query = text[tag.end() : text.rfind(_QUERY_END)].strip()
            return "" if query.startswith(_FOLLOW_UP) else query
    rest = turns.untagged(text, _CONTEXT)
    return rest.partition(_QUERY)[2].rpartition(_QUERY_END)[0] or rest


def time_of(text: str) -> str | None:
    if not (found := _TIME.search(text, 0, text.rfind(_QUERY))):
        return None
    return f"{found[1]} {found[2] or '+'}{int(found[3] or 0):02}:{found[4] or '00'}"


def _part(block: Fields, call_id: str) -> str | turns.Call:
    if block.get("type") == "tool_use":
        return turns.Call(first(block, ["name"]), block.get("input"), id=first(block, ["id"]) or call_id)
    # The mark stands where the model's thinking was.
    text = turns.without_thinking(turns.string(block.get("text"))).rstrip().removesuffix("[REDACTED]")
    return "" if block.get("type") in blocks.REASONING else f"{text}\n"
