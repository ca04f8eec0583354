"""Large columns that are read a few rows at a time. They may lie in a mapped file."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


class PackedTexts:
    """Texts as one run of UTF-8, and where each begins."""

    def __init__(self, data: NDArray[np.uint8], starts: NDArray[np.int64]) -> None:
        self.data, self.starts = data, starts
        self.shape, self.nbytes = (len(starts) - 1,), data.nbytes + starts.nbytes

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        encoded = list(map(str.encode, texts))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)], dtype=np.int64))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        return cls(np.concatenate([part.data for part in parts]), lengths.cumsum())

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return str(self.data[self.starts[rows] : self.starts[rows + 1]].data, "utf-8")
        rows = np.asarray(rows, dtype=np.int64)
        data, spans = self.data.data, zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        return np.array([str(data[start:end], "utf-8") for start, end in spans], dtype="O")


class Stacked:
    """Parts that follow each other, none of them empty. It is indexed by a row, or by a list or an array of rows."""

    def __init__(self, parts: Sequence[NDArray[Any] | PackedTexts]) -> None:
        self._parts, self._starts = parts, [0, *accumulate(map(len, parts))]
        self.shape = self._starts[-1], *parts[0].shape[1:]

    def __getitem__(self, rows: Any) -> Any:
        if np.ndim(rows) == 0:
            place = bisect_right(self._starts, rows) - 1
            return self._parts[place][rows - self._starts[place]]
        rows = np.asarray(rows, dtype=np.int64)
        found = self._parts[0][np.minimum(rows, self._starts[1] - 1)]  # most are of the first
        for part, (start, end) in zip(self._parts[1:], pairwise(self._starts[1:]), strict=True):
            if len(its := np.flatnonzero((rows >= start) & (rows < end))):
                found[its] = part[rows[its] - start]
        return found
