"""The postings of the terms that a tier was asked for, kept between searches."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memengine.index.matches import Posting
from memengine.index.table import EntryTable, Rows
from memengine.model.results import Tier
from memengine.store import Snapshot
from memengine.text.rarity import misspellings

_MAX_TERMS, _MAX_BYTES = 4_096, 40 * 2**20  # that are kept, in each of the two forms
_TERM_BYTES = 300  # what Python's objects take beside the arrays
_MAX_TOP_UP = 2_000  # entries; after more, it is quicker to read anew


class _Occurrences(NamedTuple):
    keys: NDArray[Any]
    """An entry's, for each time that it holds the term."""
    newest: int
    """The tier's last entry when they were read."""

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes


class PostingCache:
    """Keys outlast an addition, and are topped up. Rows are those of one table. The least recently used go."""

    def __init__(self, namespace: int, tier: Tier, newest: int) -> None:
        self._namespace, self._newest = namespace, newest
        self._tier: Tier = tier
        self._occurrences: dict[str, _Occurrences] = {}
        self._table: EntryTable | None = None
        self._postings: dict[str, Posting] = {}
        self._vocabulary: dict[str, set[str]] = {}
        """By their first letters."""

    @property
    def nbytes(self) -> int:
        words = sum(map(len, self._vocabulary.values()))
        return _TERM_BYTES * words + _size(self._occurrences) + _size(self._postings)

    def top_up(self, db: Snapshot, added: Rows) -> None:
        """With the rising keys of the tier's new entries."""
        self._newest, self._table, self._postings = int(added[-1]), None, {}  # or they would keep the old table alive
        if len(added) > _MAX_TOP_UP:
            self._vocabulary = {}
        elif self._vocabulary:
            said = set().union(*db.entries.terms_of(added).values())
            for prefix, known in self._vocabulary.items():
                known.update(term for term in said if term.startswith(prefix))

    def of(self, db: Snapshot, terms: Iterable[str], table: EntryTable) -> dict[str, Posting]:
        """For each, the rows of `table` that hold it, or a stored term that is a typo of it."""
        if table is not self._table:
            self._table, self._postings = table, {}
        found = {term: self._posting(db, term, table) for term in terms}
        _trim(self._occurrences)
        _trim(self._postings)
        return found

    def spellings(self, db: Snapshot, term: str) -> list[str]:
        return [term, *misspellings(term, lambda prefix: self._starting_with(db, prefix))]

    def _posting(self, db: Snapshot, term: str, table: EntryTable) -> Posting:
        if (found := self._postings.pop(term, None)) is None:
            keys = np.concatenate([self._keys(db, each) for each in self.spellings(db, term)])
            found = Posting.of(table, table.rows(keys))
        return self._postings.setdefault(term, found)

    def _keys(self, db: Snapshot, spelling: str) -> NDArray[Any]:
        keys, newest = self._occurrences.pop(spelling, (np.empty(0, dtype=np.int64), 0))
        if self._newest - newest > _MAX_TOP_UP:
            keys, newest = keys[:0], 0
        if newest < self._newest:
            keys = np.concatenate([keys, db.entries.postings(self._namespace, self._tier, spelling, newest)])
            keys = keys.astype(np.int32 if self._newest < 2**31 else np.int64)
        self._occurrences[spelling] = _Occurrences(keys, self._newest)
        return keys

    def _starting_with(self, db: Snapshot, prefix: str) -> set[str]:
        if prefix not in self._vocabulary:
            self._vocabulary[prefix] = set(db.entries.vocabulary(self._namespace, self._tier, prefix))
        return self._vocabulary[prefix]


def _size(kept: dict[str, Posting] | dict[str, _Occurrences]) -> int:
    return sum(_TERM_BYTES + each.nbytes for each in kept.values())


def _trim(kept: dict[str, Posting] | dict[str, _Occurrences]) -> None:
    size = _size(kept)
    while size > _MAX_BYTES or len(kept) > _MAX_TERMS:
        size -= _TERM_BYTES + kept.pop(next(iter(kept))).nbytes
