"""What `opencode export` writes: a session's `info`, and messages that each have an `info` and `parts`."""

from collections.abc import Iterable, Iterator

from memengine.ingest.conversation import Conversation, Found, each_alone
from memengine.ingest.formats import turns
from memengine.ingest.records import Groups, Record
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, first, objects
from memengine.model.message import PARENT_AGENT

NAME = "OpenCode"


def recognises(value: object) -> bool:
    fields = fields_of(value)
    is_session = "messages" in fields and turns.string(turns.nested(fields, "info", "id")).startswith("ses_")
    return is_session or any(map(_is_message, [fields, *turns.entries(fields.get("messages"))]))


def read(records: Iterable[Record]) -> Iterator[Found]:
    """Its server gives the messages alone, as a list."""
    with Groups() as loose:
        for record in records:
            if _is_message(fields_of(record.value)):
                loose.add(first(record.value["info"], ["sessionID"]), record)
            else:
                yield from each_alone([record], _conversation)
        for name, group in loose:
            session = {"info": {"id": name}, "messages": [record.value for record in group]}
            yield from each_alone([Record(group[0].place, session)], _conversation)


def _is_message(fields: Fields) -> bool:
    return "parts" in fields and "role" in fields_of(fields.get("info"))


def _conversation(record: Record) -> Conversation:
    fields = fields_of(record.value)
    session = fields_of(fields.get("info"))
    reverted, speaker = fields_of(session.get("revert")), PARENT_AGENT if session.get("parentID") else None
    records: list[Record] = []
    is_undone = False
    for number, message in enumerate(objects(fields.get("messages"), f'{record.place}, "messages"'), start=1):
        info = fields_of(message.get("info"))
        key = first(info, ["id"])
        # What the program made up, such as a mentioned file or a reminder, is marked.
        parts = [
            part for part in turns.entries(message.get("parts")) if not (part.get("synthetic") or part.get("ignored"))
        ]
        is_reverted = bool(key) and key == reverted.get("messageID")
        is_undone |= is_reverted and not reverted.get("partID")
        if info.get("role") == "user":
            messages = turns.prompt("".join(map(_text, parts)), key, speaker)
        elif info.get("role") != "assistant":
            raise ValueError(f"message {number} has the role {info.get('role')!r:.40}; make it user or assistant")
        else:
            messages = [] if info.get("summary") is True else turns.reply(map(_part, parts), key)
        cwd = turns.nested(info, "path", "cwd") or session.get("directory")
        about = {"title": session.get("title"), "cwd": cwd, "undone": is_undone}
        records += turns.placed(
            f"{record.place}, message {number}", messages, turns.nested(info, "time", "created"), **about
        )
        is_undone |= is_reverted
    return turns.log(first(session, ["id"]), records, record.place)


def _text(part: Fields) -> str:
    if part.get("type") == "file":
        is_image = turns.string(part.get("mime")).startswith("image/")
        return f"{'[image]' if is_image else blocks.attachment(part.get('filename'))}\n"
    return f"{turns.string(part.get('text'))}\n" if "text" in part and part.get("type") != "reasoning" else ""


def _part(part: Fields) -> str | turns.Call:
    if part.get("type") != "tool":
        return _text(part)
    state, name = fields_of(part.get("state")), first(part, ["tool"])
    result = state.get("output", state.get("error"))
    chosen = turns.nested(state, "metadata", "answers") if name == "question" else None
    answer = "\n".join(map(blocks.text_of, chosen)) if isinstance(chosen, list) else ""
    text = None if result is None else blocks.text_of(result)
    return turns.Call(name, state.get("input"), text, first(part, ["callID"]), state.get("status") == "error", answer)
