"""Asking the indexes: which entries hold a question's terms, and which lie near its vector."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from memengine.config import Settings
from memengine.embed import Vectors
from memengine.index.bm25 import Posting, posting
from memengine.index.catalog import Catalog, Mask, Rows, Scores
from memengine.index.chroma import ChromaMirror
from memengine.index.model import StoreModel
from memengine.index.shelf import Shelf
from memengine.index.vectorizer import Vectorizer
from memengine.models import Hit, Tier
from memengine.store import chunks, entries
from memengine.store.database import Connection, Database
from memengine.store.entries import Filter
from memengine.text.sentences import Span, sentence_spans

NEAREST = 400
"""How many chunks a vector search returns. Chroma and the exact scan return as many, so they rank alike."""
_OVER_FETCH_LIMIT = 5_000
_SHELVES = 16
_LATEST_PENDING = 256
_BLURRED_CHARACTERS = 250


@dataclass(frozen=True)
class Matches:
    """What the indexes say of each entry in scope. No text has been read."""

    catalog: Catalog
    postings: dict[str, Posting]
    similarity: Scores
    """The closeness of an entry's nearest chunk, or NaN if none was among the nearest."""
    chunk: Rows
    """The key of that chunk, or 0."""
    sentence: dict[int, Span] = field(default_factory=dict)
    """For a row that was matched by meaning alone, the sentence of its chunk that did it."""


@dataclass(frozen=True)
class Gaps:
    """Where a question's terms were said without reaching a summary. It holds no passages."""

    catalog: Catalog
    """The messages in scope."""
    said: dict[str, Posting]
    lost: dict[str, Posting]
    """Among the terms that summaries dropped, and those of messages that have no summary yet."""
    pending: Mask
    """The messages that have no summary yet."""
    closeness: Scores
    """How near the latest of those are to the question. 0 for all other messages."""


