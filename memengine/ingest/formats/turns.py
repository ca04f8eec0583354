"""Parts that readers share: a reply with its tool calls, a notice, a chosen branch, and text between tags."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC

from memengine.ingest import limits
from memengine.ingest.conversation import ANSWERED, Conversation, path_to
from memengine.ingest.records import Record
from memengine.model import recalled
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, filled, first
from memengine.text.dates import parse_time

_THINKING = re.compile(r"\s*<(think|thinking|thinking-content-\w+)>")


@dataclass
class Call:
    """A tool call, with its result if the file has that."""

    name: str | None
    arguments: object
    output: str | None = None
    id: str | None = None
    failed: bool = False
    answer: str = ""
    """What the user said, if the tool asked them."""


def reply(parts: Iterable[str | Call], key: str | None = None) -> list[Fields]:
    """An assistant's message for each text with the calls that follow it, and then their results.

    The ids come from `key` and the number of calls before, so they stay as they are while a reply is being written.
    """
    steps: list[tuple[list[str], list[Call]]] = [([], [])]
    for part in parts:
        if isinstance(part, Call):
            steps[-1][1].append(part)
        elif part.strip() and steps[-1][1]:
            steps.append(([part], []))
        elif not steps[-1][1]:
            steps[-1][0].append(part)
    messages: list[Fields] = []
    count = 0
    for texts, calls in steps:
        turn: Fields = {"role": "assistant", "content": "".join(texts).strip() or None, "tool_calls": []}
        if turn["content"] or calls:
            messages.append(turn | {"id": key and (f"{key}:{count}" if count else key)})
        for call in calls:
            count += 1
            call_id = call.id or f"{key or 'call'}-{count}"
            turn["tool_calls"].append(blocks.call(call_id, call.name or "tool", call.arguments))
            messages += results(call, call_id, key and f"{key}:{count}")
    return messages


def results(call: Call, call_id: str | None, key: str | None) -> list[Fields]:
    if call.output is None:
        return []
    result = output(call.name or "tool", ANSWERED if call.answer else call.output, key and f"{key}:result")
    result["tool_call_id"] = call_id
    return [blocks.failed(result) if call.failed else result, *prompt(call.answer, key and f"{key}:user")]


def result_text(value: object) -> str:
    try:
        return blocks.text_of(value)
    except ValueError:  # a tool's own data, which only looks like a block
        return json.dumps(value, ensure_ascii=False)


def prompt(text: str, key: str | None = None, name: str | None = None) -> list[Fields]:
    """The user's turn, without the recalled text that a client has put into it. None if nothing is left."""
    said = (recalled.own_words(text, "user") if recalled.OPENING in text else text).strip()
    return [{"role": "user", "content": said, "id": key, "name": name}] if said else []


def output(name: str | None, text: str, key: str | None = None) -> Fields:
    return {"role": "tool", "name": name, "content": text, "id": key}


def notice(text: str, key: str | None = None) -> Fields:
    """What a messenger wrote itself, such as "Ana joined"."""
    return output(None, text, key) | {"metadata": {"notice": True}}


def post(name: str | None, parts: Iterable[str], key: str | None = None, *, is_bot: bool = False) -> list[Fields]:
    """A messenger's message. A bot's words are nobody's facts or decisions."""
    text = "\n".join(filter(None, map(str.strip, parts)))
    return [{"role": "assistant" if is_bot else "user", "name": name, "content": text, "id": key}] if text else []


def placed(place: str, messages: Iterable[Fields], timestamp: object, **metadata: object) -> list[Record]:
    """The messages of one record, with its time and the metadata that is filled in."""
    shared = filled(**metadata)
    return [
        Record(place, each | {"timestamp": timestamp, "metadata": shared | each.get("metadata", {})})
        for each in messages
    ]


def log(name: str | None, records: list[Record], place: str = "it") -> Conversation:
    """A conversation that a program wrote, and may write again with a message edited or completed."""
    limits.check_messages(len(records), place)
    return Conversation(name, records, may_rename=name is None, is_log=True, may_change=True)


def edit_time(value: object) -> str | None:
    """For `edited` in the metadata, by which an import tells the newer form of a message."""
    if not value:
        return None
    try:
        return parse_time(value).astimezone(UTC).isoformat()
    except OverflowError as error:
        raise ValueError(f"{value!r:.40} is out of the range of times") from error


def chosen_branch(turns: Sequence[Fields], id_key: str, parent_key: str, leaf: str | None, place: str) -> list[int]:
    """The indexes from the root to `leaf`, or to the last turn. One whose parent is missing follows its neighbour."""
    ids = [str(turn.get(id_key)) for turn in turns]
    index = {key: number for number, key in enumerate(ids)}
    named = [first(turn, [parent_key]) for turn in turns]
    if len(index) < len(turns) or not any(parent in index for parent in named):
        return list(range(len(turns)))
    root = next((parent for parent in named if parent not in index), None)
    parents = {
        key: parent if parent in index else None if parent in (root, None) else ids[number - 1]
        for number, (key, parent) in enumerate(zip(ids, named, strict=True))
    }
    return [index[key] for key in path_to(leaf if leaf and leaf in index else ids[-1], parents, place)]


def tagged(text: str, opening: re.Pattern[str]) -> Iterator[tuple[re.Match[str] | None, str]]:
    """The text between blocks with None, and each block's content with its opening tag, whose name is group 1."""
    at, unclosed = 0, set()
    for tag in opening.finditer(text):
        if tag.start() < at or tag[1] in unclosed:
            continue
        if (end := text.find(f"</{tag[1]}>", tag.end())) < 0:
            unclosed.add(tag[1])
            continue
        yield None, text[at : tag.start()]
        yield tag, text[tag.end() : end]
        at = end + len(f"</{tag[1]}>")
    yield None, text[at:]


def untagged(text: str, opening: re.Pattern[str]) -> str:
    return "".join(part for tag, part in tagged(text, opening) if tag is None)


def without_thinking(text: str) -> str:
    """Reasoning models begin with it. The same tag further on is something that they write about."""
    tag = _THINKING.match(text)
    return text.partition(f"</{tag[1]}>")[2] if tag else text


def without_rules(text: str) -> str:
    """Without the `---` that parts it from its neighbours in Markdown."""
    return f"\n{text.strip()}\n".removeprefix("\n---\n").removesuffix("\n---\n").strip().removesuffix("\n---").strip()


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def entries(value: object) -> list[Fields]:
    """The objects of a list that may be missing."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def nested(value: object, *keys: str) -> object:
    for key in keys:
        value = fields_of(value).get(key)
    return value
