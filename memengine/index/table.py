"""What ranking knows about entries without reading them: their columns, as arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memengine.index.memo import Memo
from memengine.store import END, LISTED
from memengine.tagging.traits import Trait
from memengine.text.terms import terms

Rows = NDArray[np.int64]
Scores = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

_MAX_SPARSENESS = 4


@dataclass(frozen=True, eq=False)
class EntryTable(Memo):
    """Entries in conversation order: session by session, and in each as they were said."""

    columns: dict[str, NDArray[Any]]
    speakers: tuple[str, ...] = ()
    """The names that the column "speaker" counts into."""

    @classmethod
    def empty(cls) -> Self:
        kinds = LISTED | {"speaker": "i4"}  # here it is a place in `speakers`
        return cls({name: np.empty(0, dtype=kind) for name, kind in kinds.items()})

    def __len__(self) -> int:
        return len(self["key"])

    def __getitem__(self, column: str) -> NDArray[Any]:
        """An unknown time is NaN."""
        return self.columns[column]

    def extended(self, listing: NDArray[np.void]) -> Self:
        codes = {name: code for code, name in enumerate(self.speakers)}
        added = {name: listing[name] for name in LISTED}
        added["speaker"] = np.fromiter((codes.setdefault(name, len(codes)) for name in added["speaker"]), np.int32)
        # Only the sessions from the first that has grown are sorted again.
        kept = self["session"].searchsorted(added["session"].min(initial=END))
        moved = {name: np.concatenate([self[name][kept:], column]) for name, column in added.items()}
        order = np.lexsort((moved["message"], moved["session"]))
        columns = {name: np.concatenate([self[name][:kept], column[order]]) for name, column in moved.items()}
        return type(self)(columns, tuple(codes))

    def filtered(self, passing: Mask) -> Self:
        return type(self)({name: column[passing] for name, column in self.columns.items()}, self.speakers)

    @property
    def nbytes(self) -> int:
        """With an allowance for what is worked out from the columns and kept."""
        return 3 * sum(column.nbytes for column in self.columns.values()) // 2

    def has(self, trait: Trait) -> Mask:
        return self.once(_having, trait)

    def mask(self, rows: Rows) -> Mask:
        """Rows of -1 are out of scope."""
        marked = np.zeros(len(self) + 1, dtype=bool)
        marked[rows] = True
        return marked[:-1]

    def rows(self, values: ArrayLike, column: str = "key") -> Rows:
        """The row at which each value stands in "key" or "message", or -1."""
        return (self._by_key if column == "key" else self._by_message)(np.asarray(values, dtype=np.int64))

    def neighbours(self, rows: Rows, steps: ArrayLike) -> Rows:
        """For each step, the entry that many places after each row in its session (before, if negative), or -1."""
        moved, sessions = rows + np.asarray(steps)[..., None], self.session_index
        inside = (moved >= 0) & (moved < len(self)) & (sessions.take(moved, mode="clip") == sessions[rows])
        return np.where(inside, moved, -1)

    def spread(self, marked: Mask, reach: int) -> Mask:
        """The marked entries, and so many on each side of each in its session."""
        wide = marked.copy()
        for _ in range(reach):
            wide[1:] |= wide[:-1] & self._continues
            wide[:-1] |= wide[1:] & self._continues
        return wide

    @cached_property
    def speaker_terms(self) -> set[str]:
        """Stemmed speaker names, left out of topic matching."""
        return {term for name in self.speakers for term in terms(name)}

    @cached_property
    def session_index(self) -> NDArray[np.int32]:
        """Each entry's session, numbered from 0."""
        starts = self._session_starts
        return np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(self)))

    @cached_property
    def session_lengths(self) -> Rows:
        return np.add.reduceat(self["length"], self._session_starts, dtype=np.int64)

    @cached_property
    def total_length(self) -> int:
        return int(self.session_lengths.sum())

    @cached_property
    def _session_starts(self) -> Rows:
        return np.flatnonzero(np.insert(~self._continues, 0, len(self) > 0))

    @cached_property
    def _continues(self) -> Mask:
        return np.asarray(self["session"][1:] == self["session"][:-1])

    @cached_property
    def _by_key(self) -> Callable[[Rows], Rows]:
        return _lookup(self["key"])

    @cached_property
    def _by_message(self) -> Callable[[Rows], Rows]:
        return _lookup(self["message"])


def _having(table: EntryTable, trait: Trait) -> Mask:
    mask: Mask = table["traits"] & int(trait) != 0
    mask.flags.writeable = False
    return mask


def _lookup(column: Rows) -> Callable[[Rows], Rows]:
    """From values to their rows, or -1.

    Other namespaces' keys lie between ours, so a dense array may be far too large.
    """
    before = int(column.min()) - 1 if len(column) else 0
    if (span := int(column.max(initial=0)) - before + 2) <= _MAX_SPARSENESS * len(column) + 2:
        rows = np.full(span, -1, dtype=np.int32)
        rows[column - before] = np.arange(len(column), dtype=np.int32)
        return lambda values: rows.take(values - before, mode="clip").astype(np.int64)
    order = np.argsort(column, kind="stable")
    rising = column[order]

    def find(values: Rows) -> Rows:
        last = np.searchsorted(rising, values, side="right") - 1
        return np.where(rising[last] == values, order[last], -1)

    return find
