"""Where Chroma keeps a store's vectors: in a folder of the store, or in a server."""

import hashlib
import os
import shutil
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from urllib.parse import urlsplit

from memengine.models import Tier
from memengine.threads import in_thread

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

ANSWER_SECONDS = 5.0
_WRITE_SECONDS = 120.0
# Chroma shares one system between all of a process's clients of a folder, so there is one client a store.
_clients: dict[Path, tuple[Hashable, "ClientAPI"]] = {}


class Folder:
    """A copy is a folder under `chroma/`. Chroma remembers a path for the life of a process, so none is used twice."""

    key = "chroma"
    is_remote = False

    def __init__(self, store: Path) -> None:
        self._root = store / "chroma"

    def __str__(self) -> str:
        return f"in {self._root}"

    def holds(self, copy: str) -> bool:
        return (self._root / copy / "chroma.sqlite3").exists()

    def collection_name(self, copy: str, tier: Tier) -> str:
        return tier

    def client(self, copy: str, version: Hashable) -> "ClientAPI":
        # Chroma caches its index per process: after another process writes, only a new client sees the rows.
        if self._root in _clients and _clients[self._root][0] != version:
            self.close()
        if self._root not in _clients:
            chromadb, settings = _library()
            self._root.mkdir(mode=0o700, exist_ok=True)
            _clients[self._root] = version, chromadb.PersistentClient(self._root / copy, settings)
        return _clients[self._root][1]

    def wrote(self, version: Hashable) -> None:
        _clients[self._root] = version, _clients[self._root][1]

    def discard(self, copy: str) -> None:
        self.close()
        if self._root.exists():
            shutil.rmtree(self._root)

    @property
    def is_open(self) -> bool:
        return self._root in _clients

    def close(self) -> None:
        if self._root in _clients:
            _clients.pop(self._root)[1].close()  # type: ignore[attr-defined]


class Server:
    """A copy is a pair of collections with a random name, so that stores can share a server."""

    is_remote = True

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._client: ClientAPI | None = None
        self.key = f"chroma:{hashlib.sha256(self._url.encode()).hexdigest()[:16]}"

    def __str__(self) -> str:
        return f"at {self._url}"

    def holds(self, copy: str) -> bool:
        return True  # whether it does shows when it is asked

    def collection_name(self, copy: str, tier: Tier) -> str:
        return f"memengine-{copy}-{tier}"

    def client(self, copy: str, version: Hashable = None) -> "ClientAPI":
        # Chroma's client would wait for a silent server for good, and has no setting for that.
        if self._client is None:
            chromadb, settings = _library()
            secure = urlsplit(self._url).scheme == "https"
            connecting = in_thread(lambda: chromadb.HttpClient(self._url, ssl=secure, settings=settings))
            client = connecting.result(ANSWER_SECONDS)
            client._server._session.timeout = (ANSWER_SECONDS, _WRITE_SECONDS, _WRITE_SECONDS, ANSWER_SECONDS)
            self._client = client
        return self._client

    def wrote(self, version: Hashable) -> None:
        """A server shows every client the same."""

    def discard(self, copy: str) -> None:
        from chromadb.errors import NotFoundError

        for tier in get_args(Tier) if copy else ():
            try:
                self.client(copy).delete_collection(self.collection_name(copy, tier))
            except NotFoundError:
                continue  # it is gone already

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def close(self) -> None:
        if self._client:
            self._client.close()  # type: ignore[attr-defined]
        self._client = None


def _library() -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # chromadb loads ONNX Runtime
    import chromadb

    return chromadb, chromadb.config.Settings(anonymized_telemetry=False)
