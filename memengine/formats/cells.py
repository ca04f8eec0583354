"""The header and the rows of a CSV, as a person or a spreadsheet writes it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice

from memengine.errors import FormatError
from memengine.formats import limits

Headings = Mapping[str, Sequence[str]]
"""For each field, what its column may be called, in lower case and without marks."""

_HEADER_WITHIN = 30  # lines; a title may stand above it
_LONGEST_HEADER = 100_000  # characters


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    columns: dict[str, int]
    """Where each of the known fields stands."""

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
        """The place and the cells of each row below it. `lines` are those of the whole file."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
        rows = csv.reader(islice(lines, self.line, None), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        start = self.line + 1
        try:
            for row in rows:
                cells = [cell.strip() for cell in row]
                if any(cells) and cells not in (self.cells, ["```"]):
                    yield f"line {start}", cells
                start = self.line + rows.line_num + 1
        except csv.Error as error:
            raise FormatError(
                f"line {start} is not valid CSV ({error}). Close each quotation mark, and double those inside a cell."
            ) from None

    def fields(self, place: str, cells: list[str]) -> dict[str, str]:
        """Those that a row has filled in."""
        width = max(number for number, heading in enumerate(self.cells, start=1) if heading)
        if any(cells[width:]):
            raise FormatError(
                f"{place} has more cells than the header. "
                f"Put quotation marks around text with {self.delimiter!r} in it."
            )
        return {field: cells[at] for field, at in self.columns.items() if at < len(cells) and cells[at]}


def find_header(lines: Iterable[str], headings: Headings, is_enough: Callable[[Set[str]], bool]) -> Header | None:
    # csv.Sniffer is misled by a title, and by the commas in what people say. The headings are known.
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), start=1):
        for delimiter in ",;\t|":
            row = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in row]
            columns = _columns(cells, headings)
            if is_enough(columns.keys()):
                return Header(number, delimiter, cells, columns)
    return None


def _columns(cells: Iterable[str], headings: Headings) -> dict[str, int]:
    plain = [re.sub(r"[\W_]", "", _without_aside(cell).lower()) for cell in cells]
    found = {field: [plain.index(name) for name in names if name in plain] for field, names in headings.items()}
    return {field: places[0] for field, places in found.items() if places}


def _without_aside(heading: str) -> str:
    before, _, rest = heading.partition("(")
    return before + rest.rpartition(")")[2]
