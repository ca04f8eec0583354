"""The one model that all of a store's vectors come from. It is known by a probe's vector, whatever it is called."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from memengine.embed import DEFAULT_MODEL, Vectors
from memengine.errors import EmbedderMismatchError
from memengine.index.encoder import Encoder
from memengine.store import chunks
from memengine.store.database import Connection, Database, get_meta, meta_text, set_meta


def describe(encoder: Encoder) -> dict[str, Any]:
    return {"name": encoder.name, "object": encoder.is_object, "probe": encoder.probe.tolist()}


def is_described(encoder: Encoder, description: dict[str, Any]) -> bool:
    return encoder.has_probe(np.array(description["probe"]))


class StoreModel:
    def __init__(self, database: Database, requested: Encoder | None, named: Callable[[str], Encoder]) -> None:
        """With none `requested`, it is the store's own, even after another process has reindexed."""
        self._database = database
        self._named = named
        self._follows = requested is None
        self._query = lru_cache(maxsize=64)(Encoder.query)  # both tiers ask for the same question
        self._is_described = lru_cache(maxsize=2)(lambda encoder, text: is_described(encoder, json.loads(text)))
        with database.read() as db:
            remembered = get_meta(db, "embedder", {"name": DEFAULT_MODEL, "object": False})
        self.encoder = self._previous = requested or named(remembered["name"])
        self._lacks_object = requested is None and remembered["object"]
        if self.encoder.name != remembered["name"]:
            self.load()
            with database.write() as db:
                if chunks.newest(db):
                    self.current(db)
                else:
                    chunks.clear(db)  # Chroma may still be shaped for the model of vectors that were forgotten
                self.remember(db, self.encoder)

    def load(self) -> None:
        """Load the model, or raise."""
        if self._lacks_object:
            raise EmbedderMismatchError(
                f"{self._database.folder} was indexed with the object {self.encoder.name!r}. Pass it as "
                "`embedder` again, or run `memengine reindex --embedder NAME`."
            )
        self.encoder.load()

    def query(self, db: Connection, text: str) -> tuple[Encoder, Vectors]:
        encoder = self.current(db)
        return encoder, self._query(encoder, text)

    def current(self, db: Connection) -> Encoder:
        """The model of the vectors that `db` sees, which a reindex may have overtaken."""
        self.load()
        if (described := meta_text(db, "embedder")) is None:
            return self.encoder
        for encoder in (self.encoder, self._previous):
            if self._is_described(encoder, described):
                return encoder
        remembered = json.loads(described)
        old, new = remembered["name"], self.encoder.name
        if self._follows and old != new and not remembered["object"]:
            self.adopt(self._named(old))
            return self.current(db)
        cause = f"{old!r}, not {new!r}" if old != new else f"another model than the one now at {old!r}"
        raise EmbedderMismatchError(
            f"{self._database.folder} was indexed with {cause}. Open it with that embedder, or run "
            f"`memengine reindex --embedder {new}` to embed everything again."
        )

    def adopt(self, encoder: Encoder) -> None:
        self._previous = encoder if self._lacks_object else self.encoder
        self.encoder, self._lacks_object = encoder, False

    def remember(self, db: Connection, encoder: Encoder) -> None:
        set_meta(db, "embedder", describe(encoder))
