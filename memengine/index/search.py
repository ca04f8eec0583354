"""Asking the indexes: which entries hold a question's terms, and which lie near its vector."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import TypeVar, get_args

import numpy as np

from memengine.config import Settings
from memengine.embed import Vectors
from memengine.errors import NotFoundError
from memengine.index import keywords
from memengine.index.analysis import catch_up_tags, has_stale_tags, to_hit
from memengine.index.cache import Caches, NamespaceCache, TierCache
from memengine.index.chroma.mirror import ChromaMirror
from memengine.index.embedder import StoreEmbedder
from memengine.index.fact_table import FactTable
from memengine.index.indexer import Indexer
from memengine.index.matches import Matches, Posting, UncoveredTerms
from memengine.index.reading import READER_VERSION
from memengine.index.sparse import Sparse
from memengine.index.table import EntryTable, Mask, Rows, Scores
from memengine.model.arguments import Filter
from memengine.model.results import Hit, Tier
from memengine.store import Snapshot, Store, Version
from memengine.tagging import labels, wording
from memengine.tagging.labels import Odds
from memengine.text.sentences import Span, sentence_spans

T = TypeVar("T")

NEAREST = 400
"""How many chunks a vector search returns. Chroma and the exact scan return as many, so they rank alike."""
_MAX_OVER_FETCH, _OVER_FETCH_MARGIN = 6_400, 1.3
_SCAN_STEP = 500  # vectors that are read from the store at a time; few enough to stay in the processor's cache
_MAX_PENDING_COMPARED = 256
_MIN_RESCORED_CHARACTERS = 250


class _BehindError(Exception):
    """Some entries wait for their tags, vectors or facts."""


class Index:
    def __init__(self, store: Store, indexer: Indexer, chroma: ChromaMirror, settings: Settings) -> None:
        self._store, self._indexer, self._background = store, indexer, settings.background
        self._nearest = NearestChunks(chroma, settings)
        self.caches = Caches(store.folder, settings.cache_mb * 2**20)

    def search(self, namespace: str, run: Callable[["Search"], T]) -> T:
        """What `run` makes of one snapshot, in which all that was added can be found."""

        def attempt(*, must_be_current: bool) -> T:
            with self.caches.use(namespace) as cache, self._store.read() as db:
                keywords.require(db)
                version = db.meta.version(namespace)
                if must_be_current and _is_behind(db, version.key):
                    raise _BehindError
                return run(Search(db, namespace, version, cache, self._indexer.embedder, self._nearest))

        try:
            return keywords.with_keywords(self._store, lambda: attempt(must_be_current=not self._store.is_read_only))
        except _BehindError:
            self._catch_up(namespace)
        return keywords.with_keywords(self._store, lambda: attempt(must_be_current=False))

    def facts(self, namespace: str, run: Callable[[Snapshot, int, FactTable], T]) -> T:
        """What `run` makes of the namespace's key and facts as they are. It loads no model and writes nothing."""
        with self.caches.use(namespace) as cache, self._store.read() as db:
            version = db.meta.version(namespace)
            return run(db, version.key, cache.facts(db, version))

    def _catch_up(self, namespace: str) -> None:
        with self._store.read() as db:
            key = db.archive.namespace_key(namespace)
        catch_up_tags(self._store, key, wait=not self._background)
        for tier in get_args(Tier):
            self._indexer.catch_up(key, tier, all_of_it=not self._background)
        self._indexer.facts.catch_up(key, all_of_it=not self._background)


def _is_behind(db: Snapshot, namespace: int) -> bool:
    lacks_vectors = any(db.chunks.to_embed(namespace, tier, 1) for tier in get_args(Tier))
    return lacks_vectors or has_stale_tags(db, namespace) or bool(db.facts.unread(namespace, READER_VERSION, 1))


