"""What the indexes say of a question: its terms' postings with their BM25 scores, and its nearest entries.

FTS5's own `bm25()` takes its statistics from every namespace at once, and gives no weight to a term that half of the
entries hold, which in a small memory is every term.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import log
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from memengine.index.sparse import Sparse, among
from memengine.index.table import EntryTable, Mask, Rows, Scores
from memengine.text.sentences import Span

K1, B = 1.2, 0.5
SURROUNDINGS = 2
"""The entries on either side of one that count as around it."""
_NO_ROWS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Posting:
    """The rising rows of a table that hold a term, and how often each does. It keeps what is worked out from them."""

    table: EntryTable
    rows: Rows
    counts: NDArray[np.int32]

    @classmethod
    def of(cls, table: EntryTable, rows: Rows) -> Self:
        """From a row for each occurrence. Rows of -1 are out of scope."""
        rows = np.sort(rows[rows >= 0], kind="stable")  # quick when they are nearly in order, as they are
        starts = _run_starts(rows)
        return cls(table, rows[starts], np.diff(starts, append=len(rows)).astype(np.int32))

    @property
    def nbytes(self) -> int:
        """With an allowance for its scores."""
        return 2 * self.rows.nbytes + self.counts.nbytes

    def holds(self, rows: Rows | int) -> Mask:
        return among(rows, self.rows)

    @cached_property
    def by_entry(self) -> Sparse:
        table = self.table
        return _bm25(self.rows, self.counts, table["length"], table.total_length)

    @cached_property
    def by_session(self) -> Sparse:
        """The scores of sessions, each as one document."""
        table = self.table
        starts = _run_starts(sessions := table.session_index[self.rows])
        rows, counts = sessions[starts].astype(np.int64), np.add.reduceat(self.counts, starts)
        return _bm25(rows, counts, table.session_lengths, table.total_length)

    @cached_property
    def reach(self) -> int:
        """How many entries have the term in their surroundings."""
        return int(np.count_nonzero(self.table.spread(self.table.mask(self.rows), SURROUNDINGS)))


def idf(holders: int, total: int) -> float:
    return log(1 + (total - holders + 0.5) / (holders + 0.5))


def summed(scores: Iterable[Sparse], size: int) -> Scores:
    total = np.zeros(size, dtype=np.float32)
    for each in scores:
        np.add.at(total, each.rows, each.values)
    return total


def _bm25(rows: Rows, counts: NDArray[Any], lengths: NDArray[Any], total_length: int) -> Sparse:
    mean = max(total_length / max(len(lengths), 1), 1)
    saturation = counts + K1 * (1 - B) + K1 * B / mean * lengths[rows]
    return Sparse(rows, (idf(len(rows), len(lengths)) * (K1 + 1) * counts / saturation).astype(np.float32))


def _run_starts(values: NDArray[Any]) -> Rows:
    return np.flatnonzero(np.diff(values, prepend=-1) != 0)


@dataclass(frozen=True)
class Matches:
    """What the indexes say of the entries in scope. No text has been read."""

    table: EntryTable
    postings: dict[str, Posting]
    similarity: Sparse = field(default_factory=lambda: Sparse(_NO_ROWS, np.empty(0), np.nan))
    """The closeness of an entry's nearest chunk, or NaN if none was among the nearest."""
    chunk: Sparse = field(default_factory=lambda: Sparse(_NO_ROWS, _NO_ROWS))
    """The key of that chunk, or 0."""
    sentence: dict[int, Span] = field(default_factory=dict)
    """For a row that was matched by meaning alone, the sentence of its chunk that did it."""


@dataclass(frozen=True)
class UncoveredTerms:
    """Where a question's terms were said without reaching a summary. It holds no passages."""

    table: EntryTable
    """The messages in scope."""
    said: dict[str, Posting]
    dropped: dict[str, Posting]
    """Among the terms that summaries dropped from the messages whose items are shown."""
    pending: Mask
    """The messages that have no summary yet."""
    closeness: Sparse
    """How near the latest of those are to the question."""
