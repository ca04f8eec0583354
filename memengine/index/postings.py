"""The postings of the terms that a tier was asked for, kept between searches."""

from collections.abc import Iterable

import numpy as np

from memengine.index.matches import Posting
from memengine.index.table import EntryTable, Rows
from memengine.model.results import Tier
from memengine.store import Snapshot
from memengine.text.rarity import misspellings

_MAX_TERMS, _MAX_BYTES = 4_096, 2**26  # that are kept
_TERM_BYTES = 300  # what Python's objects take beside the arrays
_MAX_TOP_UP = 2_000  # keys; after more, it is quicker to read a term's postings anew


class PostingCache:
    def __init__(self, namespace: int, tier: Tier) -> None:
        self._namespace = namespace
        self._tier: Tier = tier
        self._newest = 0
        self._keys: dict[str, tuple[int, Rows]] = {}
        """By spelling: the newest entry when it was read, and an entry's key for each occurrence."""
        self._table: EntryTable | None = None
        self._postings: dict[str, Posting] = {}
        self._vocabulary: dict[str, list[str]] = {}

    @property
    def nbytes(self) -> int:
        terms = len(self._keys) + len(self._postings) + sum(map(len, self._vocabulary.values()))
        of_keys = sum(keys.nbytes for _, keys in self._keys.values())
        return _TERM_BYTES * terms + of_keys + sum(each.nbytes for each in self._postings.values())

    def top_up(self, newest: int) -> None:
        """`newest` is the key of the tier's last entry."""
        if newest != self._newest:
            self._newest, self._table, self._postings, self._vocabulary = newest, None, {}, {}

    def of(self, db: Snapshot, terms: Iterable[str], table: EntryTable) -> dict[str, Posting]:
        """For each, the rows of `table` that hold it, or a stored term that is a typo of it."""
        if len(self._keys) > _MAX_TERMS or self.nbytes > _MAX_BYTES:
            self._keys, self._postings, self._vocabulary = {}, {}, {}
        if table is not self._table:
            self._table, self._postings = table, {}
        return {term: self._posting(db, term, table) for term in terms}

    def spellings(self, db: Snapshot, term: str) -> list[str]:
        return [term, *misspellings(term, lambda prefix: self._starting_with(db, prefix))]

    def _posting(self, db: Snapshot, term: str, table: EntryTable) -> Posting:
        if term not in self._postings:
            keys = np.concatenate([self._keys_of(db, each) for each in self.spellings(db, term)])
            self._postings[term] = Posting.of(table, table.rows(keys))
        return self._postings[term]

    def _keys_of(self, db: Snapshot, spelling: str) -> Rows:
        newest, keys = self._keys.get(spelling, (0, np.empty(0, dtype=np.int64)))
        if self._newest - newest > _MAX_TOP_UP:
            newest, keys = 0, keys[:0]
        if newest < self._newest:
            keys = np.concatenate([keys, db.entries.postings(self._namespace, self._tier, spelling, newest)])
        self._keys[spelling] = self._newest, keys
        return keys

    def _starting_with(self, db: Snapshot, prefix: str) -> list[str]:
        if prefix not in self._vocabulary:
            self._vocabulary[prefix] = db.entries.vocabulary(self._namespace, self._tier, prefix)
        return self._vocabulary[prefix]
