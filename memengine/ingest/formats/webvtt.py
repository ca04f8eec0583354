"""WebVTT, as Teams, Zoom and video sites write it. A cue's time is an offset, and goes into the metadata."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memengine.ingest import limits
from memengine.ingest.conversation import Conversation, Found
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.ingest.text_file import TextFile

NAME = "WebVTT"

_SIGNATURE = re.compile(r"\s*WEBVTT(?:\s|\Z)")
_TIMING = re.compile(r"\s*((?:\d+:)?\d+:\d+[.,]\d+)\s*-->")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s++([^<>]*+)>")
_TAG = re.compile(r"</?[A-Za-z\d][^<>]*+>")
_NAMED = re.compile(r"(?:>> ?|- )?(?:\[([^\[\]]{1,80})\]:|((?:\([^()]*\)|[^:?!(]){1,80}+):)\s")
_SENTENCE_END = re.compile(r"""[.?!…。？！\]]["”')]?\Z""")
_MAX_JOINED_LENGTH = 1000
_NOBODY = "unknown speaker"


@dataclass
class _Cue:
    line: int
    offset: str
    name: str | None
    text: str


def recognises(file: TextFile) -> bool:
    return bool(_SIGNATURE.match(file.head))


def read(file: TextFile) -> Iterator[Found]:
    """Cues that break one speaker's sentence are joined."""
    cues = list(_cues(file.whole.split("\n")))
    named = [None if cue.name else _NAMED.match(cue.text) for cue in cues]
    has_names = 2 * sum(map(bool, named)) >= len(cues) or any(cue.text.startswith(">>") for cue in cues)
    joined: list[_Cue] = []
    for cue, label in zip(cues, named, strict=True):
        if label and has_names:
            cue.name, cue.text = (label[1] or label[2]).strip(), cue.text[label.end() :]
        last = joined[-1] if joined else None
        if last and cue.name in (last.name, None) and not _SENTENCE_END.search(last.text[-2:]):
            if len(last.text) < _MAX_JOINED_LENGTH:
                last.text += f" {cue.text}"
                continue
            cue.name = last.name
        joined.append(cue)
    limits.check_messages(len(joined), "it")
    records: list[Record] = []
    for cue in joined:
        records += turns.placed(
            f"line {cue.line}", turns.post(cue.name or _NOBODY, [cue.text]), None, offset=cue.offset
        )
    yield Conversation(None, records)


def _cues(lines: list[str]) -> Iterator[_Cue]:
    """Live captions show each line again above the next one."""
    starts = [(number, timing[1]) for number, line in enumerate(lines) if (timing := _TIMING.match(line))]
    is_rolling = any("><c>" in line for line in lines)
    shown: set[str] = set()
    for (start, offset), (end, _) in zip(starts, [*starts[1:], (len(lines), "")], strict=False):
        payload = "\n".join(["", *lines[start + 1 : end]]).lstrip("\n").partition("\n\n")[0].split("\n")
        fresh = [line for line in payload if not (is_rolling and _plain(line) in shown)]
        shown = set(map(_plain, payload))
        unnamed, *voices = _VOICE.split(" ".join(fresh))
        for name, text in [(None, unnamed), *zip(voices[::2], voices[1::2], strict=True)]:
            if said := _plain(text):
                yield _Cue(start + 1, offset, name and _plain(name), said)


def _plain(text: str) -> str:
    return " ".join(html.unescape(_TAG.sub("", text)).split())
