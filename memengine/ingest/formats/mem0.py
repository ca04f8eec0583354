"""What mem0's `get_all` returns. Each memory becomes a stated fact, in the namespace of its `user_id`."""

from collections.abc import Iterable, Iterator

from memengine.index.candidates import REMEMBERED
from memengine.ingest.conversation import Found
from memengine.ingest.formats import turns
from memengine.ingest.records import Groups, Record
from memengine.model.fields import Fields, fields_of, filled, first

NAME = "mem0"

_MARKS = {"hash", "user_id", "agent_id", "run_id", "categories", "created_at"}
_KEPT = ("agent_id", "run_id", "app_id", "categories", "expiration_date")


def recognises(value: object) -> bool:
    listed = turns.entries(_listed(value)[:1])
    return any("memory" in each and "content" not in each and each.keys() & _MARKS for each in listed)


def read(records: Iterable[Record]) -> Iterator[Found]:
    with Groups() as users:
        for record in records:
            for number, entry in enumerate(_listed(record.value), start=1):
                place = record.place if entry is record.value else f"{record.place}, memory {number}"
                try:
                    users.add(first(fields_of(entry), ["user_id"]), Record(place, _message(fields_of(entry))))
                except ValueError as error:
                    yield f"{place} is malformed: {error}. It was left out."
        for user, group in users:
            group.sort(key=lambda record: turns.string(record.value["metadata"].get("edited")))
            conversation = turns.log(NAME, group)
            conversation.namespace = user
            yield conversation


def _listed(value: object) -> list[object]:
    fields = fields_of(value)
    listed = fields.get("results", fields.get("memories", value))
    return listed if isinstance(listed, list) else [value]


def _message(fields: Fields) -> Fields:
    """It is dated by its last change, since mem0 rewrites a memory when the fact changes."""
    if not (text := turns.string(fields.get("memory")).strip()):
        raise ValueError('it has no text in "memory"')
    time = fields.get("updated_at") or fields.get("created_at")
    about = filled(edited=turns.edit_time(time), **{key: fields.get(key) for key in _KEPT})
    return {
        "role": "assistant" if first(fields, ["attributed_to", "role"]) == "assistant" else "user",
        "name": first(fields, ["actor_id"]),
        "content": text,
        "id": first(fields, ["id"]),
        "timestamp": time,
        "metadata": fields_of(fields.get("metadata")) | about | {REMEMBERED: {"pinned": False}},
    }
