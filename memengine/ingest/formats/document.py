"""Any other text or Markdown: a session of its sections."""

import hashlib
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from memengine.ingest import limits
from memengine.ingest.conversation import Conversation, Found
from memengine.ingest.records import Record
from memengine.ingest.sources import Source
from memengine.ingest.text_file import TextFile
from memengine.model.message import DOCUMENT
from memengine.model.section import Section

NAME = "document"
SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst")

_SECTION = 2000  # characters, after which the next paragraph begins a message
_HEADING = re.compile(r"(#{1,6}) (.*)")
_MAX_HEADING_LENGTH = 80
_LINK = re.compile(r"\[[#¶§]?([^\]\n]{0,200})\]\([^)\n]{0,500}\)")
_IN_EVERY_FOLDER = ("readme", "index")


def recognises(file: TextFile) -> bool:
    return file.suffix in SUFFIXES


def read(file: TextFile) -> Iterator[Found]:
    yield of_pages(file.source, [file.whole])


def of_pages(source: Source, pages: Sequence[str]) -> Conversation:
    """A section's id comes from its text alone, so an edited document adds only the sections that changed."""
    seen: Counter[str] = Counter()
    records: list[Record] = []
    folder = PurePosixPath(source.origin or "").parent.name if source.stem.lower() in _IN_EVERY_FOLDER else ""
    file = str(PurePosixPath(folder, source.name))
    is_paged = sum(bool(page.strip()) for page in pages) > 1
    for number, page in enumerate(pages, start=1):
        for line, text, headings in _sections(page.split("\n")):
            seen[text] += 1
            key = hashlib.sha256(f"{seen[text]}:{text}".encode()).hexdigest()[:12]
            section = Section(file, (*[f"page {number}"] * is_paged, *headings))
            message = {"role": "user", "name": DOCUMENT, "content": text, "id": key, "metadata": section.as_metadata()}
            records.append(Record(f"line {line}", message))
            limits.check_messages(len(records), "it")
    return Conversation(None, records)


def _sections(lines: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each with its first line's number, and the headings that it stands under."""
    prose = {number for number, _ in outside_code(lines)}
    starts, headings = list(_section_starts(lines, prose)), dict[int, str]()
    prose -= _in_other_blocks(lines)
    for start, end in pairwise([*starts, len(lines)]):
        for found in filter(None, (_HEADING.match(lines[number]) for number in range(start, end) if number in prose)):
            headings = {level: text for level, text in headings.items() if level < len(found[1])}
            headings[len(found[1])] = (
                _LINK.sub(r"\1", found[2]).strip().removesuffix(" " + found[1]).strip("* ")[:_MAX_HEADING_LENGTH]
            )
        if text := "\n".join(lines[start:end]).lstrip("\n").rstrip():
            yield start + 1, text, list(filter(None, headings.values()))


def _in_other_blocks(lines: Sequence[str]) -> set[int]:
    """Front matter, and code between tildes. A comment there is no heading."""
    rules = [number for number, line in enumerate(lines) if line == "---"][:2] if lines[0] == "---" else []
    tildes = [number for number, line in enumerate(lines) if re.fullmatch(r"~~~\w*\s*", line)]
    blocks = [*pairwise(rules), *zip(tildes[::2], tildes[1::2], strict=False)]
    return {number for block in blocks for number in range(*block)}


def outside_code(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not in a fenced block, with their indexes. A fence that is never closed opens none."""
    fences = [number for number, line in enumerate(lines) if _is_fence(line)]
    fenced = {number for pair in zip(fences[::2], fences[1::2], strict=False) for number in range(pair[0] + 1, pair[1])}
    return ((number, line) for number, line in enumerate(lines) if number not in fenced)


def _is_fence(line: str) -> bool:
    before, fence, after = line.partition("```")
    return bool(fence) and "```" not in after and (not before.strip() or before.rstrip().endswith((":", ":**")))


def _section_starts(lines: Sequence[str], may_begin: Container[int]) -> Iterator[int]:
    yield 0
    size = 0  # of the text under the headings
    for number, line in enumerate(lines):
        is_heading = bool(_HEADING.match(line))
        if number in may_begin and size and (is_heading or (size > _SECTION and not lines[number - 1].strip())):
            yield number
            size = 0
        size += 0 if is_heading else len(line.strip())
