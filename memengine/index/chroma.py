"""Chroma as a copy of the vectors in SQLite. It is given ids, vectors and namespace numbers, never text."""

import logging
import os
import shutil
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, get_args

from memengine.embed import Vectors
from memengine.errors import MemengineError, StoreError
from memengine.models import Tier
from memengine.store import chunks
from memengine.store.database import Database, get_meta, set_meta

if TYPE_CHECKING:
    from chromadb import Collection
    from chromadb.api import ClientAPI

T = TypeVar("T")

_log = logging.getLogger(__name__)
# Chroma shares one system between all of a process's clients of a folder, so there is one client a store.
_clients: dict[Path, tuple["_State", "ClientAPI"]] = {}


@dataclass(frozen=True)
class _State:
    folder: str = ""
    edition: int = 0
    upto: int = 0
    """The newest chunk that was copied."""
    writes: int = 0
    dirty: bool = False
    """A write began and did not end. A kill during Chroma's flush can leave damage that does not show."""


class ChromaMirror:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._root = database.folder / "chroma"
        self._lock = database.lock("chroma")

    def sync(self) -> None:
        """Bring Chroma up to date with SQLite."""
        self._healing(self._catch_up)

    def nearest(self, tier: Tier, vector: Vectors, count: int, namespace: int | None) -> list[int]:
        """The keys of the nearest chunks: of one namespace, or much faster of them all."""

        def query() -> list[int]:
            found = _collection(self._client(self._catch_up()), tier).query(
                query_embeddings=vector[None],
                n_results=count,
                where=None if namespace is None else {"namespace": namespace},
                include=[],
            )
            return [int(key) for key in found["ids"][0]]

        return self._healing(query)

    def close(self) -> None:
        if self._root in _clients:
            with self._lock:
                self._disconnect()

    def _healing(self, action: Callable[[], T]) -> T:
        with self._lock:
            try:
                return action()
            except MemengineError:
                raise
            except Exception as error:  # noqa: BLE001 - damage surfaces as errors of many types
                _log.warning("The Chroma index in %s failed (%s). Rebuilding it from SQLite.", self._root, error)
            self._save(_State())
            try:
                return action()
            except Exception as error:
                raise StoreError(
                    f"Cannot rebuild the Chroma index in {self._root}: {error}. Nothing is lost; check the "
                    "disk's free space and the folder's permissions."
                ) from error

    def _catch_up(self) -> _State:
        with self._database.read() as db:
            state = _State(**get_meta(db, "chroma", {}))
            edition, newest, stale = chunks.edition(db), chunks.newest(db), chunks.stale(db, 1)
        if not newest and not state.folder:
            return state
        if not state.folder or state.edition != edition:
            state = self._start_afresh(edition)
        elif state.dirty or not (self._root / state.folder / "chroma.sqlite3").exists():
            _log.warning("The Chroma index in %s is missing or was cut short. Rebuilding it.", self._root)
            state = self._start_afresh(edition)
        elif newest <= state.upto and not stale:
            return state
        client = self._client(state)
        self._save(replace(state, dirty=True))
        self._delete_stale(client)
        state = replace(state, upto=self._copy(client, state.upto), writes=state.writes + 1)
        self._save(state)
        _clients[self._root] = state, client
        return state

    def _copy(self, client: "ClientAPI", upto: int) -> int:
        while True:
            with self._database.read() as db:
                rows = chunks.after(db, upto, client.get_max_batch_size())
            if not rows:
                return upto
            for tier in get_args(Tier):
                if own := [row for row in rows if row["tier"] == tier]:
                    _collection(client, tier).add(
                        ids=[str(row["key"]) for row in own],
                        embeddings=chunks.decode([row["vector"] for row in own]),
                        metadatas=[{"namespace": row["namespace"]} for row in own],
                    )
            upto = rows[-1]["key"]

    def _delete_stale(self, client: "ClientAPI") -> None:
        while True:
            with self._database.read() as db:
                keys = chunks.stale(db, client.get_max_batch_size())
            if not keys:
                return
            for tier in get_args(Tier):
                _collection(client, tier).delete(ids=[str(key) for key in keys])
            with self._database.write() as db:
                chunks.drop_stale(db, keys)

    def _start_afresh(self, edition: int) -> _State:
        # Chroma remembers a path for the life of a process, so a rebuild takes a new one.
        self._disconnect()
        if self._root.exists():
            shutil.rmtree(self._root)
        return _State(folder=uuid.uuid4().hex[:12], edition=edition)

    def _client(self, state: _State) -> "ClientAPI":
        # Chroma caches its index per process: after another process writes, only a new client sees the rows.
        if self._root in _clients and _clients[self._root][0] != state:
            self._disconnect()
        if self._root not in _clients:
            os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # chromadb loads ONNX Runtime
            import chromadb

            settings = chromadb.config.Settings(anonymized_telemetry=False)
            _clients[self._root] = state, chromadb.PersistentClient(self._root / state.folder, settings)
        return _clients[self._root][1]

    def _disconnect(self) -> None:
        if self._root in _clients:
            _clients.pop(self._root)[1].close()  # type: ignore[attr-defined]

    def _save(self, state: _State) -> None:
        with self._database.write() as db:
            set_meta(db, "chroma", asdict(state))


def _collection(client: "ClientAPI", tier: Tier) -> "Collection":
    return client.get_or_create_collection(tier, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None)
