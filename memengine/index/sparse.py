"""Working on a few rows of a large table, without a pass over all of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memengine.index.table import Mask, Rows

_SAMPLE, _SPARE = 8_192, 4  # scores


@dataclass(frozen=True)
class Sparse:
    """A column that has its default in all but some rising rows. It is indexed by a row or by an array of them."""

    rows: Rows
    values: NDArray[Any]
    default: float = 0

    @classmethod
    def of(cls, rows: ArrayLike = (), values: ArrayLike = 0, combine: np.ufunc = np.maximum) -> Self:
        """From rows in any order, which may repeat. Their values are combined with 0 and each other."""
        distinct, places = np.unique(np.asarray(rows, dtype=np.int64), return_inverse=True)
        combine.at(combined := np.zeros(len(distinct)), places, np.asarray(values, dtype=np.float64))
        return cls(distinct, combined)

    def __getitem__(self, rows: ArrayLike) -> NDArray[Any]:
        if not len(self.rows):
            return np.full(np.shape(rows), self.default, self.values.dtype)
        places = np.minimum(self.rows.searchsorted(rows), len(self.rows) - 1)
        return np.where(self.rows[places] == rows, self.values[places], self.default)


def among(rows: Rows | int, rising: Rows) -> Mask:
    """As `np.isin`, by binary search."""
    return np.asarray(rising.searchsorted(rows) < rising.searchsorted(rows, side="right"))


def top(scores: NDArray[Any], count: int) -> Rows:
    """The rising places of the `count` highest scores above 0. Of equal ones, the last are taken."""
    step = len(scores) // _SAMPLE + 1
    # A sample tells which floor lets enough of them through.
    sample, rank = np.sort(scores[::step].astype(np.float32)), 3 * count // (2 * step) + _SPARE
    while True:
        floor = scores.dtype.type(sample[-rank] if rank < len(sample) else 0)
        places = np.flatnonzero(scores >= floor if floor > 0 else scores > 0)
        if len(places) >= count or floor <= 0:
            break
        rank *= 4
    if len(places) <= count:
        return places
    held = scores[places].astype(np.float32)
    is_taken = held > (least := np.sort(held)[-count])
    lacking = count - np.count_nonzero(is_taken)
    is_taken[np.flatnonzero(held == least)[-lacking:]] = True
    return np.asarray(places[is_taken])