class NearestChunks:
    """By an exact scan; in a large scope by Chroma, or else by a scan of those that the tier's sketch has chosen."""

    def __init__(self, chroma: ChromaMirror, settings: Settings) -> None:
        self._chroma = chroma
        self._exact_below = settings.exact_below
        # Loading Chroma takes longer than a scan, so a process that asks only one question is spared it.
        self._scans_first = not (settings.chroma_url or "exact_below" in settings.model_fields_set)
        self._scanned: set[Tier] = set()
        self._max_bytes = settings.cache_mb * 2**20

    def find(self, db: Snapshot, cache: TierCache, in_scope: Rows, vector: Vectors) -> tuple[Rows, Vectors]:
        """Of some rising positions in `cache.chunk_keys`, the nearest with their cosines, best first."""
        found = None
        if len(in_scope) >= self._exact_below:
            # A local Chroma holds all of the store's vectors in memory.
            is_too_large = self._scans_first and cache.sketch and db.chunks.newest() * vector.nbytes > self._max_bytes
            found = None if is_too_large else self._ask_chroma(cache, in_scope, vector)
            in_scope = cache.sketch.shortlist(in_scope, vector) if cache.sketch and not found else in_scope
        positions, cosines = found or (in_scope, self._scan(db, cache, in_scope, vector))
        if len(positions) > NEAREST:
            close = cosines >= np.partition(cosines, -NEAREST)[-NEAREST]
            positions, cosines = positions[close], cosines[close]
        best = np.lexsort((positions, -cosines))[:NEAREST]
        return positions[best], cosines[best]

    def _scan(self, db: Snapshot, cache: TierCache, positions: Rows, vector: Vectors) -> Vectors:
        steps = 1 if len(cache.chunk_keys) < self._exact_below else ceil(len(positions) / _SCAN_STEP)
        # Not BLAS: its threads would go on spinning, in the way of the model's.
        parts = (cache.vectors(db, part, self._exact_below) for part in np.array_split(positions, steps))
        return np.concatenate([np.vecdot(vectors, vector) for vectors in parts])

    def _ask_chroma(self, cache: TierCache, in_scope: Rows, vector: Vectors) -> tuple[Rows, Vectors] | None:
        """Chroma's own filter is slow, so over-fetch and filter here. A scope that it fails to fill is scanned."""
        if self._scans_first and cache.tier not in self._scanned:
            self._scanned.add(cache.tier)
            return None
        keys = cache.chunk_keys[in_scope] if len(in_scope) < len(cache.chunk_keys) else cache.chunk_keys
        count = ceil(NEAREST * (1 + _OVER_FETCH_MARGIN * (len(cache.chunk_keys) / len(keys) - 1)))
        while count <= _MAX_OVER_FETCH and (answer := self._chroma.nearest(cache.tier, vector, count)):
            found, cosines = np.array(list(answer), dtype=np.int64), np.array(list(answer.values()), dtype=np.float32)
            at = np.minimum(np.searchsorted(keys, found), len(keys) - 1)
            if (ours := keys[at] == found).sum() >= min(NEAREST, len(keys)):
                return in_scope[at[ours]], cosines[ours]
            count *= 4
        return None


