"""Giving entries their vectors, all from the one model that the store remembers."""

import threading
from functools import lru_cache
from typing import get_args

import numpy as np

from memengine.embed import DEFAULT_MODEL, Vectors
from memengine.errors import EmbedderMismatchError
from memengine.index.encoder import Encoder
from memengine.message import Role
from memengine.models import Hit, Tier
from memengine.store import chunks, entries
from memengine.store.database import Connection, Database, get_meta, set_meta
from memengine.text.sentences import Span

_BATCH_ENTRIES = 256
_BATCH_CHARACTERS = 100_000
_SAME_MODEL = 0.98  # the least cosine between two probes; lower precision stays above it


class Vectorizer:
    def __init__(self, database: Database, requested: Encoder | None, device: str) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._query = lru_cache(maxsize=64)(Encoder.query)  # both tiers ask for the same question
        with database.read() as db:
            remembered = get_meta(db, "embedder", {"name": DEFAULT_MODEL, "object": False})
        self.encoder = requested or Encoder(remembered["name"], device)
        self._lacks_object = requested is None and remembered["object"]
        if self.encoder.name != remembered["name"]:
            self.prepare()
            with database.write() as db:
                self._claim(db)

    def prepare(self) -> None:
        """Load the model, or raise."""
        if self._lacks_object:
            raise EmbedderMismatchError(
                f"{self._database.folder} was indexed with the object {self.encoder.name!r}. Pass it as "
                "`embedder` again, or run `memengine reindex --embedder NAME`."
            )
        self.encoder.load()

    def query(self, text: str) -> Vectors:
        self.prepare()
        with self._database.read() as db:
            self._check(db)
        return self._query(self.encoder, text)

    def embed_batch(self, namespace: int, tier: Tier) -> int:
        """Embed some of the entries that wait, newest first. Returns how many; 0 if none did."""
        with self._lock:
            batch = self._next_batch(namespace, tier)
            if not batch:
                return 0
            self.prepare()
            pieces = {key: self._pieces(hit) for key, hit in batch.items()}
            vectors = self.encoder.passages([text for entry in pieces.values() for _, text in entry])
            with self._database.write() as db:
                self._claim(db)
                for key, entry in pieces.items():
                    chunks.put(db, key, [span for span, _ in entry], vectors[: len(entry)])
                    vectors = vectors[len(entry) :]
            return len(batch)

    def replace(self, encoder: Encoder) -> None:
        """Make `encoder` the store's model. Every entry waits for a vector again."""
        encoder.load()
        with self._lock, self._database.write() as db:
            self.encoder, self._lacks_object = encoder, False
            chunks.clear(db)
            self._claim(db)

    def _next_batch(self, namespace: int, tier: Tier) -> dict[int, Hit]:
        batch: dict[int, Hit] = {}
        size = 0
        with self._database.read() as db:
            for key in chunks.to_embed(db, namespace, tier, _BATCH_ENTRIES):
                batch |= entries.read(db, [key])
                size += len(batch[key].text)
                if size > _BATCH_CHARACTERS:
                    break
        return batch

    def _pieces(self, hit: Hit) -> list[tuple[Span, str]]:
        """What the model reads, and where in the entry's text each piece lies."""
        label = "" if hit.speaker in get_args(Role) else f"{hit.speaker}: "
        text = label + hit.text
        return [
            ((max(0, start - len(label)), max(0, end - len(label))), text[start:end])
            for start, end in self.encoder.split(text)
        ]

    def _claim(self, db: Connection) -> None:
        self._check(db)
        if not chunks.newest(db):
            chunks.clear(db)  # Chroma may still be shaped for the model of vectors that were forgotten
        encoder = self.encoder
        set_meta(
            db,
            "embedder",
            {"name": encoder.name, "object": encoder.is_object, "probe": encoder.probe.tolist()},
        )

    def _check(self, db: Connection) -> None:
        if not chunks.newest(db):
            return
        remembered = get_meta(db, "embedder")
        stored, ours = np.array(remembered["probe"]), self.encoder.probe
        if stored.shape == ours.shape and np.linalg.norm(stored - ours) ** 2 <= 2 * (1 - _SAME_MODEL):
            return
        old, new = remembered["name"], self.encoder.name
        cause = f"{old!r}, not {new!r}" if old != new else f"another model than the one now at {old!r}"
        raise EmbedderMismatchError(
            f"{self._database.folder} was indexed with {cause}. Open it with that embedder, or run "
            f"`memengine reindex --embedder {new}` to embed everything again."
        )