class Index:
    def __init__(
        self, database: Database, model: StoreModel, vectorizer: Vectorizer, chroma: ChromaMirror, settings: Settings
    ) -> None:
        self._model = model
        self._database = database
        self._vectorizer = vectorizer
        self._background = settings.background
        self._chroma = chroma
        self._exact_below = settings.exact_below
        self._shelf = lru_cache(maxsize=_SHELVES)(Shelf)

    def search(self, namespace: int, tier: Tier, only: Filter, text: str, terms: Sequence[str]) -> Matches:
        """A `text` with no terms, such as `NOT` or `"`, is looked for as it stands."""
        self._vectorizer.catch_up(namespace, tier, all_of_it=not self._background)
        shelf = self._shelf(namespace, tier)
        with shelf.lock, self._database.read() as db:
            catalog = shelf.catalog(db, only)
            postings = _postings(db, "keywords", shelf, catalog, terms) or _literal_postings(db, shelf, catalog, text)
            matches = Matches(catalog, postings, *self._nearest(db, shelf, catalog, text))
            self._sharpen(db, matches, text)
            return matches

    def gaps(self, namespace: int, only: Filter, text: str, terms: Sequence[str]) -> Gaps:
        self._vectorizer.catch_up(namespace, "archive", all_of_it=False)
        shelf = self._shelf(namespace, "archive")
        with shelf.lock, self._database.read() as db:
            catalog = shelf.catalog(db, only)
            said = _postings(db, "keywords", shelf, catalog, terms)
            dropped = _postings(db, "dropped", shelf, catalog, terms)
            pending = np.isin(catalog["key"], entries.unsummarized(db, namespace))
            closeness = np.zeros(len(catalog))
            owners, vectors = chunks.of_entries(db, np.sort(catalog["key"][pending])[-_LATEST_PENDING:])
            if owners:
                encoder, vector = self._model.query(db, text)
                np.maximum.at(closeness, catalog.rows(owners), encoder.closeness(vectors, vector))
        # A summary that was deleted leaves its messages pending, and their dropped terms still noted.
        lost = {term: posting(np.union1d(dropped[term].rows, rows[pending[rows]])) for term, (rows, _) in said.items()}
        return Gaps(catalog, said, lost, pending, closeness)

    def said(self, namespace: int, terms: Sequence[str]) -> list[bool]:
        with self._database.read() as db:
            return [bool(entries.postings(db, "keywords", namespace, "archive", term)) for term in terms]

    def open_requests(self, namespace: int) -> dict[int, str]:
        with self._database.read() as db:
            return entries.open_requests(db, namespace)

    def read(self, matches: Matches, rows: Iterable[int]) -> dict[int, tuple[Hit, Span | None]]:
        """The entries at `rows`, each with the span of its chunk that lies nearest to the question."""
        keys = {int(row): int(matches.catalog["key"][row]) for row in rows}
        with self._database.read() as db:
            hits = entries.read(db, keys.values())
            spans = chunks.spans(db, matches.chunk[list(keys)])
        nearest = {row: matches.sentence.get(row) or spans.get(matches.chunk[row]) for row in keys}
        return {row: (hits[key], nearest[row]) for row, key in keys.items() if key in hits}

    def _nearest(self, db: Connection, shelf: Shelf, catalog: Catalog, text: str) -> tuple[Scores, Rows]:
        keys, owners = shelf.chunks(db)
        rows = catalog.rows(owners)
        chosen = rows >= 0
        similarity, chunk = np.full(len(catalog), np.nan), np.zeros(len(catalog), dtype=np.int64)
        if chosen.any():
            encoder, vector = self._model.query(db, text)
            if chosen.sum() >= self._exact_below:
                chosen = np.isin(keys, self._ask_chroma(shelf, keys[chosen], vector))
            cosines = encoder.closeness(shelf.vectors(db, chosen, self._exact_below), vector)
            best = np.argsort(-cosines, kind="stable")[:NEAREST]
            found, first = np.unique(rows[chosen][best], return_index=True)
            similarity[found], chunk[found] = cosines[best[first]], keys[chosen][best[first]]
        return similarity, chunk

    def _sharpen(self, db: Connection, matches: Matches, text: str) -> None:
        """A chunk's vector blurs its sentences. If no word points into the nearest one, try them one by one."""
        if not matches.chunk.any():
            return
        row = int(np.nanargmax(matches.similarity))
        start, end = chunks.spans(db, [matches.chunk[row]])[matches.chunk[row]]
        if end - start < _BLURRED_CHARACTERS or any(row in rows for rows, _ in matches.postings.values()):
            return
        (hit,) = entries.read(db, [matches.catalog["key"][row]]).values()
        spans = [(start + a, start + b) for a, b in sentence_spans(hit.text[start:end])]
        if len(spans) > 1:
            encoder, vector = self._model.query(db, text)
            closeness = encoder.closeness(encoder.passages([hit.text[a:b] for a, b in spans]), vector)
            matches.sentence[row] = spans[closeness.argmax()]
            matches.similarity[row] = max(matches.similarity[row], closeness.max())

    def _ask_chroma(self, shelf: Shelf, in_scope: Rows, vector: Vectors) -> Rows:
        """Chroma's own filter is slow, so over-fetch and filter here. A scope it fails to fill is scanned."""
        wanted = min(NEAREST, len(in_scope))
        for count, namespace in ((2 * NEAREST, None), (_OVER_FETCH_LIMIT, shelf.namespace)):
            if (nearest := self._chroma.nearest(shelf.tier, vector, count, namespace)) is None:
                break
            found = np.intersect1d(nearest, in_scope)
            if len(found) >= wanted:
                return found
        return in_scope


def _postings(
    db: Connection, table: entries.Table, shelf: Shelf, catalog: Catalog, terms: Sequence[str]
) -> dict[str, Posting]:
    found = {}
    for term in terms:
        spellings = shelf.spellings(db, term)
        keys = [key for each in spellings for key in entries.postings(db, table, shelf.namespace, shelf.tier, each)]
        found[term] = posting(catalog.rows(keys))
    return found


def _literal_postings(db: Connection, shelf: Shelf, catalog: Catalog, literal: str) -> dict[str, Posting]:
    """Two terms, so that the exact spelling outranks the same letters in another case."""
    pattern = rf"(?<![A-Za-z](?=[A-Za-z])){re.escape(literal)}(?!(?<=[A-Za-z])[A-Za-z])"
    exact, loose = [], []
    for key, text in entries.containing(db, shelf.namespace, shelf.tier, literal):
        if re.search(pattern, text, re.IGNORECASE):
            loose.append(key)
            if re.search(pattern, text):
                exact.append(key)
    return {literal: posting(catalog.rows(exact)), f"~{literal}": posting(catalog.rows(loose))}
