"""What a process keeps in memory of each namespace, topped up from the store and bounded in bytes."""

import json
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from memengine.embed import Vectors
from memengine.index import fact_segment
from memengine.index.fact_table import FactCache, FactTable
from memengine.index.postings import PostingCache
from memengine.index.sketch import Sketch
from memengine.index.table import EntryTable, Mask, Rows
from memengine.model.arguments import Filter
from memengine.model.results import Tier
from memengine.store import LISTED, Arrays, Snapshot, Version, load_arrays

LAYOUT = 2
"""Raise it when `to_save` gives other arrays. Those that were saved before are then not used."""

_MAX_FIELDS = 16  # of metadata, whose values are kept
_TIER_BYTES = 4_000  # what Python's objects take beside the arrays
_NO_VALUE = -1  # `hash` never returns -1


class TierCache:
    """One tier of one namespace. Call `top_up` first in each snapshot."""

    def __init__(self, namespace: int, tier: Tier, saved: Arrays | None = None) -> None:
        self.namespace = namespace
        self.tier: Tier = tier
        self.chunk_keys: Rows = np.empty(0, dtype=np.int64)
        """In rising order."""
        self._additions = -1
        self._table = EntryTable.empty()
        self._newest_entry = self._newest_chunk = 0
        self.chunk_entries: Rows = np.empty(0, dtype=np.int64)
        self._in_scope: tuple[EntryTable, Rows] | None = None
        self._vectors: Vectors | None = None
        self._filtered: tuple[Mask, EntryTable] | None = None
        self._source_times: NDArray[np.void] | None = None
        self._fields: dict[str, tuple[Rows, Rows]] = {}
        self.sketch: Sketch | None = None
        if saved:
            self._table = EntryTable(
                {name: saved[name] for name in LISTED}, tuple(json.loads(saved["names"].tobytes()))
            )
            self.chunk_keys, self.chunk_entries = saved["chunks"], saved["owners"]
            self._newest_entry, self._newest_chunk = int(saved["key"].max(initial=0)), int(self.chunk_keys[-1:].sum())
            self.sketch = Sketch(saved["centre"], saved["codes"]) if "codes" in saved else None
        self.postings = PostingCache(namespace, tier, self._newest_entry)

    def to_save(self, db: Snapshot) -> Arrays:
        names = np.frombuffer(json.dumps(self._table.speakers).encode(), np.uint8)
        arrays = {**self._table.columns, "chunks": self.chunk_keys, "owners": self.chunk_entries}
        arrays["names"] = names
        return arrays | (vars(Sketch.of(db, self.chunk_keys, self.sketch)) if len(self.chunk_keys) else {})

    @property
    def nbytes(self) -> int:
        arrays = [self.chunk_keys, self.chunk_entries, self._vectors, self._source_times]
        arrays += [array for pair in self._fields.values() for array in pair]
        arrays += self._in_scope[1:] if self._in_scope else []
        tables = self._table.nbytes + (self._filtered[1].nbytes if self._filtered else 0)
        return _TIER_BYTES + self.postings.nbytes + tables + sum(each.nbytes for each in arrays if each is not None)

    def top_up(self, db: Snapshot, additions: int) -> None:
        if additions == self._additions:
            return
        if len(entries := db.entries.listing(self.namespace, self.tier, self._newest_entry)):
            self._table, self._newest_entry = self._table.extended(entries), int(entries["key"][-1])
            self._filtered = None
            self.postings.top_up(db, entries["key"])
        if len(chunks := db.chunks.owners(self.namespace, self.tier, self._newest_chunk, len(self._table))):
            self.chunk_keys = np.concatenate([self.chunk_keys, chunks["key"]])
            self.chunk_entries = np.concatenate([self.chunk_entries, chunks["entry"]])
            self._in_scope, self._newest_chunk = None, int(chunks["key"][-1])
        self._additions = additions

    def table(self, db: Snapshot, filters: Filter, session: int | None, excluded: tuple[int, int]) -> EntryTable:
        """The entries that pass. An item passes if all of its sources do.

        `session` is the key of the filter's. `excluded` has those of a session and of its first message to leave out.
        """
        table = self._table
        if filters == Filter():
            return table
        passing = ~table.mask(table.rows(filters.without))
        if session is not None:
            passing &= table["session"] == session
        if filters.in_context:
            passing &= (table["session"] != excluded[0]) | (table["message"] < excluded[1])
        if filters.since or filters.until:
            passing &= self._within(db, filters)
        for name, value in filters.where.items():
            keys, hashes = self._field(db, name)
            passing &= ~table.mask(table.rows(keys[hashes != _hashed(value)]))
        if passing.all():
            return table
        if self._filtered is None or not np.array_equal(passing, self._filtered[0]):
            self._filtered = passing, table.filtered(passing)
        return self._filtered[1]

    def in_scope(self, table: EntryTable) -> Rows:
        """The positions in `chunk_keys` of the chunks of a table's entries."""
        if self._in_scope is None or self._in_scope[0] is not table:
            self._in_scope = table, np.flatnonzero(table.rows(self.chunk_entries) >= 0)
        return self._in_scope[1]

    def vectors(self, db: Snapshot, positions: Rows, keep_below: int) -> Vectors:
        """The vectors at rising positions of `chunk_keys`. A tier of fewer than `keep_below` keeps all of its own."""
        keys = self.chunk_keys
        if len(keys) >= keep_below:
            self._vectors = None
            return db.chunks.read(keys[positions])
        if self._vectors is None:
            self._vectors = db.chunks.read(keys)
        elif len(self._vectors) < len(keys):
            self._vectors = np.concatenate([self._vectors, db.chunks.read(keys[len(self._vectors) :])])
        return self._vectors if len(positions) == len(keys) else self._vectors[positions]

    def _within(self, db: Snapshot, filters: Filter) -> Mask:
        since = filters.since.timestamp() if filters.since else -np.inf
        until = filters.until.timestamp() if filters.until else np.inf
        if self.tier == "archive":
            return np.asarray((self._table["time"] >= since) & (self._table["time"] < until))
        held = self._source_times
        newest = int(held["key"][-1]) if held is not None and len(held) else 0
        if held is None or newest < self._newest_entry:
            added = db.entries.source_times(self.namespace, newest)
            held = self._source_times = added if held is None else np.concatenate([held, added])
        return self._table.mask(self._table.rows(held["key"][(held["earliest"] >= since) & (held["latest"] < until)]))

    def _field(self, db: Snapshot, name: str) -> tuple[Rows, Rows]:
        """For each source of each entry: the entry's key, and a hash of the source's value for this metadata key."""
        keys, hashes = self._fields.pop(name, (np.empty(0, dtype=np.int64),) * 2)
        if (newest := int(keys[-1]) if len(keys) else 0) < self._newest_entry:

            @lru_cache(maxsize=256)  # the messages of a session tend to share their metadata
            def hashed(metadata: str | None) -> int:
                fields = json.loads(metadata or "{}")
                return _hashed(fields[name]) if name in fields else _NO_VALUE

            sources = db.entries.source_metadata(self.namespace, self.tier, newest)
            added = np.fromiter(((key, hashed(metadata)) for key, metadata in sources), np.dtype((np.int64, 2)))
            keys, hashes = np.concatenate([keys, added[:, 0]]), np.concatenate([hashes, added[:, 1]])
        self._fields = dict([*self._fields.items(), (name, (keys, hashes))][-_MAX_FIELDS:])
        return keys, hashes


