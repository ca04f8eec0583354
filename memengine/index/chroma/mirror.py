"""Chroma as a copy of the vectors in SQLite. It is given ids and vectors, never text."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar, get_args

import numpy as np

from memengine.embed import Vectors
from memengine.errors import MemengineError, StoreError
from memengine.index.chroma.places import Folder, Server
from memengine.model.results import Progress, Tier
from memengine.store import BusyError, PlacedVector, Snapshot, Store

if TYPE_CHECKING:
    from chromadb import Collection

T = TypeVar("T")

_STEP, _MAX_STEP = 2_000, 20_000  # vectors that are copied under one hold of the lock, as a rule and in bulk
_TURN_SECONDS = 0.25  # how long a search waits for the lock, and for its turn to write
_RETRY_SECONDS = 30  # how long searches leave Chroma alone after it failed
_OUT_OF_STEP = "does not hold what was last written to it"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _State:
    folder: str = ""
    """The name of the copy."""
    edition: int = 0
    upto: int = 0
    """The newest chunk that was copied."""
    writes: int = 0
    dirty: bool = False
    """A write began and did not end. A kill during Chroma's flush can leave damage that does not show."""
    mark: str = ""
    """Also held by Chroma, and new with each write: it tells a copy that was restored, or is another store's."""


class Condition(NamedTuple):
    damage: str | None = None
    to_copy: int = 0
    """Vectors that wait to be copied or deleted."""


class Copied(NamedTuple):
    done: int
    waiting: int


class _ChromaError(Exception):
    """Any failure of Chroma's, which come in many types."""


class _OutOfStepError(_ChromaError):
    """Chroma does not hold what was last written to it."""


