"""One tier of one namespace, held in memory and topped up from the store."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np

from memengine.embed import Vectors
from memengine.index.catalog import Catalog, Mask, Rows
from memengine.models import Tier
from memengine.store import chunks, entries
from memengine.store.database import Connection, revision
from memengine.text.spelling import misspellings


class Shelf:
    """Hold `lock` from before a transaction begins, so that the shelf is never ahead of it."""

    def __init__(self, namespace: int, tier: Tier) -> None:
        self.namespace = namespace
        self.tier: Tier = tier
        self.lock = threading.Lock()
        self._reset(-1)

    def _reset(self, at_revision: int) -> None:
        self._revision = at_revision
        self._catalog = Catalog.empty()
        self._chunks: Rows = np.empty((0, 2), dtype=np.int64)
        self._spellings: dict[str, list[str]] = {}
        self._newest_chunk = 0
        self._vectors: Vectors | None = None

    def catalog(self, db: Connection, only: entries.Filter) -> Catalog:
        if revision(db) != self._revision:
            self._reset(revision(db))
        newest = int(self._catalog["key"].max(initial=0))
        if added := entries.listing(db, self.namespace, self.tier, newest):
            self._catalog, self._spellings = self._catalog.extended(added), {}
        catalog = self._catalog
        if replace(only, without=()) != entries.Filter():
            catalog = catalog.only(entries.passing(db, self.namespace, self.tier, only))
        return catalog.only(only.without, invert=True) if only.without else catalog

    def spellings(self, db: Connection, term: str) -> list[str]:
        """`term`, and the stored terms that are slips of it."""
        if term not in self._spellings:
            self._spellings[term] = [
                term,
                *misspellings(term, partial(entries.vocabulary, db, self.namespace, self.tier)),
            ]
        return self._spellings[term]

    def chunks(self, db: Connection) -> tuple[Rows, Rows]:
        """The keys of the chunks, in rising order, and the keys of their entries."""
        if rows := chunks.owners(db, self.namespace, self.tier, self._newest_chunk):
            self._chunks = np.concatenate([self._chunks, np.array([tuple(row) for row in rows])])
        self._newest_chunk = chunks.newest(db)
        return self._chunks[:, 0], self._chunks[:, 1]

    def vectors(self, db: Connection, chosen: Mask, keep_below: int) -> Vectors:
        """The vectors of the chosen chunks. A shelf of fewer than `keep_below` keeps all of its own."""
        keys = self._chunks[:, 0]
        if len(keys) >= keep_below:
            self._vectors = None
            return chunks.vectors(db, keys[chosen])
        if self._vectors is None:
            self._vectors = chunks.vectors(db, keys)
        elif len(self._vectors) < len(keys):
            self._vectors = np.concatenate([self._vectors, chunks.vectors(db, keys[len(self._vectors) :])])
        return self._vectors if chosen.all() else self._vectors[chosen]
