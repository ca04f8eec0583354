"""Where a question's words stand, message by message: in a summary item that is shown, or out of sight."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memengine.index.matches import Matches, UncoveredTerms, idf
from memengine.index.sparse import Sparse
from memengine.index.table import EntryTable, Mask, Rows, Scores
from memengine.recall.packing import Candidate
from memengine.recall.ranking import Signals, rank
from memengine.tagging.question import Question, Word

_SMALL_MEMORY = 20  # messages that are assumed besides, so that a word in one of two is not "common"
_MAX_LIKELY = 16
_MAX_WEIGHED_TERMS = 1_000


@dataclass(frozen=True)
class Evidence:
    """Rows here are those of `table`, which lists messages but holds none of their text."""

    question: Question
    summaries: Matches
    shown: list[Candidate]
    uncovered: UncoveredTerms
    keys: Callable[[Rows], Signals] = lambda messages: {}

    @property
    def table(self) -> EntryTable:
        return self.uncovered.table

    @cached_property
    def shown_rows(self) -> Rows:
        """The rows of the shown items in `summaries`."""
        return np.array([candidate.row for candidate in self.shown], dtype=np.int64)

    @cached_property
    def sources(self) -> Rows:
        """For each shown item, the row of its message, or -1."""
        return self.table.rows([candidate.message for candidate in self.shown], column="message")

    @cached_property
    def kept(self) -> dict[str, Rows]:
        """For each word's term, the messages whose shown items hold it."""
        held = {word.term: self.summaries.postings[word.term].holds(self.shown_rows) for word in self.question.words}
        return {term: self.sources[holds & (self.sources >= 0)] for term, holds in held.items()}

    @cached_property
    def hidden(self) -> dict[str, Rows]:
        """The messages in which it was dropped, is not summarised yet, or is in an item that is not shown."""
        hidden = {}
        for term, kept in self.kept.items():
            said, dropped = self.uncovered.said[term], self.uncovered.dropped[term]
            in_sight = kept[said.holds(kept) & ~dropped.holds(kept) & ~self.uncovered.pending[kept]]
            hidden[term] = np.delete(said.rows, said.rows.searchsorted(in_sight))
        return hidden

    @cached_property
    def missing(self) -> list[Word]:
        return [word for word in self.question.words if not len(self.kept[word.term])]

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each word's share of the question. One that was never said would not help in the archive either."""
        raw = {}
        for word in self.question.words:
            holders = len(self.uncovered.said[word.term].rows)
            rareness = idf(max(holders, 1), len(self.table) + _SMALL_MEMORY) * (0.4 + word.rarity)
            raw[word.term] = rareness if holders else rareness / 3
        return {term: value / sum(raw.values()) for term, value in raw.items()}

    @cached_property
    def shown_share(self) -> Sparse:
        """How much of each message the shown items carry, by their number of terms."""
        known = self.sources >= 0
        shown = Sparse.of(self.sources[known], self.summaries.table["length"][self.shown_rows[known]], np.add)
        return Sparse(shown.rows, np.minimum(1, shown.values / np.maximum(1, self.table["length"][shown.rows])))

    @cached_property
    def best(self) -> int:
        """The message whose shown items hold most of the question. Of equals, the newest."""
        rows = self.sources[self.sources >= 0]
        share = np.zeros(len(rows))
        for term, kept in self.kept.items():
            share += self.importance[term] * np.isin(rows, kept)
        order = np.lexsort((self.table["key"][rows], np.nan_to_num(self.table["time"][rows]), share.round(6)))
        return int(rows[order[-1]])

    @cached_property
    def best_items(self) -> list[Candidate]:
        return [item for item, source in zip(self.shown, self.sources, strict=True) if source == self.best]

    @cached_property
    def likely(self) -> tuple[Rows, Scores]:
        """The messages that may hold the answer, going by their terms and their items, and the chance of each."""
        ranking = rank(self.question, Matches(self.table, self.uncovered.said), _MAX_LIKELY, self.keys)
        chances = ranking.chances[:_MAX_LIKELY]
        return ranking.rows[:_MAX_LIKELY], chances / (chances.sum() or 1)

    @property
    def likely_keys(self) -> list[int]:
        """The entry keys of the likely messages. Long ones are left out: their summaries have surely lost something."""
        rows = self.likely[0]
        return list(self.table["key"][rows[self.table["length"][rows] <= _MAX_WEIGHED_TERMS]])

    def is_newer(self, rows: Rows) -> Mask:
        """Whether each was said after the best message; where a time is unknown or the same, added after it."""
        time, key, best = self.table["time"], self.table["key"], self.best
        return np.asarray((time[rows] > time[best]) | (~(time[rows] < time[best]) & (key[rows] > key[best])))

    def from_best(self, reach: int) -> Rows:
        """The best message, and so many after it in its session."""
        rows = self.table.neighbours(np.array([self.best]), range(reach + 1))
        return rows[rows >= 0]
