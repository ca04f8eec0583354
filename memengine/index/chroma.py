"""Chroma as a copy of the vectors in SQLite. It is given ids, vectors and namespace numbers, never text."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, TypeVar, get_args

from filelock import Timeout

from memengine.embed import Vectors
from memengine.errors import MemengineError, StoreError
from memengine.index.chroma_places import Folder, Server
from memengine.models import Progress, Tier
from memengine.store import chunks
from memengine.store.database import Database, get_meta, meta_keys, set_meta

if TYPE_CHECKING:
    from chromadb import Collection

T = TypeVar("T")

_STEP = 2_000  # vectors that are copied under one hold of the lock; a search copies no more than one step
_TURN_SECONDS = 0.5  # how long a search waits for the lock
_RETRY_SECONDS = 30  # how long searches leave a server alone after it failed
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


class _ChromaError(Exception):
    """Any failure of Chroma's, which come in many types."""


class _OutOfStepError(_ChromaError):
    """Chroma does not hold what was last written to it."""


class ChromaMirror:
    def __init__(self, database: Database, url: str | None, on_behind: Callable[[], None]) -> None:
        """`on_behind` is called when a search finds more to copy than it can wait for."""
        self._database = database
        self._place = Server(url) if url else Folder(database.folder)
        self._lock = database.lock("chroma")
        self._on_behind = on_behind
        self._retry_at = 0.0
        self._collections: tuple[object, dict[Tier, Collection]] | None = None
        self.is_behind = False

    def sync(self, progress: Progress, *, insist: bool = True) -> Iterator[None]:
        """Bring Chroma up to date with SQLite, a step at a time. A server that is down is caught up later."""
        total = 0
        while insist or time.monotonic() >= self._retry_at:
            with self._lock:
                left = self._healing(self._step)
            if left is None:
                return
            if total := max(total, left and left + _STEP):
                progress("Indexing", total - left, total)
            if not left:
                self.is_behind, self._retry_at = False, 0
                return
            yield

    def nearest(self, tier: Tier, vector: Vectors, count: int, namespace: int | None) -> dict[int, float] | None:
        """The nearest chunks' cosines: of one namespace, or much faster of them all. None if it cannot say now."""

        def query() -> dict[int, float] | None:
            state = self._usable_state()
            if left := self._left(state):
                if left > _STEP or self._step():
                    self._fall_behind()
                    return None
                state = self._usable_state()
            found = self._opened(state)[tier].query(
                query_embeddings=vector[None],
                n_results=count,
                where=None if namespace is None else {"namespace": namespace},
                include=["distances"],
            )
            (keys,), (distances,) = found["ids"], found["distances"] or [[]]
            return {int(key): 1 - distance for key, distance in zip(keys, distances, strict=True)}

        if time.monotonic() < self._retry_at:
            return None
        try:
            with self._lock.acquire(_TURN_SECONDS):
                return self._healing(query)
        except Timeout:
            return None

    def start_again(self) -> None:
        """Throw the copy away. The next `sync` makes a new one."""
        with self._lock:
            self._healing(self._start_afresh)

    def close(self) -> None:
        if self._place.is_open:
            with self._lock:
                self._place.close()

    def _fall_behind(self) -> None:
        if not self.is_behind:
            _log.warning(
                "The Chroma index %s is behind. Until a flush catches it up, searches are slower.", self._place
            )
        self.is_behind = True
        self._on_behind()

    def _healing(self, action: Callable[[], T]) -> T | None:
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
                self._start_afresh()
                return action()
        except _ChromaError as error:
            self._give_up(error)
            return None

    def _give_up(self, error: _ChromaError) -> None:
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
        self._place.close()
        self._retry_at, self.is_behind = time.monotonic() + _RETRY_SECONDS, True

    def _step(self) -> int:
        """Copy and delete some. Returns how many are left."""
        state = self._usable_state()
        if not self._left(state):
            return 0
        collections = self._opened(state)
        with self._database.read() as db:
            step = min(_STEP, self._place.client(state.folder, state).get_max_batch_size())
            rows, stale = chunks.after(db, state.upto, step), chunks.stale(db, step)
        # A server's writes are atomic, and can be sent again.
        self._save(replace(state, dirty=not self._place.is_remote))
        for tier, collection in collections.items():
            if stale:
                collection.delete(ids=[str(key) for key in stale])
            if own := [row for row in rows if row["tier"] == tier]:
                collection.upsert(
                    ids=[str(row["key"]) for row in own],
                    embeddings=chunks.decode([row["vector"] for row in own]),
                    metadatas=[{"namespace": row["namespace"]} for row in own],
                )
        mark = uuid.uuid4().hex
        collections["archive"].modify(metadata={"mark": mark})
        state = replace(state, upto=rows[-1]["key"] if rows else state.upto, writes=state.writes + 1, mark=mark)
        self._save(state, stale)
        self._place.wrote(state)
        return self._left(state)

    def _left(self, state: _State) -> int:
        with self._database.read() as db:
            return chunks.count_after(db, state.upto) + len(chunks.stale(db, _STEP + 1)) * bool(state.folder)

    def _usable_state(self) -> _State:
        with self._database.read() as db:
            state = _State(**get_meta(db, self._place.key, {}))
            edition, newest = chunks.edition(db), chunks.newest(db)
        if not state.folder:
            return self._start_afresh() if newest else state
        if state.edition != edition:
            return self._start_afresh()
        if state.dirty or (state.writes and not self._place.holds(state.folder)):
            _log.warning("The Chroma index %s is missing or was cut short. Rebuilding it.", self._place)
            return self._start_afresh()
        return state

    def _start_afresh(self) -> _State:
        with self._database.read() as db:
            old, edition = _State(**get_meta(db, self._place.key, {})), chunks.edition(db)
        self._place.discard(old.folder)
        self._save(state := _State(folder=uuid.uuid4().hex[:12], edition=edition))
        return state

    def _opened(self, state: _State) -> dict[Tier, "Collection"]:
        client = self._place.client(state.folder, state)
        if self._place.is_remote or self._collections is None or self._collections[0] != (client, state):
            collections = {
                tier: client.get_or_create_collection(
                    self._place.collection_name(state.folder, tier),
                    configuration={"hnsw": {"space": "cosine"}},
                    embedding_function=None,
                )
                for tier in get_args(Tier)
            }
            if (collections["archive"].metadata or {}).get("mark", "") != state.mark:
                raise _OutOfStepError("it does not hold what was last written to it")
            self._collections = (client, state), collections
        return self._collections[1]

    def _save(self, state: _State, deleted: list[int] | None = None) -> None:
        with self._database.write() as db:
            set_meta(db, self._place.key, asdict(state))
            if deleted:
                chunks.drop_stale(db, deleted)
                # The store's copies in other places will never hear of these, so they have to start again.
                for key in set(meta_keys(db, "chroma")) - {self._place.key}:
                    set_meta(db, key, {**get_meta(db, key), "edition": -1})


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