@dataclass(frozen=True)
class Search:
    """One namespace in one snapshot."""

    db: Snapshot
    namespace: str
    version: Version
    cache: NamespaceCache
    embedder: StoreEmbedder
    nearest: NearestChunks
    _tables: dict[Tier, tuple[Filter, EntryTable]] = field(default_factory=dict)

    def matches(self, tier: Tier, filters: Filter, text: str, terms: Sequence[str]) -> Matches:
        """A `text` with no terms, such as `NOT` or `"`, is looked for as it stands."""
        cache, table = self._scope(tier, filters)
        postings = cache.postings.of(self.db, terms, table)
        matches = Matches(table, postings or self._literal(tier, table, text))
        if len(in_scope := cache.in_scope(table)):
            matches = self._with_nearest(matches, cache, in_scope, text)
            self._rescore_by_sentence(matches, text)
        return matches

    def uncovered(self, filters: Filter, text: str, terms: Sequence[str], shown: Sequence[int]) -> UncoveredTerms:
        """`shown` are the keys of the messages whose items are."""
        db, (cache, table) = self.db, self._scope("archive", filters)
        said = cache.postings.of(db, terms, table)
        sources, dropped = np.unique(table.rows(shown, "message")), {}
        for term, posting in said.items():
            keys = []
            if len(holders := table["key"][sources[posting.holds(sources)]]):
                keys = db.entries.dropped_from(self.version.key, holders, cache.postings.spellings(db, term))
            dropped[term] = Posting.of(table, table.rows(keys))
        pending, closeness = table.mask(table.rows(db.entries.unsummarized(self.version.key))), Sparse.of()
        if pending.any():
            owners, vectors = db.chunks.of_entries(np.sort(table["key"][pending])[-_MAX_PENDING_COMPARED:])
            if owners:
                embedder, vector = self.embedder.query(db, text)
                closeness = Sparse.of(table.rows(owners), embedder.closeness(vectors @ vector, vector))
        return UncoveredTerms(table, said, dropped, pending, closeness)

    def read(self, matches: Matches, rows: Rows, scores: Scores) -> list[tuple[Hit, Span | None]]:
        """The entries at `rows`, each with its score and the span of its chunk that lies nearest to the question."""
        keys, chunks = matches.table["key"][rows].tolist(), matches.chunk[rows].tolist()
        entries, spans = self.db.entries.read(keys), self.db.chunks.spans(chunks)
        # Among chunks that have nothing to do with the question, the nearest is a matter of chance.
        nearest = (
            (matches.sentence.get(row) or spans.get(chunk)) if similarity > 0 else None
            for row, chunk, similarity in zip(rows.tolist(), chunks, matches.similarity[rows].tolist(), strict=True)
        )
        hits = map(to_hit, map(entries.__getitem__, keys), scores.tolist())
        return list(zip(hits, nearest, strict=True))

    def facts(self, filters: Filter) -> tuple[FactTable, Mask | None]:
        """The namespace's facts, and which of them pass, unless all do. One in the reader's context still holds."""
        facts, filters = self.cache.facts(self.db, self.version), replace(filters, in_context=None)
        if filters == Filter():
            return facts, None
        passing = self._scope("archive", filters)[1].rows(facts["message"], "message") >= 0
        return facts, None if passing.all() else passing

    def speaker_terms(self, filters: Filter) -> set[str]:
        return self._scope("archive", filters)[1].speaker_terms

    def is_english(self) -> bool:
        """Whether the store's embedder is known to read English only."""
        heads = self.embedder.current(self.db).heads
        return heads is not None and not heads.is_multilingual

    def tagged(self, text: str) -> tuple[Odds, Vectors | None]:
        """What the tagger says of a question, and its vector as facts have theirs, if they have any."""
        logits = wording.logits([text])
        if not self.cache.facts(self.db, self.version)["vector"].shape[1]:
            return labels.softmax(logits)[0], None
        embedder, vector = self.embedder.query(self.db, text)
        if (heads := embedder.heads) is None:
            return labels.softmax(logits)[0], None
        centred = heads.centred(vector[None])
        return heads.odds(centred, logits, [heads.is_multilingual and wording.is_foreign(text)])[0], centred[0]

    def _scope(self, tier: Tier, filters: Filter) -> tuple[TierCache, EntryTable]:
        cache = self.cache.tier(self.db, self.version, tier)
        if tier not in self._tables or self._tables[tier][0] != filters:
            session = self.db.archive.find_session(self.namespace, filters.session) if filters.session else None
            key = None if filters.session is None else session.key if session else 0
            self._tables[tier] = filters, cache.table(self.db, filters, key, self._excluded(filters))
        return cache, self._tables[tier][1]

    def _excluded(self, filters: Filter) -> tuple[int, int]:
        name, start = filters.in_context or (None, None)
        if name is None or (session := self.db.archive.find_session(self.namespace, name)) is None:
            return 0, 0
        if start is None:
            return session.key, 0
        if (first := self.db.archive.find_message(session, start)) is None:
            raise NotFoundError(f"Session {name!r:.80} has no message with the id {start!r:.80}. Check exclude_from.")
        return session.key, first.key

    def _with_nearest(self, matches: Matches, cache: TierCache, in_scope: Rows, text: str) -> Matches:
        embedder, vector = self.embedder.query(self.db, text)
        positions, cosines = self.nearest.find(self.db, cache, in_scope, vector)
        rows, first = np.unique(matches.table.rows(cache.chunk_entries[positions]), return_index=True)
        similarity = Sparse(rows, embedder.closeness(cosines[first], vector).astype(np.float64), np.nan)
        return replace(matches, similarity=similarity, chunk=Sparse(rows, cache.chunk_keys[positions[first]]))

    def _rescore_by_sentence(self, matches: Matches, text: str) -> None:
        """A chunk's vector blurs its sentences.

        If the nearest chunk shares no term, compare its sentences one by one.
        """
        similarities = matches.similarity.values
        row = int(matches.similarity.rows[best := similarities.argmax()])
        ((start, end),) = self.db.chunks.spans([matches.chunk.values[best]]).values()
        if end - start < _MIN_RESCORED_CHARACTERS or any(each.holds(row) for each in matches.postings.values()):
            return
        (hit,) = map(to_hit, self.db.entries.read([matches.table["key"][row]]).values())
        spans = [(start + a, start + b) for a, b in sentence_spans(hit.text[start:end])]
        if len(spans) > 1:
            embedder, vector = self.embedder.query(self.db, text)
            closeness = embedder.closeness(embedder.passages([hit.text[a:b] for a, b in spans]) @ vector, vector)
            matches.sentence[row] = spans[closeness.argmax()]
            similarities[best] = max(similarities[best], closeness.max())

    def _literal(self, tier: Tier, table: EntryTable, literal: str) -> dict[str, Posting]:
        """Two terms, so that the exact spelling outranks the same letters in another case."""
        pattern = rf"(?<![A-Za-z](?=[A-Za-z])){re.escape(literal)}(?!(?<=[A-Za-z])[A-Za-z])"
        exact, loose = [], []
        for key, text in self.db.entries.containing(self.version.key, tier, literal):
            if re.search(pattern, text, re.IGNORECASE):
                loose.append(key)
                if re.search(pattern, text):
                    exact.append(key)
        return {literal: Posting.of(table, table.rows(exact)), f"~{literal}": Posting.of(table, table.rows(loose))}
