"""Aider's `.aider.chat.history.md`: `#### ` before the user's lines, `> ` before its own, and the model's unmarked."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from memengine.ingest import limits
from memengine.ingest.conversation import Conversation, Found
from memengine.ingest.formats import turns
from memengine.ingest.formats.document import outside_code
from memengine.ingest.records import Record
from memengine.ingest.text_file import TextFile

NAME = "Aider"

_STARTED = re.compile(r"(?m)^#\saider\schat\sstarted\sat\s(\d{4}-\d\d-\d\d\s\d\d:\d\d:\d\d).*")
_BREAK = "  "  # it ends each of the user's and the program's lines, but not a heading or a quotation of the model's
_NOT_TYPED = re.compile(r"<blank>\Z|.*\(Y\)es/\(N\)o|# Question: |# Fix any errors below")
_MIN_PLAN_LENGTH = 20


def recognises(file: TextFile) -> bool:
    found = _STARTED.search(file.head)
    return found is not None and all(line[:1] in "#>" for line in file.head[: found.start()].split("\n"))


def read(file: TextFile) -> Iterator[Found]:
    """Each start of the program is a session. Only that has a time."""
    _, *parts = _STARTED.split(file.whole)
    for time, text in zip(parts[::2], parts[1::2], strict=True):
        records: list[Record] = []
        last: list[str] = []  # the words that the program may send on, and log as the user's
        for who, group in groupby(_speakers(text.split("\n")), lambda pair: pair[0]):
            said = "\n".join(line for _, line in group).strip()
            if who == "user" and said.split() != last and not _NOT_TYPED.match(said):
                records += turns.placed(f"the chat of {time}", turns.prompt(said), time)
            elif who == "assistant":
                said = turns.without_thinking(said)
                records += turns.placed(f"the chat of {time}", turns.reply([said]), time)
            if who == "user":
                last = said.split()[1:] if said.startswith("/") else []  # as in `/ask TEXT`
            elif who == "assistant" and len(said) > _MIN_PLAN_LENGTH:
                last = said.split()  # the architect's plan, for the editor
            elif who == "assistant" and said:
                last = []
        limits.check_messages(len(records), f"the chat of {time}")
        yield Conversation(f"aider {time}", records, is_log=True)


def _speakers(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    has_breaks = any(line.startswith(("#### ", "> ")) and line.endswith(_BREAK) for line in lines)
    unfenced = set() if has_breaks else {number for number, _ in outside_code(lines)}  # an editor has trimmed them
    who, is_open = "program", False
    for number, line in enumerate(lines):
        is_marked = line.endswith(_BREAK) if has_breaks else number in unfenced
        if (line.startswith("#### ") and is_marked) or (line.rstrip() == "####" and who == "user"):
            who, is_open, line = "user", False, line[5:].removesuffix(_BREAK)
        elif is_open or ((line.startswith("> ") or line == ">") and (is_marked or who != "assistant")):
            # Of the program's output in several lines, only the first is marked, and only the last has the break.
            who, is_open = "program", has_breaks and not is_marked
        else:
            who = "assistant"
        yield who, line
