"""Giving entries their vectors, all from the one model that the store remembers."""

import logging
import threading
from functools import lru_cache
from typing import get_args

import numpy as np

from memengine.embed import DEFAULT_MODEL, Vectors
from memengine.errors import EmbedderError, EmbedderMismatchError, closed_early
from memengine.index.encoder import Encoder
from memengine.message import Role
from memengine.models import Hit, Tier
from memengine.store import chunks, entries
from memengine.store.database import Connection, Database, get_meta, set_meta
from memengine.text.sentences import Span

_BATCH_ENTRIES = 256
_BATCH_CHARACTERS = 40_000
_BATCH_PIECES = 256
_WAIT_SECONDS = 10  # how long a search waits for the background's batch
_SAME_MODEL = 0.98  # the least cosine between two probes; lower precision stays above it
_log = logging.getLogger(__name__)


class Vectorizer:
    def __init__(self, database: Database, requested: Encoder | None, device: str) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._query = lru_cache(maxsize=64)(Encoder.query)  # both tiers ask for the same question
        self.closing = threading.Event()
        with database.read() as db:
            remembered = get_meta(db, "embedder", {"name": DEFAULT_MODEL, "object": False})
        self.encoder = self._previous = requested or Encoder(remembered["name"], device)
        self._lacks_object = requested is None and remembered["object"]
        if self.encoder.name != remembered["name"]:
            self.prepare()
            with database.write() as db:
                if chunks.newest(db):
                    self._matching(db, [self.encoder])
                else:
                    chunks.clear(db)  # Chroma may still be shaped for the model of vectors that were forgotten
                self._remember(db)

    def prepare(self) -> None:
        """Load the model, or raise."""
        if self._lacks_object:
            raise EmbedderMismatchError(
                f"{self._database.folder} was indexed with the object {self.encoder.name!r}. Pass it as "
                "`embedder` again, or run `memengine reindex --embedder NAME`."
            )
        self.encoder.load()

    def query(self, db: Connection, text: str) -> tuple[Encoder, Vectors]:
        """A question's vector by the model of the vectors that `db` sees, which a reindex may have overtaken."""
        self.prepare()
        encoder = self._matching(db, [self.encoder, self._previous])
        return encoder, self._query(encoder, text)

    def catch_up(self, namespace: int, tier: Tier, *, all_of_it: bool) -> None:
        """Embed what a search is about to need: all of it, or the newest if that is quick."""
        with self._database.read() as db:
            if not chunks.to_embed(db, namespace, tier, 1):
                return
        self.prepare()
        if not self._lock.acquire(timeout=-1 if all_of_it else _WAIT_SECONDS):
            return
        try:
            while batch := self._next_batch(namespace, tier):
                if not all_of_it:
                    batch = {key: hit for key, hit in batch.items() if len(hit.text) <= _BATCH_CHARACTERS}
                if not self._embed(batch) or not all_of_it:
                    break
        except EmbedderMismatchError:
            raise
        except EmbedderError as error:
            _log.warning("Some text is searched by keyword only. %s", error)
        finally:
            self._lock.release()

    def embed_batch(self, namespace: int, tier: Tier) -> int:
        """Embed some of the entries that wait, newest first. Returns how many; 0 if none did."""
        with self._lock:
            return self._embed(self._next_batch(namespace, tier))

    def replace(self, encoder: Encoder) -> None:
        """Make `encoder` the store's model. Every entry waits for a vector again."""
        encoder.load()
        with self._lock, self._database.write() as db:
            self._previous, self.encoder, self._lacks_object = self.encoder, encoder, False
            chunks.clear(db)
            self._remember(db)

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

    def _embed(self, batch: dict[int, Hit]) -> int:
        if not batch:
            return 0
        self.prepare()
        pieces = {key: self._pieces(hit) for key, hit in batch.items()}
        texts = [text for entry in pieces.values() for _, text in entry]
        parts = []
        for start in range(0, len(texts), _BATCH_PIECES):
            if self.closing.is_set():  # one huge message must not hold up `close`
                raise closed_early()
            parts.append(self.encoder.passages(texts[start : start + _BATCH_PIECES]))
        vectors = np.concatenate(parts)
        with self._database.write() as db:
            self._matching(db, [self.encoder])
            self._remember(db)
            for key, entry in pieces.items():
                chunks.put(db, key, [span for span, _ in entry], vectors[: len(entry)])
                vectors = vectors[len(entry) :]
        return len(batch)

    def _pieces(self, hit: Hit) -> list[tuple[Span, str]]:
        """What the model reads, and where in the entry's text each piece lies."""
        label = "" if hit.speaker in get_args(Role) else f"{hit.speaker}: "
        text = label + hit.text
        return [
            ((max(0, start - len(label)), max(0, end - len(label))), text[start:end])
            for start, end in self.encoder.split(text)
        ]

    def _remember(self, db: Connection) -> None:
        model = self.encoder
        set_meta(db, "embedder", {"name": model.name, "object": model.is_object, "probe": model.probe.tolist()})

    def _matching(self, db: Connection, encoders: list[Encoder]) -> Encoder:
        """The first that is the store's model, whatever it is called."""
        remembered = get_meta(db, "embedder")
        if remembered is None:
            return encoders[0]
        stored = np.array(remembered["probe"])
        for encoder in encoders:
            ours = encoder.probe
            if stored.shape == ours.shape and np.linalg.norm(stored - ours) ** 2 <= 2 * (1 - _SAME_MODEL):
                return encoder
        old, new = remembered["name"], self.encoder.name
        cause = f"{old!r}, not {new!r}" if old != new else f"another model than the one now at {old!r}"
        raise EmbedderMismatchError(
            f"{self._database.folder} was indexed with {cause}. Open it with that embedder, or run "
            f"`memengine reindex --embedder {new}` to embed everything again."
        )
