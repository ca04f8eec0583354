"""The server's keys: a file of their hashes in the store's folder. It needs no extra."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from memengine.errors import NotFoundError, StoreError
from memengine.model import arguments
from memengine.model.results import Model

PREFIX = "memk_"
"""By which redaction knows a key, and keeps it out of the archive."""
_ID_LENGTH = 8


class Key(Model):
    id: str
    """The characters after the key's prefix, by which it is listed and revoked."""
    name: str | None
    namespace: str | None
    """The only one that it reaches. None: all, and the whole store."""
    read_only: bool
    created: datetime


_BY_HASH = TypeAdapter(dict[str, Key])


class Keys:
    """A running server sees a new or a revoked key at its next request."""

    def __init__(self, store: Path) -> None:
        self.path = store / "keys.json"
        self._parsed: tuple[bytes, dict[str, Key]] = b"{}", {}

    def create(
        self, *, name: str | None = None, namespace: str | None = None, read_only: bool = False
    ) -> tuple[str, Key]:
        """The secret, which is not kept, and what is."""
        secret = PREFIX + secrets.token_hex(36)
        key = Key(
            id=secret.removeprefix(PREFIX)[:_ID_LENGTH],
            name=None if name is None else arguments.name("The name", name),
            namespace=None if namespace is None else arguments.name("The namespace", namespace),
            read_only=read_only,
            created=datetime.now(UTC).replace(microsecond=0),
        )
        with self._changing() as held:
            held[_hashed(secret)] = key
        return secret, key

    def revoke(self, key_id: str) -> Key:
        """By its id, or by the key itself."""
        wanted = key_id.strip().removeprefix(PREFIX)[:_ID_LENGTH]
        if (found := next((digest for digest, key in self._read().items() if key.id == wanted), None)) is None:
            raise NotFoundError(f"No key has the id {wanted!r}. `memengine keys list` shows them.")
        key = self._read()[found]
        with self._changing() as held:
            held.pop(found, None)
        return key

    def listing(self) -> list[Key]:
        return list(self._read().values())

    def find(self, secret: str) -> Key | None:
        return self._read().get(_hashed(secret))

    def _read(self) -> dict[str, Key]:
        try:
            if (stored := self.path.read_bytes()) != self._parsed[0]:
                self._parsed = stored, _BY_HASH.validate_json(stored)
        except FileNotFoundError:
            return {}
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise StoreError(f"Cannot read {self.path}: {cause}. Mend it, or delete it and make new keys.") from error
        return self._parsed[1]

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Key]]:
        draft = self.path.with_suffix(".unfinished")
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), mode=0o600):
                yield (held := dict(self._read()))
                draft.touch(mode=0o600)
                with draft.open("wb") as file:
                    file.write(_BY_HASH.dump_json(held, indent=2))
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.path)
        except OSError as error:
            raise StoreError(f"Cannot write {self.path}: {error.strerror}. Check the folder's permissions.") from error


def _hashed(secret: str) -> str:
    """A key has 256 random bits besides its id, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
