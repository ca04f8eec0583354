"""LibreChat's JSON export: a list or a tree of messages, with or without the other branches."""

import re
from collections.abc import Iterable, Iterator

from memengine.ingest.conversation import Conversation, Found, each_alone
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, first, objects

NAME = "LibreChat"

_CITATION = re.compile(r" ?(?:\ue202|\\ue202)turn\d+[a-z]+\d+|[\ue200-\ue206]|\\ue20[0-6]")
_THINKING = re.compile(r"\A\s*:::thinking\b.*?:::", re.DOTALL)


def recognises(value: object) -> bool:
    fields = fields_of(value)
    listed = fields.get("messagesTree") or fields.get("messages")
    return any("isCreatedByUser" in turn for turn in turns.entries(listed if isinstance(listed, list) else [listed]))


def read(records: Iterable[Record]) -> Iterator[Found]:
    return each_alone(records, _conversation)


def _conversation(record: Record) -> Conversation:
    """The file does not say which branch was shown, so it is that of the newest message."""
    fields = fields_of(record.value)
    roots = fields.get("messagesTree") or fields.get("messages")
    listed = _flattened(objects([roots] if isinstance(roots, dict) else roots, f'{record.place}, "messages"'))
    parents = {first(turn, ["parentMessageId"]) for turn in listed}
    leaves = [turn for turn in reversed(listed) if first(turn, ["messageId"]) not in parents]
    leaf = first(max(leaves, key=lambda turn: turns.string(turn.get("createdAt")), default={}), ["messageId"])
    chosen = dict.fromkeys(turns.chosen_branch(listed, "messageId", "parentMessageId", leaf, record.place))
    records: list[Record] = []
    for index in [*chosen, *(index for index in range(len(listed)) if index not in chosen)]:
        turn, about = listed[index], {"title": fields.get("title"), "undone": index not in chosen}
        records += turns.placed(f"{record.place}, message {index + 1}", _messages(turn), turn.get("createdAt"), **about)
    return turns.log(first(fields, ["conversationId"]), records, record.place)


def _flattened(roots: list[Fields]) -> list[Fields]:
    found: dict[str | int, Fields] = {}
    waiting = roots[::-1]
    while waiting:
        turn = waiting.pop()
        found.setdefault(first(turn, ["messageId"]) or len(found), turn)
        waiting += turns.entries(turn.get("children"))[::-1]
    return list(found.values())


def _messages(turn: Fields) -> list[Fields]:
    key, parts = first(turn, ["messageId"]), turns.entries(turn.get("content"))
    if turn.get("isCreatedByUser"):
        files = [
            "[image]"
            if turns.string(file.get("type")).startswith("image/")
            else blocks.attachment(file.get("filename"))
            for file in turns.entries(turn.get("files"))
        ]
        return turns.prompt("\n".join([turns.string(turn.get("text")) or "\n".join(map(_text, parts)), *files]), key)
    if turn.get("error"):
        return []
    messages: list[Fields] = []
    run: list[str | turns.Call] = []
    run_key = key
    for number, part in enumerate(parts or [{"type": "text", "text": turn.get("text")}]):
        if part.get("type") == "steer":  # what the user typed while the reply was being written
            messages += turns.reply(run, run_key)
            run, run_key = [], key and f"{key}/{number}"
            messages += turns.prompt(turns.string(part.get("steer")), run_key and f"{run_key}:user")
        else:
            run.append(_part(part))
    return messages + turns.reply(run, run_key)


def _text(part: Fields) -> str:
    if part.get("type") in ("image_file", "image_url"):
        return "[image]"
    text = part.get("text") if part.get("type") == "text" else None
    return turns.string(fields_of(text).get("value", text))


def _part(part: Fields) -> str | turns.Call:
    if part.get("type") != "tool_call":
        return f"{_CITATION.sub('', turns.without_thinking(_THINKING.sub('', _text(part))))}\n"
    made = fields_of(part.get("tool_call"))
    call = made | fields_of(made.get("function")) | fields_of(made.get("code_interpreter"))
    arguments = call.get("args") or call.get("arguments") or call.get("input")
    result = blocks.text_of(call.get("output") or call.get("outputs")) or None
    return turns.Call(first(call, ["name", "type"]), arguments, result, first(call, ["id"]))
