"""LoCoMo (Maharana et al. 2024): long conversations between two people, in dated sessions."""

import re
from collections.abc import Iterator, Sequence

from memengine.errors import FormatError
from memengine.formats.conversation import Conversation
from memengine.formats.files import Record

_SESSION = re.compile(r"session_(\d+)")


def recognises(records: Sequence[Record]) -> bool:
    return any(_sessions(record.value) for record in records)


def read(records: Sequence[Record]) -> Iterator[Conversation]:
    for number, record in enumerate(records, start=1):
        if not isinstance(record.value, dict) or not (sessions := _sessions(record.value)):
            raise FormatError(f'{record.place} has no "conversation" with a "session_1". Mend or remove it.')
        sample = record.value.get("sample_id") or f"conversation-{number}"
        for name in sessions:
            turns, when = (record.value["conversation"].get(key) for key in (name, f"{name}_date_time"))
            if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
                raise FormatError(f"{record.place}, {name} is not a list of turns. Mend or remove it.")
            yield Conversation(
                f"{sample}/{name}",
                [Record(f"{sample}, {name}, turn {n}", _message(turn, when)) for n, turn in enumerate(turns, start=1)],
                may_rename=False,
            )


def _sessions(value: object) -> list[str]:
    conversation = value.get("conversation") if isinstance(value, dict) else None
    names = filter(_SESSION.fullmatch, conversation) if isinstance(conversation, dict) else ()
    return sorted(names, key=lambda name: (len(name), name))


def _message(turn: dict[str, object], when: object) -> dict[str, object]:
    text, caption = turn.get("text"), turn.get("blip_caption")
    return {
        "role": "user",
        "name": turn.get("speaker"),
        "id": turn.get("dia_id"),
        "timestamp": when,
        "content": f"{text} [image: {caption}]" if caption and isinstance(text, str) else text,
    }
