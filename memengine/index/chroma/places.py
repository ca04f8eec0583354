"""Where Chroma keeps a store's vectors: in a folder of the store, or in a server."""

import hashlib
import os
import shutil
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from memengine.concurrency import in_thread
from memengine.index.chroma.files import Files
from memengine.model.results import Tier

if TYPE_CHECKING:
    from chromadb import Collection
    from chromadb.api import ClientAPI

ANSWER_SECONDS = 5.0
_WRITE_SECONDS = 120.0
_SYNC_ROWS = 1_000  # Chroma writes its graph out after so many changes, and keeps the rest in its log
# A graph is built for every vector, and asked seldom. So it is built with little care, and searched the more widely.
_GRAPH = {"space": "cosine", "ef_construction": 32, "ef_search": 1_600}
# Chroma shares one system between all of a process's clients of a folder, so there is one client a store.
_clients: dict[Path, tuple[Hashable, "ClientAPI"]] = {}
_users: set[int] = set()  # the process that has run Chroma's core


class Folder:
    """A copy is a folder under `chroma/`. Chroma remembers a path for the life of a process, so none is used twice."""

    key = "chroma"
    is_remote = False

    def __init__(self, store: Path) -> None:
        self._root = store / "chroma"

    def __str__(self) -> str:
        return f"in {self._root}"

    @property
    def is_usable(self) -> bool:
        """Chroma's core hangs in a fork of a process that has used it: its threads are gone."""
        return _users <= {os.getpid()}

    def fault(self, copy: str, mark: str, *, thorough: bool = False) -> str | None:
        """Why the copy is not as the write with this mark left it."""
        return Files(self._root / copy).fault(mark, thorough=thorough)

    def is_loaded(self, version: Hashable) -> bool:
        return self._root in _clients and _clients[self._root][0] == version

    def collection(self, client: "ClientAPI", copy: str, tier: Tier) -> "Collection":
        # Until its graph has been written out once, Chroma makes a new one, with a dump of our heap, at each opening.
        return _collection(client, tier, sync_threshold=1)

    def filled(self, collection: "Collection") -> None:
        if collection.configuration_json["hnsw"]["sync_threshold"] != _SYNC_ROWS:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of its own configuration
                collection.modify(configuration={"hnsw": {"sync_threshold": _SYNC_ROWS}})

    @contextmanager
    def changing(self, copy: str, mark: str, *, only_loading: bool = False) -> Iterator[None]:
        """Around whatever may change the copy's files."""
        for folder in (self._root, self._root / copy):
            folder.mkdir(mode=0o700, exist_ok=True)
            folder.chmod(0o700)
        with Files(self._root / copy).changing(mark, only_loading=only_loading):
            yield

    def client(self, copy: str, version: Hashable) -> "ClientAPI":
        # Chroma caches its index per process: after another process writes, only a new client sees the rows.
        if not self.is_loaded(version):
            from memengine.index.chroma.client import open_folder

            self.close()
            _users.add(os.getpid())
            _clients[self._root] = version, open_folder(self._root / copy)
        return _clients[self._root][1]

    def wrote(self, version: Hashable) -> None:
        _clients[self._root] = version, _clients[self._root][1]

    def discard(self, copy: str) -> None:
        self.close()
        if self._root.is_dir():
            for entry in self._root.iterdir():  # the folder itself may be a link to another disk
                shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        else:
            self._root.unlink(missing_ok=True)

    @property
    def is_open(self) -> bool:
        return self._root in _clients and self.is_usable

    def close(self) -> None:
        if self.is_open:
            _clients.pop(self._root)[1].close()  # type: ignore[attr-defined]


class Server:
    """A copy is a pair of collections with a random name, so that stores can share a server."""

    is_remote = is_usable = True

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._client: ClientAPI | None = None
        self.key = f"chroma:{hashlib.sha256(self._url.encode()).hexdigest()[:16]}"

    def __str__(self) -> str:
        return f"at {self._url}"

    def fault(self, copy: str, mark: str, *, thorough: bool = False) -> str | None:
        return None  # it shows when the server is asked

    def is_loaded(self, version: Hashable) -> bool:
        return False

    def collection(self, client: "ClientAPI", copy: str, tier: Tier) -> "Collection":
        return _collection(client, self._name(copy, tier))

    def filled(self, collection: "Collection") -> None:
        """How it keeps its files is the server's affair."""

    @contextmanager
    def changing(self, copy: str, mark: str, *, only_loading: bool = False) -> Iterator[None]:
        """A write may take long. A search does not wait that long for a server that has frozen."""
        session = self.client(copy)._server._session  # type: ignore[attr-defined]
        session.timeout = ANSWER_SECONDS if only_loading else _WRITE_SECONDS
        try:
            yield
        finally:
            session.timeout = ANSWER_SECONDS

    def held_mark(self, copy: str) -> str:
        """The mark of the last write that it holds. Asking creates nothing."""
        from memengine.index.chroma.client import NotFoundError

        try:
            found = [self.client(copy).get_collection(self._name(copy, tier)) for tier in ("archive", "summaries")]
        except NotFoundError:
            return ""
        return str((found[0].metadata or {}).get("mark", ""))

    def client(self, copy: str, version: Hashable = None) -> "ClientAPI":
        # Chroma's client would wait for a silent server for good, and has no setting for that.
        if self._client is None:
            from memengine.index.chroma.client import connect

            client = in_thread(lambda: connect(self._url)).result(ANSWER_SECONDS)
            client._server._session.timeout = ANSWER_SECONDS  # type: ignore[attr-defined]
            self._client = client
        return self._client

    def wrote(self, version: Hashable) -> None:
        """A server shows every client the same."""

    def discard(self, copy: str) -> None:
        from memengine.index.chroma.client import NotFoundError

        for tier in get_args(Tier) if copy else ():
            try:
                self.client(copy).delete_collection(self._name(copy, tier))
            except NotFoundError:
                continue  # it is gone already

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def close(self) -> None:
        if self._client:
            self._client.close()  # type: ignore[attr-defined]
        self._client = None

    def _name(self, copy: str, tier: str) -> str:
        return f"memengine-{copy}-{tier}"


def _collection(client: "ClientAPI", name: str, **settings: int) -> "Collection":
    configuration: Any = {"hnsw": _GRAPH | settings}
    return client.get_or_create_collection(name, configuration=configuration, embedding_function=None)
