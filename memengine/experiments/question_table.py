"""A CSV of questions and answers, as a person or a spreadsheet writes it."""

import logging
from collections.abc import Iterator
from pathlib import Path

from memengine import arguments
from memengine.errors import FormatError
from memengine.experiments.files import Location
from memengine.experiments.measures import Question, folded
from memengine.formats.cells import find_header
from memengine.formats.decoding import TextFile
from memengine.formats.sources import Source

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
    if (header := find_header(lines, _HEADINGS, {"question", "answer"}.issubset)) is None:
        raise FormatError(
            'it has no header with the columns "question" and "answer". Put those names in its first line.'
        )
    for place, cells in header.rows(lines):
        row = header.fields(place, [*map(folded, cells)])
        if "question" not in row or not row.keys() & {"answer", "evidence"}:
            _log.warning("%s: %s lacks a question or its answer, and was left out.", file, place)
            continue
        evidence = {place: row["evidence"]} if "evidence" in row else {}
        yield Question(row["question"], row.get("answer", ""), evidence=evidence, kind=row.get("kind", "question"))
