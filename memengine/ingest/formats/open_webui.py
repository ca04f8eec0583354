"""Open WebUI's export: chats whose `history` is a tree of messages."""

import html
import re
from collections.abc import Iterable, Iterator

from memengine.ingest.conversation import Conversation, Found, each_alone
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, first, objects, texts_of
from memengine.model.rendering import parse_json

NAME = "Open WebUI"

_DETAILS = re.compile(r'<(details) type="(reasoning|tool_calls|code_interpreter)"((?:\s++\w++="[^"]*+")*+)\s*+>')
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*)"')


def recognises(value: object) -> bool:
    fields = fields_of(value)
    is_tree = isinstance(turns.nested(fields.get("chat", fields), "history", "messages"), dict)
    return is_tree or isinstance(turns.nested(fields, "chat", "messages"), list)


def read(records: Iterable[Record]) -> Iterator[Found]:
    return each_alone(records, _conversation)


def _conversation(record: Record) -> Conversation:
    fields = fields_of(record.value)
    chat = fields_of(fields.get("chat", fields))
    tree = fields_of(turns.nested(chat, "history", "messages"))
    listed = [fields_of(turn) | {"id": key} for key, turn in tree.items()]
    listed = listed or objects(chat.get("messages", []), f'{record.place}, "messages"')
    leaf = first(fields_of(chat.get("history")), ["currentId"])
    chosen = dict.fromkeys(turns.chosen_branch(listed, "id", "parentId", leaf, record.place))
    title = first(fields, ["title"]) or first(chat, ["title"])
    records: list[Record] = []
    for index in [*chosen, *(index for index in range(len(listed)) if index not in chosen)]:
        turn, place = listed[index], f"{record.place}, message {index + 1}"
        time = turn.get("timestamp") or fields.get("created_at") or chat.get("timestamp")
        records += turns.placed(place, _messages(turn), time, title=title, undone=index not in chosen)
    return turns.log(first(fields, ["id"]) or first(chat, ["id"]), records, record.place)


def _messages(turn: Fields) -> list[Fields]:
    key, text = first(turn, ["id"]), blocks.text_of(turn.get("content"))
    files = [
        "[image]" if file.get("type") == "image" else blocks.attachment(file.get("name"))
        for file in turns.entries(turn.get("files"))
    ]
    if turn.get("role") == "user":
        return turns.prompt("\n".join([text, *files]), key)
    if turn.get("role") != "assistant":
        return [{"role": turn.get("role"), "content": text, "id": key}] if text else []
    parts = list(_from_output(turns.entries(turn.get("output")))) or list(_from_text(text))
    return turns.reply([*parts, *(f"\n{file}" for file in files)], key)


def _from_output(items: list[Fields]) -> Iterator[str | turns.Call]:
    """Newer versions keep a reply as Responses items."""
    outputs = {first(item, ["call_id"]): item for item in items if item.get("type") == "function_call_output"}
    for item in items:
        if item.get("type") == "message":
            yield f"{turns.without_thinking(texts_of(item.get('content'))[-1])}\n"
        elif item.get("type") == "function_call":
            call_id = first(item, ["call_id"])
            result = blocks.text_of(outputs[call_id].get("output")) if call_id in outputs else None
            yield turns.Call(first(item, ["name"]), item.get("arguments"), result, call_id)
        elif item.get("type") == "open_webui:code_interpreter":
            yield turns.Call("code_interpreter", {"code": item.get("code")}, blocks.text_of(item.get("output")) or None)


def _from_text(text: str) -> Iterator[str | turns.Call]:
    """Older ones fold thinking and tool calls into its text, as HTML."""
    for tag, part in turns.tagged(turns.without_thinking(text), _DETAILS):
        if tag is None:
            yield part
        elif tag[2] != "reasoning":
            given = {name: _decoded(value) for name, value in _ATTRIBUTE.findall(tag[3])}
            inside = html.unescape(part.rpartition("</summary>")[2]).strip()
            if tag[2] == "code_interpreter":
                yield turns.Call(tag[2], {"code": inside}, given.get("output"))
            else:
                result = given.get("result") or _decoded(inside) or None
                yield turns.Call(given.get("name"), given.get("arguments"), result, given.get("id"))


def _decoded(attribute: str) -> str:
    text = html.unescape(attribute)
    decoded = parse_json(f"[{text}]") if text.startswith('"') else None  # it may be text in JSON's quotes
    return turns.string(decoded[0]) if isinstance(decoded, list) else text
