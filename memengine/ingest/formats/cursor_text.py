"""Cursor's older agent transcripts: plain text under `user:` and `assistant:`, with marks for tools and thinking."""

import re
from collections.abc import Iterator

from memengine.ingest.conversation import Found
from memengine.ingest.formats import cursor, turns
from memengine.ingest.records import Record
from memengine.ingest.text_file import TextFile

NAME = "Cursor text"

_OPENING = re.compile(r"\s*user: *\n\s*[<\[]")
_TURN = re.compile(r"(?m)(?:\A|(?<=\n\n)|^(?=user: *\n<))(user|assistant|A): *$")
_MARK = re.compile(r"(?m)^\[(Thinking|Tool call|Tool result)\] ?")
_THINKING = re.compile(r"(?m)^<(think)>")
_ARGUMENTS_END = re.compile(r"\n\n(?=\S)")


def recognises(file: TextFile) -> bool:
    return bool(_OPENING.match(file.head)) and "<user_query>" in file.whole


def read(file: TextFile) -> Iterator[Found]:
    _, *parts = _TURN.split(file.whole.lstrip())
    records: list[Record] = []
    time = None
    for number, (who, text) in enumerate(zip(parts[::2], parts[1::2], strict=True), start=1):
        if who == "user":
            time, messages = cursor.time_of(text), turns.prompt(cursor.typed(text))
        else:
            messages = turns.reply(_parts(text, number))
        records += turns.placed(f"turn {number}", messages, time)
    yield turns.log(None, records)


def _parts(text: str, turn: int) -> list[str | turns.Call]:
    said, *marked = _MARK.split(turns.untagged(text, _THINKING))
    parts: list[str | turns.Call] = [said]
    waiting: dict[str, turns.Call] = {}
    for mark, rest in zip(marked[::2], marked[1::2], strict=True):
        name, _, below = rest.partition("\n")
        if mark == "Thinking":
            parts.append(below)  # only its first line is marked, and the reply follows with no mark
        elif mark == "Tool call":
            arguments, *after = _ARGUMENTS_END.split(f"\n{below}", maxsplit=1)
            waiting[name] = turns.Call(name.strip(), arguments.strip(), id=f"call-{turn}-{len(parts)}")
            parts += [waiting[name], *after]
        elif below.strip():
            if (call := waiting.pop(name, None)) is None:
                parts.append(call := turns.Call(name.strip(), None, id=f"call-{turn}-{len(parts)}"))
            call.output = below.strip()
    return parts
