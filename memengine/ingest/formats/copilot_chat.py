"""Copilot Chat in VS Code: an exported chat, or a file from `chatSessions`, which may be a log of changes."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memengine.errors import FormatError
from memengine.ingest.conversation import Conversation, Found, each_alone
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, filled, first, objects

NAME = "Copilot Chat"

_INITIAL, _SET, _PUSH, _DELETE = range(4)
_BARE_FENCES = re.compile(r"(?:\s*+`{3,}+\w*+)++\s*+")  # what is left around an edit


def recognises(value: object) -> bool:
    fields = fields_of(value)
    chat = fields_of(fields.get("v")) if fields.get("kind") == _INITIAL else fields
    has_marks = bool(chat.keys() & {"responderUsername", "requesterUsername", "creationDate", "initialLocation"})
    return isinstance(chat.get("requests"), list) and has_marks


def read(records: Iterable[Record]) -> Iterator[Found]:
    chat: Record | None = None
    removed: list[Fields] = []
    for record in records:
        change = fields_of(record.value)
        if chat and change.get("kind") in (_SET, _PUSH, _DELETE):
            try:
                removed += _apply(chat.value, change)
            except (LookupError, TypeError):
                yield f"{record.place} changes something that the chat does not have. It was left out."
            continue
        if chat:
            yield from _finished(chat, removed)
        chat, removed = Record(record.place, fields_of(change.get("v", change))), []
    if chat:
        yield from _finished(chat, removed)


def _apply(chat: Fields, change: Fields) -> list[Fields]:
    """Returns the requests that it takes out of the chat."""
    *path, last = change["k"] or [None]
    holder: Any = chat
    for step in path:
        holder = holder[step]
    if not isinstance(holder, dict | list):
        raise TypeError(holder)
    before = holder[last] if isinstance(holder, list) else holder.get(last)
    if change["kind"] == _PUSH:
        holder[last] = items = before if isinstance(before, list) else []
        start = change.get("i", len(items))
        before, items[start:] = items[start:], change.get("v") or []
    else:
        holder[last] = change.get("v")
    return turns.entries(before if not path else [before]) if [*path, last][0] == "requests" and len(path) < 2 else []


def _finished(chat: Record, removed: list[Fields]) -> Iterator[Found]:
    return each_alone([chat], lambda record: _conversation(record, removed))


def _conversation(record: Record, removed: list[Fields]) -> Conversation:
    chat = record.value
    requests = objects(chat.get("requests"), f'{record.place}, "requests"')
    kept = {first(request, ["requestId"]) for request in requests}
    gone = [request for request in removed if first(request, ["requestId"]) not in kept]
    records: list[Record] = []
    for number, request in enumerate([*requests, *gone], start=1):
        place, key = f"{record.place}, request {number}", first(request, ["requestId"])
        removal = request.get("shouldBeRemovedOnSend")
        is_undone = number > len(requests) or bool(removal and "afterUndoStop" not in fields_of(removal))
        messages = _asked(request, key, place) + turns.reply(_parts(request.get("response")), key and f"{key}:reply")
        about = {"title": chat.get("customTitle"), "undone": is_undone or request.get("isHidden")}
        records += turns.placed(place, messages, request.get("timestamp") or chat.get("creationDate"), **about)
    return turns.log(first(chat, ["sessionId"]), records, record.place)


def _asked(request: Fields, key: str | None, place: str) -> list[Fields]:
    message = request.get("message")
    if not isinstance(text := fields_of(message).get("text", message), str):
        raise FormatError(f'{place} has no text in its "message". Export the chat again.')
    if request.get("isSystemInitiated"):
        return [turns.output("background task", text, key)]
    attached = [
        "[image]"
        if each["kind"] == "image"
        else blocks.attachment(turns.string(each.get("name")).removeprefix("file:"))
        for each in turns.entries(turns.nested(request, "variableData", "variables"))
        if each.get("kind") in ("file", "image") and not each.get("range") and "implicit" not in str(each.get("id"))
    ]
    # A confirmation is a button that was pressed, with the program's words.
    return [] if request.get("confirmation") else turns.prompt("\n".join([text, *attached]), key)


def _parts(response: object) -> Iterator[str | turns.Call]:
    parts = turns.entries(response if isinstance(response, list) else [response])
    has_edits = any(part.get("kind") == "textEditGroup" for part in parts)
    kinds = [None, *(part.get("kind") for part in parts), None]
    for part, before, after in zip(parts, kinds, kinds[2:], strict=False):
        kind = part.get("kind")
        if kind in (None, "markdownContent", "markdownVuln"):
            text = _markdown(part.get("content", part))
            is_at_edit = has_edits and any(
                each in ("textEditGroup", "codeblockUri", "undoStop") for each in (before, after)
            )
            yield "" if is_at_edit and _BARE_FENCES.fullmatch(text) else text
        elif kind == "inlineReference":
            target = fields_of(part.get("inlineReference"))
            yield f"`{first(part, ['name']) or first(target, ['name']) or _path(target).rpartition('/')[2]}`"
        elif kind == "toolInvocationSerialized":
            yield _call(part)
        elif kind == "textEditGroup":
            groups = part["edits"] if isinstance(part.get("edits"), list) else []
            texts = [turns.string(edit.get("text")) for group in groups for edit in turns.entries(group)]
            yield turns.Call("edit", {"path": _path(part), "text": "".join(texts)})


def _call(part: Fields) -> turns.Call:
    details, own = fields_of(part.get("resultDetails")), fields_of(part.get("toolSpecificData"))
    command = turns.nested(own, "commandLine", "original") or own.get("command")
    arguments = filled(command=command) or details.get("input") or {"about": _markdown(part.get("invocationMessage"))}
    outputs = [turns.string(each.get("value")) for each in turns.entries(details.get("output")) if each.get("isText")]
    result = turns.string(turns.nested(own, "terminalCommandOutput", "text") or own.get("result")) or "\n".join(outputs)
    name, call_id = first(part, ["toolId"]), first(part, ["toolCallId"])
    return turns.Call(name, arguments, result or None, call_id, bool(details.get("isError")))


def _markdown(value: object) -> str:
    return turns.string(fields_of(value).get("value", value))


def _path(holder: Fields) -> str:
    return first(fields_of(holder.get("uri", holder)), ["path", "fsPath"]) or ""
