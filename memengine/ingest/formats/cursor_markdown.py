"""A chat that Cursor exported as Markdown. Its heading has the time of the export, and no turn has one."""

import re
from collections.abc import Iterator

from memengine.ingest.conversation import Found
from memengine.ingest.formats import cursor, turns
from memengine.ingest.records import Record
from memengine.ingest.text_file import TextFile

NAME = "Cursor Markdown"

_EXPORTED = re.compile(r"(?m)^[_*]Exported on .{1,80} from Cursor\b")
_TURN = re.compile(r"(?m)^--- *\n\s*+\*\*(User|Cursor)\*\* *$")
_TITLE = re.compile(r"(?m)^# (.+)")


def recognises(file: TextFile) -> bool:
    found = _TURN.search(file.head)
    has_reply = any(turn[1] == "Cursor" for turn in _TURN.finditer(file.head))
    return found is not None and found.start() < 1000 and (has_reply or bool(_EXPORTED.search(file.head[:1000])))


def read(file: TextFile) -> Iterator[Found]:
    heading, *parts = _TURN.split(file.whole)
    title = (named := _TITLE.search(heading)) and named[1].strip()
    records: list[Record] = []
    for number, (who, written) in enumerate(zip(parts[::2], parts[1::2], strict=True), start=1):
        text = turns.without_rules(written)
        is_wrapped = "<user_query>" in text
        messages = turns.prompt(cursor.typed(text) if is_wrapped else text) if who == "User" else turns.reply([text])
        records += turns.placed(f"turn {number}", messages, None, title=title)
    yield turns.log(None, records)
