"""Reading only the new part of a coding agent's growing log, with the ids that a reading of all of it would give."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from memengine.ingest import placement, sources
from memengine.ingest.conversation import Checked, Turning
from memengine.ingest.formats import claude_code, codex, cursor, gemini_cli
from memengine.ingest.reader import Reader
from memengine.ingest.records import Records
from memengine.ingest.sources import Source
from memengine.ingest.text_file import TextFile
from memengine.model.message import Message
from memengine.model.rendering import parse_json

_FORMATS = {each.NAME: each for each in (claude_code, codex, gemini_cli, cursor)}
"""Each has `HEADER_LINES`, which all later lines depend on, and `reaches_back(records)`."""


class Checkpoint(BaseModel, frozen=True):
    """The start of a log's last turn, which may not be whole yet. It holds none of the log's text."""

    format: str
    offset: int
    line_digest: str
    """Of the line that begins there. A log may be written anew."""
    turning: Turning


@dataclass(frozen=True)
class Part:
    session: str
    messages: list[Message]
    undone: list[str]


@dataclass(frozen=True)
class Tail:
    parts: list[Part]
    problems: list[str]
    checkpoint: Checkpoint | None


def read_tail(path: Path, since: Checkpoint | None) -> Tail:
    """From the checkpoint on; or all of it, if there is none or what is new takes back earlier turns."""
    source = next(each for each in sources.find(path, skip=path) if each.name == path.name)
    header, start, lines = b"", 0, None
    if since and (lines := _lines(source, since.offset))[:1] and _digest(lines[0]) == since.line_digest:
        header, start = _header(source, _FORMATS[since.format].HEADER_LINES, since.offset), since.offset
        if _FORMATS[since.format].reaches_back(Records(TextFile(_view(source, lines)))):
            header, start, lines = b"", 0, None
    else:
        lines = None
    if lines is None:
        lines, since = _lines(source, 0), None
    reading = Reader(_view(source, [header, *lines]), None, since.turning if since else None)
    found = list(reading)
    checked = [each[1] for each in found if not isinstance(each, str)]
    checkpoint = since
    if reading.format in _FORMATS and len(checked) == 1 and (turning := checked[0].turning):
        at = turning.line - 1 - header.count(b"\n")
        if at > 0:
            offset = start + sum(map(len, lines[:at]))
            checkpoint = Checkpoint(
                format=reading.format, offset=offset, line_digest=_digest(lines[at]), turning=turning
            )
    return Tail(list(_parts(source, checked)), [each for each in found if isinstance(each, str)], checkpoint)


def _parts(source: Source, conversations: list[Checked]) -> Iterator[Part]:
    for each in conversations:
        messages = placement.whole(each)
        yield Part(each.name or source.stem, messages, sorted(each.undone - {message.id for message in messages}))


def _lines(source: Source, offset: int) -> list[bytes]:
    """Without a last line that is still being written."""
    with source.open() as stream:
        stream.seek(offset)
        lines = stream.readlines()
    is_cut = bool(lines) and not lines[-1].endswith(b"\n") and source.suffix == ".jsonl" and not _is_whole(lines[-1])
    return lines[:-1] if is_cut else lines


def _is_whole(line: bytes) -> bool:
    return parse_json(line.decode(errors="replace")) is not None


def _header(source: Source, count: int, before: int) -> bytes:
    with source.open() as stream:
        return b"".join(stream.readline() for _ in range(count))[:before]


def _view(source: Source, lines: list[bytes]) -> Source:
    """A log in which nothing was said yet is no fault."""
    data = b"".join(lines)
    return replace(source, opener=lambda: nullcontext(io.BytesIO(data)), is_optional=True)


def _digest(line: bytes) -> str:
    return hashlib.sha256(line.rstrip()).hexdigest()[:16]
