"""Messages of {"role", "message"}, as browser extensions and Cohere's `chat_history` have them."""

import unicodedata
from collections.abc import Iterable, Iterator

from memengine.ingest.conversation import Conversation, Found, role_of, speaker
from memengine.ingest.formats import openai_chat, turns
from memengine.ingest.records import Record
from memengine.model.fields import Fields, fields_of, first, lowered

NAME = "role and message"

_LISTS = ("messages", "chat_history", "conversation", "history")


def recognises(value: object) -> bool:
    return any(map(_is_turn, [value, *turns.entries(_as_openai(value).get("messages"))[:10]]))


def read(records: Iterable[Record]) -> Iterator[Found]:
    for found in openai_chat.read(Record(each.place, _as_openai(each.value) or each.value) for each in records):
        if isinstance(found, Conversation):
            _convert(found)
        yield found


def _is_turn(value: object) -> bool:
    fields = lowered(value)
    return "role" in fields and "content" not in fields and isinstance(fields.get("message"), str)


def _as_openai(value: object) -> Fields:
    fields = fields_of(value)
    listed = next((fields[key] for key in _LISTS if isinstance(fields.get(key), list)), value)
    return fields | {"messages": listed} if isinstance(listed, list) else fields


def _convert(conversation: Conversation) -> None:
    """Beside a user, a role that is not known is the name of an assistant."""
    listed = [fields_of(record.value) for record in conversation.records]
    chosen = turns.chosen_branch(listed, "id", "parentMessageId", None, conversation.records[0].place) if listed else []
    has_user = any(role_of(_label(turn)) == "user" for turn in listed)
    records = [conversation.records[index] for index in chosen]
    conversation.undone = {
        key for index in set(range(len(listed))) - set(chosen) if (key := first(listed[index], ["id"]))
    }
    conversation.records = [
        Record(each.place, _message(each.value, has_user)) if _is_turn(each.value) else each for each in records
    ]


def _label(turn: Fields) -> str:
    return unicodedata.normalize("NFKC", str(turn.get("role"))).rstrip(".: ")


def _message(turn: Fields, has_user: bool) -> Fields:
    who = speaker(label := _label(turn))
    if has_user and role_of(label) is None:
        who["role"] = "assistant"
    kept = {key: value for key, value in turn.items() if key.strip().lower() not in ("message", "parentmessageid")}
    return kept | who | {"name": turn.get("name") or who["name"], "content": lowered(turn)["message"]}