class ChromaMirror:
    def __init__(self, store: Store, url: str | None, on_behind: Callable[[], None]) -> None:
        """`on_behind` is called when a search finds more to copy than it can wait for."""
        self._store = store
        self._place = Server(url) if url else Folder(store.folder)
        self._lock = store.lock("chroma")
        self._on_behind = on_behind
        self._retry_at = 0.0
        self._collections: tuple[object, dict[Tier, Collection]] | None = None
        self._asked: set[Tier] = set()
        self._has_warned = self.is_behind = False
        self.batches = 0
        """The indexer's count at the last copy. While they agree, background work need not load Chroma."""

    def sync(self, progress: Progress, *, insist: bool = True, in_bulk: bool = False) -> Iterator[None]:
        """Bring Chroma up to date with SQLite, a step at a time. A server that is down is caught up later."""
        if not self._is_usable():
            return
        with self._store.read() as db:
            goal = db.chunks.newest()  # what others add meanwhile must not keep this caller at work for good
        total = 0
        while insist or time.monotonic() >= self._retry_at:
            try:
                with self._lock.take(None if insist or self.is_behind else 0):
                    left = self._healing(lambda: self._advance(goal, in_bulk))
            except BusyError:
                return  # each change of hands reloads the index, and the next flush or search copies the rest
            if left is None:
                return
            if total := max(total, left and left + _STEP):
                progress("Indexing", total - left, total)
            if not left:
                self.is_behind, self._retry_at = False, 0
                return
            yield

    def progress(self) -> Copied:
        """By the chunks' keys, so deleted ones count too. It is quick."""
        with self._store.read() as db:
            state, edition, newest = self._state(db), db.chunks.edition(), db.chunks.newest()
            start = db.chunks.oldest() - 1 if newest else 0
        upto = min(max(state.upto, start), newest) if self._is_current(state, edition) else start
        return Copied(upto - start, newest - upto)

    def nearest(self, tier: Tier, vector: Vectors, count: int) -> dict[int, float] | None:
        """The cosines of the nearest chunks of all namespaces. None if it cannot say now."""

        def query() -> dict[int, float] | None:
            state = self._usable_state(_TURN_SECONDS, to_load=True)
            if self._left(state) > _STEP:
                self._fall_behind()
                return None
            state = self._step(state, _TURN_SECONDS)
            return self._query(state, tier, vector, count) if state.writes else None

        if time.monotonic() < self._retry_at or not self._is_usable():
            return None
        try:
            with self._lock.take(_TURN_SECONDS):
                return self._healing(query, _TURN_SECONDS)
        except BusyError:
            return None
        except StoreError as error:
            _log.warning("Searches scan the store's own vectors for now. %s", error)
            self._retry_at, self.is_behind = time.monotonic() + _RETRY_SECONDS, True
            return None

    def condition(self) -> Condition:
        """It changes nothing, and so does not load a folder: Chroma writes to one that it opens."""
        with self._lock.take():
            with self._store.read() as db:
                state, edition = self._state(db), db.chunks.edition()
            if not self._is_current(state, edition) or state.dirty:
                return Condition(to_copy=self._left(_State()))
            damage = self._fault(state) if state.writes else None
            return Condition(f"The Chroma index {self._place} {damage}." if damage else None, self._left(state))

    def start_again(self) -> None:
        """Throw the copy away. The next `sync` makes a new one."""
        with self._lock.take():
            self._healing(self._start_afresh)

    def close(self) -> None:
        if self._place.is_open:
            with self._lock.take():
                self._place.close()

    def _is_usable(self) -> bool:
        if not self._place.is_usable and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "This process is a fork of one that had used Chroma, which would hang in it. Searches scan the store's "
                "own vectors, and other processes keep Chroma up to date. Start it with `spawn` to use Chroma here."
            )
        return self._place.is_usable

    def _fault(self, state: _State) -> str | None:
        if isinstance(self._place, Folder):
            return self._place.fault(state.folder, state.mark, thorough=True)
        try:
            with _blamed_on_chroma():
                return None if self._place.held_mark(state.folder) == state.mark else _OUT_OF_STEP
        except _ChromaError as error:
            self._place.close()
            return f"cannot be reached ({error})"

    def _query(self, state: _State, tier: Tier, vector: Vectors, count: int) -> dict[int, float]:
        is_loaded = self._place.is_loaded(state) and self._is_held(state) and tier in self._asked
        with nullcontext() if is_loaded else self._place.changing(state.folder, state.mark, only_loading=True):
            found = self._opened(state)[tier].query(
                query_embeddings=vector[None], n_results=count, include=["distances"]
            )
        self._asked.add(tier)
        (keys,), (distances,) = found["ids"], found["distances"] or [[]]
        return {int(key): 1 - distance for key, distance in zip(keys, distances, strict=True)}

    def _fall_behind(self) -> None:
        if not self.is_behind:
            _log.warning(
                "The Chroma index %s is behind. Until a flush catches it up, searches are slower.", self._place
            )
        self.is_behind = True
        self._on_behind()

    def _healing(self, action: Callable[[], T], timeout: float | None = None) -> T | None:
        """What `action` returns, if need be after a fresh start; or None if the server is down."""
        try:
            try:
                with _blamed_on_chroma():
                    return action()
            except _ChromaError as error:
                # Any error of a folder may be damage. A server that fails is more likely down, or refusing.
                if self._place.is_remote and not isinstance(error, _OutOfStepError):
                    raise
                _log.warning("The Chroma index %s failed (%s). Rebuilding it from SQLite.", self._place, error)
            with _blamed_on_chroma():
                self._start_afresh(timeout)
                return action()
        except _ChromaError as error:
            self._give_up(error)
            return None

    def _give_up(self, error: _ChromaError) -> None:
        self._place.close()
        if not self._place.is_remote:
            raise StoreError(
                f"Cannot rebuild the Chroma index {self._place}: {error}. Nothing is lost; check the "
                "disk's free space and the folder's permissions."
            ) from error
        _log.warning(
            "The Chroma server %s cannot be used (%s). Nothing is lost: searches scan the store's own vectors, and "
            "the server is caught up when it is back. Check that it runs, and `chroma_url`.",
            self._place,
            error,
        )
        self._retry_at, self.is_behind = time.monotonic() + _RETRY_SECONDS, True

    def _advance(self, goal: int, in_bulk: bool) -> int:
        """Take a step, if there is one to take. Returns how many vectors are left."""
        if not self._left(self._usable_state(to_load=False)):
            return 0
        state = self._usable_state(to_load=True)
        # Each step ends with a checksum of the whole graph, so steps grow with it.
        size = min(max(2 * _STEP, self.progress().done // 10), _MAX_STEP) if in_bulk else _STEP
        return self._left(self._step(state, size=size), goal)

    def _step(self, state: _State, timeout: float | None = None, size: int = _STEP) -> _State:
        """Copy and delete some."""
        if not state.folder or not self._left(state):
            return state
        # A server's writes are atomic, and can be sent again.
        self._save(replace(state, dirty=not self._place.is_remote), timeout=timeout)
        mark = uuid.uuid4().hex
        with self._place.changing(state.folder, mark):
            collections = self._opened(state)
            with self._store.read() as db:
                rows, stale = db.chunks.after(state.upto, size), db.chunks.stale(_STEP)
            batch = self._place.client(state.folder, state).get_max_batch_size()
            for tier, collection in collections.items():
                self._write(collection, [row for row in rows if row.tier == tier], stale, batch)
            collections["archive"].modify(metadata={"mark": mark})
        state = replace(state, upto=rows[-1].key if rows else state.upto, writes=state.writes + 1, mark=mark)
        self._save(state, stale)
        self._place.wrote(state)
        return state

    def _write(self, collection: "Collection", rows: list[PlacedVector], stale: list[int], batch: int) -> None:
        for start in range(0, len(stale), batch):
            collection.delete(ids=[str(key) for key in stale[start : start + batch]])
        for some in (rows[start : start + batch] for start in range(0, len(rows), batch)):
            collection.upsert(ids=[str(row.key) for row in some], embeddings=np.array([row.vector for row in some]))
            self._place.filled(collection)

    def _left(self, state: _State, goal: int | None = None) -> int:
        """How many vectors wait to be deleted or copied. Once the chunk `goal` is in, no more count as waiting."""
        with self._store.read() as db:
            new = db.chunks.count_after(state.upto) if goal is None or state.upto < goal else 0
            return new + len(db.chunks.stale(_STEP + 1)) * bool(state.folder)

    def _state(self, db: Snapshot) -> _State:
        return _State(**db.meta.get(self._place.key, {}))

    def _is_current(self, state: _State, edition: int) -> bool:
        """A copy that was written with no mark is from a release that neither sealed nor scrubbed its files."""
        return bool(state.folder) and state.edition == edition and bool(state.mark or not state.writes)

    def _usable_state(self, timeout: float | None = None, *, to_load: bool) -> _State:
        with self._store.read() as db:
            state, edition, newest = self._state(db), db.chunks.edition(), db.chunks.newest()
        if not self._is_current(state, edition):
            return self._start_afresh(timeout) if newest or state.folder else state
        fault = "was cut short" if state.dirty else None
        if state.writes and not fault:
            # Damaged files can crash Chroma's core or mislead it, so all of them are read before it loads them.
            fault = self._place.fault(state.folder, state.mark, thorough=to_load and not self._place.is_loaded(state))
        if fault:
            _log.warning("The Chroma index %s %s. Rebuilding it from SQLite.", self._place, fault)
            return self._start_afresh(timeout)
        return state

    def _start_afresh(self, timeout: float | None = None) -> _State:
        with self._store.read() as db:
            old, edition = self._state(db), db.chunks.edition()
        if old.folder and not self._place.is_remote:
            self._save(replace(old, edition=-1), timeout=timeout)  # a half-deleted copy is then no damage
        self._place.discard(old.folder)
        self._save(state := _State(folder=uuid.uuid4().hex[:12], edition=edition), timeout=timeout)
        return state

    def _is_held(self, state: _State) -> bool:
        """Whether `_collections` are those of the client that is open."""
        return self._collections is not None and self._collections[0] == (
            self._place.client(state.folder, state),
            state,
        )

    def _opened(self, state: _State) -> dict[Tier, "Collection"]:
        if self._collections is None or self._place.is_remote or not self._is_held(state):
            client = self._place.client(state.folder, state)
            collections = {tier: self._place.collection(client, state.folder, tier) for tier in get_args(Tier)}
            if (collections["archive"].metadata or {}).get("mark", "") != state.mark:
                raise _OutOfStepError(f"it {_OUT_OF_STEP}")
            self._collections, self._asked = ((client, state), collections), set()
        return self._collections[1]

    def _save(self, state: _State, deleted: list[int] | None = None, timeout: float | None = None) -> None:
        with self._store.write(timeout) as db:
            db.meta.put(self._place.key, asdict(state))
            if deleted:
                db.chunks.drop_stale(deleted)
                # The store's copies in other places will never hear of these, so they have to start again.
                for key in set(db.meta.keys("chroma")) - {self._place.key}:
                    db.meta.put(key, {**db.meta.get(key), "edition": -1})


@contextmanager
def _blamed_on_chroma() -> Iterator[None]:
    try:
        yield
    except (MemengineError, _ChromaError):
        raise
    except BaseException as error:
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":  # from its Rust core
            raise _ChromaError(str(error) or "it does not answer") from error
        raise