class NamespaceCache:
    """Hold `lock` from before a snapshot is taken, so that the cache is never ahead of it."""

    def __init__(self, folder: Path) -> None:
        self.lock, self._folder = threading.Lock(), folder
        self._version: Version | None = None
        self._tiers: dict[Tier, TierCache] = {}
        self._facts = FactCache(0)

    @property
    def nbytes(self) -> int:
        return sum(tier.nbytes for tier in self._tiers.values()) + self._facts.nbytes

    def tier(self, db: Snapshot, version: Version, tier: Tier) -> TierCache:
        self._follow(db, version)
        self._tiers[tier].top_up(db, version.additions)
        return self._tiers[tier]

    def facts(self, db: Snapshot, version: Version) -> FactTable:
        self._follow(db, version)
        return self._facts.table(db, version.additions)

    def to_save(self, db: Snapshot, version: Version) -> dict[str, Sequence[NDArray[Any]]]:
        tiers = ((tier, self.tier(db, version, tier).to_save(db)) for tier in get_args(Tier))
        arrays: dict[str, Sequence[NDArray[Any]]] = {
            f"{tier}/{name}": [own[name]] for tier, own in tiers for name in own
        }
        return arrays | {f"facts/{name}": parts for name, parts in fact_segment.to_save(self._facts.stored(db)).items()}

    def _follow(self, db: Snapshot, version: Version) -> None:
        if (version.key, version.revision) != (self._version and (self._version.key, self._version.revision)):
            saved: defaultdict[str, Arrays] = defaultdict(dict)
            for name, array in (load_arrays(self._folder, db, version, LAYOUT) or {}).items():
                saved[name.partition("/")[0]][name.partition("/")[2]] = array
            self._tiers = {each: TierCache(version.key, each, saved[each]) for each in get_args(Tier)}
            self._facts = FactCache(version.key, saved["facts"])
        self._version = version


class Caches:
    """Past the limit, the least recently used go. The last one to be used stays, whatever its size."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._lock = threading.Lock()
        self._held: OrderedDict[str, tuple[NamespaceCache, int]] = OrderedDict()
        self.nbytes = 0

    @contextmanager
    def use(self, namespace: str) -> Iterator[NamespaceCache]:
        with self._lock:
            cache, _ = self._held.setdefault(namespace, (NamespaceCache(self._folder), 0))
        with cache.lock:
            try:
                yield cache
            finally:
                self._keep(namespace, cache, cache.nbytes)

    def _keep(self, namespace: str, cache: NamespaceCache, size: int) -> None:
        with self._lock:
            self.nbytes += size - self._held.pop(namespace, (cache, 0))[1]
            self._held[namespace] = cache, size
            while self.nbytes > self._max_bytes and len(self._held) > 1:
                self.nbytes -= self._held.popitem(last=False)[1][1]


def _hashed(value: Any) -> int:
    """Equal for equal JSON values, so for 1 and 1.0, but not for 1 and true."""
    canonical = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return hash(json.dumps(canonical, sort_keys=True))
