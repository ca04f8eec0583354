"""A CSV of questions and answers, as a person or a spreadsheet writes it."""

import csv
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from memengine import arguments
from memengine.errors import FormatError
from memengine.experiments.files import Location
from memengine.experiments.measures import Question, folded
from memengine.formats.decoding import TextFile
from memengine.formats.sources import Source

_HEADER_WITHIN = 30  # lines
_HEADINGS = {
    "question": ("question", "questions", "query", "q"),
    "answer": ("answer", "answers", "expectedanswer", "expected", "a"),
    "evidence": ("evidence", "quote"),
    "kind": ("kind", "category", "type"),
}
_log = logging.getLogger(__name__)


def read_questions(path: Location) -> list[Question]:
    file = arguments.path("questions", path)
    try:
        questions = [*_questions(_lines(file), file)]
        if not questions:
            raise FormatError("it has no row with a question and an answer. Add some, or leave `questions` out.")
    except FormatError as error:
        raise FormatError(f"{file}: {error}") from None
    return questions


def _lines(file: Path) -> list[str]:
    if not file.is_file():
        raise FormatError('there is no such file. Name a CSV with the columns "question" and "answer".')
    return [*TextFile(Source(str(file), None, file.name, lambda: file.open("rb"))).lines()]


def _questions(lines: list[str], file: Path) -> Iterator[Question]:
    for number, row in _rows(lines):
        if "question" not in row or not row.keys() & {"answer", "evidence"}:
            _log.warning("%s: line %d lacks a question or its answer, and was left out.", file, number)
            continue
        evidence = {f"line {number}": row["evidence"]} if "evidence" in row else {}
        yield Question(row["question"], row.get("answer", ""), evidence=evidence, kind=row.get("kind", "question"))


def _rows(lines: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The filled cells of each row, with the number of its first line."""
    start, delimiter, header = _header(lines)
    columns, width = _columns(header), max(place for place, cell in enumerate(header, start=1) if cell)
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for cells in ([*map(folded, row)] for row in rows):
            if any(cells[width:]):
                raise FormatError(
                    f"line {number} has more cells than the header. "
                    f"Put quotation marks around text with {delimiter!r} in it."
                )
            if any(cells) and cells != header:
                yield number, {name: cells[at] for name, at in columns.items() if at < len(cells) and cells[at]}
            number = start + rows.line_num + 1
    except csv.Error as error:
        raise FormatError(
            f"line {number} is not valid CSV ({error}). Close each quotation mark, and double those inside a cell."
        ) from None


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line's number, its delimiter and its cells. A title may stand above it."""
    for number, line in enumerate(lines[:_HEADER_WITHIN], start=1):
        for delimiter in ",;\t|":
            cells = [*map(folded, next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []))]
            if {"question", "answer"} <= _columns(cells).keys():
                return number, delimiter, cells
    raise FormatError('it has no header with the columns "question" and "answer". Put those names in its first line.')


def _columns(cells: list[str]) -> dict[str, int]:
    plain = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in cells]
    found = {field: [plain.index(name) for name in names if name in plain] for field, names in _HEADINGS.items()}
    return {field: places[0] for field, places in found.items() if places}
