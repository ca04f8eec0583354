"""What ranking knows about entries without reading them, as arrays."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memengine.text.terms import terms
from memengine.text.traits import Trait

Rows = NDArray[np.int64]
Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]

_COLUMNS = np.dtype(
    [
        ("key", "i8"),
        ("session", "i8"),
        ("message", "i8"),
        ("time", "f8"),
        ("speaker", "i8"),
        ("length", "i8"),
        ("traits", "i8"),
        ("about_from", "f8"),
        ("about_until", "f8"),
    ]
)


@dataclass(frozen=True)
class Catalog:
    """Entries in conversation order: session by session, and in each as they were said."""

    table: NDArray[np.void]
    speakers: tuple[str, ...] = ()
    """The names that the column "speaker" counts into."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, dtype=_COLUMNS))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> NDArray[Any]:
        """A column. An unknown time is NaN."""
        return self.table[column]

    def extended(self, rows: Sequence[sqlite3.Row]) -> Self:
        codes = {name: code for code, name in enumerate(self.speakers)}
        added = [(*row[:4], codes.setdefault(row["speaker"], len(codes)), *row[5:]) for row in rows]
        table = np.concatenate([self.table, np.array(added, dtype=_COLUMNS)])
        return type(self)(table[np.lexsort((table["message"], table["session"]))], tuple(codes))

    def only(self, keys: ArrayLike, *, invert: bool = False) -> Self:
        return type(self)(self.table[np.isin(self["key"], keys, invert=invert)], self.speakers)

    def has(self, trait: Trait) -> Mask:
        return np.asarray(self.table["traits"] & int(trait) != 0)

    def rows(self, values: ArrayLike, column: str = "key") -> Rows:
        """The row at which each value stands in a column, or -1."""
        wanted = np.asarray(values, dtype=np.int64)
        if not len(self):
            return np.full(len(wanted), -1)
        order, ordered = self._by_key if column == "key" else self._sorted(column)
        at = np.minimum(np.searchsorted(ordered, wanted), len(self) - 1)
        return np.where(ordered[at] == wanted, order[at], -1)

    @cached_property
    def speaker_terms(self) -> set[str]:
        """They say whose an entry is, but not what it is about."""
        return {term for name in self.speakers for term in terms(name)}

    @cached_property
    def session_index(self) -> Rows:
        """Each entry's session, numbered from 0."""
        return np.cumsum(np.diff(self["session"], prepend=self["session"][:1]) != 0)

    def shifted(self, values: Scores | Mask, by: int) -> Scores:
        """For each entry, the value of the one `by` places before it in its session (after, if negative)."""
        moved = np.zeros(len(self))
        if abs(by) < len(self):
            to, source = (slice(by, None), slice(-by)) if by > 0 else (slice(by), slice(-by, None))
            moved[to] = values[source] * (self.session_index[to] == self.session_index[source])
        return moved

    @cached_property
    def _by_key(self) -> tuple[Rows, Rows]:
        return self._sorted("key")

    def _sorted(self, column: str) -> tuple[Rows, Rows]:
        order = np.argsort(self[column], kind="stable")
        return order, self[column][order]
