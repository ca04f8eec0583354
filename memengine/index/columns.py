"""Large columns that are read a few rows at a time. Their start may lie in a mapped file, and is never copied."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_MIN_START = 2**22  # bytes; a smaller one is quick to copy


class PackedTexts:
    """Texts as one run of UTF-8, and where each begins."""

    def __init__(self, data: NDArray[np.uint8], starts: NDArray[np.int64]) -> None:
        self.data, self.starts = data, starts
        self.shape, self.dtype, self.nbytes = (len(starts) - 1,), np.dtype("O"), data.nbytes + starts.nbytes

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        encoded = [text.encode() for text in texts]
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)], dtype=np.int64))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        if np.ndim(rows) == 0:
            return str(self.data[self.starts[rows] : self.starts[rows + 1]].data, "utf-8")
        data, spans = self.data.data, zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        return np.array([str(data[start:end], "utf-8") for start, end in spans], dtype="O")


class Stacked:
    """A large start, and the rows that came after it. It is indexed by a row, or by a list or an array of rows."""

    def __init__(self, start: NDArray[Any] | PackedTexts, rest: NDArray[Any] | None = None) -> None:
        self.start, self.rest = start, np.empty((0, *start.shape[1:]), start.dtype) if rest is None else rest
        self.shape = len(start) + len(self.rest), *start.shape[1:]
        self.size, self.nbytes = int(np.prod(self.shape)), start.nbytes + self.rest.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        if np.ndim(rows) == 0:
            return self.start[rows] if rows < len(self.start) else self.rest[rows - len(self.start)]
        rows = np.asarray(rows, dtype=np.int64)
        found, is_early = np.empty((len(rows), *self.shape[1:]), self.rest.dtype), rows < len(self.start)
        found[is_early], found[~is_early] = self.start[rows[is_early]], self.rest[rows[~is_early] - len(self.start)]
        return found

    def tolist(self) -> list[Any]:
        return list(self[np.arange(len(self))].tolist())


def joined(column: Any, more: NDArray[Any]) -> Any:
    if isinstance(column, Stacked):
        return Stacked(column.start, np.concatenate([column.rest, more]))
    return Stacked(column, more) if column.nbytes >= _MIN_START else np.concatenate([column, more])
