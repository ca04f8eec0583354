"""The one model that all of a store's vectors come from. It is known by a probe's vector, whatever it is called."""

import hashlib
import json
import threading
import uuid
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from memengine.embed import DEFAULT_MODEL, Embedder, Vectors
from memengine.embed.chunking import MAX_CHUNK_LENGTH, chunk
from memengine.embed.device import cores
from memengine.embed.loading import Precision, load_embedder
from memengine.embed.prompts import name_of
from memengine.embed.sentence import SentenceEmbedder
from memengine.errors import EmbedderError, EmbedderMismatchError
from memengine.store import Snapshot, Store
from memengine.tagging.heads import Heads, fitted_heads, shipped_heads
from memengine.text.sentences import Span
from memengine.text.tokens import count_tokens

if TYPE_CHECKING:
    from memengine.jobs.cluster import Cluster

# Stores hold this sentence's vector, to know their model again under any name. It never changes.
PROBE = "On 4 March the harbour office moved invoice QX-7731 to a new ledger, and nobody was pleased."
_SAME_MODEL = 0.98  # the least cosine between two probes; lower precision stays above it
# What a question's cosine with unrelated text looks like: near 0 for some models, and 0.7 for others.
_UNRELATED = [
    "The committee adjourned without a vote.",
    "Basalt forms when lava cools quickly.",
    "A prime has exactly two divisors.",
    "The treaty was signed after a long siege.",
    "Tighten the bolts in a star pattern.",
    "Inflation eased in the third quarter.",
]


class BatchSize(NamedTuple):
    """How much is taken from the store at a time: a second or a few of work."""

    texts: int
    characters: int


_ON_A_CORE, _ON_A_GPU, _ON_A_CLUSTER = (
    BatchSize(256, 24_000),
    BatchSize(8_192, 2_000_000),
    BatchSize(16_384, 4_000_000),
)


class CheckedEmbedder:
    """An embedder that is loaded on first use, with what it returns checked."""

    def __init__(self, embedder: Any, device: str, precision: Precision, cluster: "Cluster | None" = None) -> None:
        self._given = embedder
        self._device = "cpu" if cluster else device  # with a cluster, its nodes have the GPUs
        self._precision = precision
        self._cluster, self._on_nodes = cluster, uuid.uuid4().hex  # what the nodes know their copies by
        self._lock = threading.Lock()
        self._loaded: tuple[Embedder, Vectors] | None = None
        self.is_object = not isinstance(embedder, str)
        self.name = name_of(embedder)

    @property
    def probe(self) -> Vectors:
        return self.load()[1]

    @property
    def description(self) -> dict[str, Any]:
        return {"name": self.name, "object": self.is_object, "probe": self.probe.tolist()}

    def is_described(self, description: dict[str, Any]) -> bool:
        return self.has_probe(np.array(description["probe"]))

    def closeness(self, cosines: Vectors, query: Vectors) -> Vectors:
        """A query's cosines on a scale that holds for any model: 0 is unrelated and 1 is the same."""
        unrelated = min(float(self._unrelated @ query), 0.95)
        return np.asarray((cosines - unrelated) / (1 - unrelated), dtype=np.float32)

    @cached_property
    def heads(self) -> Heads | None:
        """The tagger for its vectors. An object of the user's, which may be a paid service, is sent no examples."""
        if (found := shipped_heads(self.has_probe)) or not getattr(self.load()[0], "is_local", False):
            return found
        return fitted_heads(self.name, self.probe, self.has_probe, self.passages)

    @cached_property
    def _unrelated(self) -> Vectors:
        return np.asarray(self.passages(_UNRELATED).mean(axis=0))

    def load(self) -> tuple[Embedder, Vectors]:
        with self._lock:
            if self._loaded is None:
                embedder = self._given
                if isinstance(embedder, str):
                    embedder = load_embedder(embedder, self._device, self._precision)
                elif not hasattr(embedder, "embed"):
                    embedder = SentenceEmbedder(embedder)
                self._loaded = embedder, self._embed(embedder, [PROBE], query=False)[0]
            return self._loaded

    def split(self, text: str) -> list[Span]:
        split = getattr(self.load()[0], "split", None)
        return list(split(text)) if split else chunk(text, partial(map, count_tokens), MAX_CHUNK_LENGTH)

    def batch_size(self, *, bulk: bool) -> BatchSize:
        if bulk and self._cluster:
            return _ON_A_CLUSTER
        if getattr(self.load()[0], "on_gpu", False):
            return _ON_A_GPU
        return BatchSize(*(size * cores() for size in _ON_A_CORE))

    def passages(self, texts: Sequence[str], *, bulk: bool = False) -> Vectors:
        """In `bulk`, they go to the cluster if there is one."""
        if bulk and self._cluster:
            load = partial(_on_a_node, self._given, self._precision, self.probe)
            return self._cluster.embed(self._on_nodes, load, texts)
        return self._embed(self.load()[0], texts, query=False)

    def works(self) -> bool:
        """Whether a failure was the fault of a text rather than of the model."""
        try:
            return len(self.passages([PROBE])) == 1
        except EmbedderError:
            return False

    def has_probe(self, probe: Vectors) -> bool:
        """Whether this is the model that gave `probe`."""
        return probe.shape == self.probe.shape and bool(
            np.linalg.norm(probe - self.probe) ** 2 <= 2 * (1 - _SAME_MODEL)
        )

    def query(self, text: str) -> Vectors:
        """One vector. A question too long for the model is the mean of its pieces."""
        pieces = [text[start:end] for start, end in self.split(text)]
        return _unit(self._embed(self.load()[0], pieces, query=True).mean(axis=0))

    def _embed(self, embedder: Embedder, texts: Sequence[str], *, query: bool) -> Vectors:
        try:
            vectors = np.asarray(embedder.embed(texts, query=query), dtype=np.float32)
        except Exception as error:
            raise EmbedderError(
                f"The embedder {self.name!r} failed: {error!r}. Nothing is lost; fix it and try again."
            ) from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise EmbedderError(
                f"The embedder {self.name!r} returned an array of shape {vectors.shape} for {len(texts)} "
                "texts. It must return one row of finite numbers for each."
            )
        return _unit(vectors)


def _on_a_node(embedder: Any, precision: Precision, probe: Vectors, device: str) -> Callable[[Sequence[str]], Vectors]:
    encoder = CheckedEmbedder(embedder, device, precision)
    if not encoder.has_probe(probe):
        raise EmbedderMismatchError(f"A node has another model under the name {encoder.name!r}.")
    return encoder.passages


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


class StoreEmbedder:
    """Which embedder is the store's. A reindex, also in another process, changes that."""

    def __init__(
        self, store: Store, requested: CheckedEmbedder | None, named: Callable[[str], CheckedEmbedder]
    ) -> None:
        """With none `requested`, it is the store's own, even after another process has reindexed."""
        self._store = store
        self._named = named
        self._follows = requested is None
        self._query = lru_cache(maxsize=64)(CheckedEmbedder.query)  # both tiers ask for the same question
        self._is_described = lru_cache(maxsize=2)(lambda embedder, text: embedder.is_described(json.loads(text)))
        with store.read() as db:
            remembered = db.meta.get("embedder", {"name": DEFAULT_MODEL, "object": False})
        self.active = self._previous = requested or named(remembered["name"])
        self._lacks_object = requested is None and remembered["object"]
        if self.active.name != remembered["name"]:
            self.load()
            with store.write() as db:
                if db.chunks.newest():
                    self.current(db)
                else:
                    db.chunks.clear()  # Chroma may still be shaped for the model of vectors that were forgotten
                self.remember(db, self.active)

    def load(self) -> None:
        """Load the model, or raise."""
        if self._lacks_object:
            raise EmbedderMismatchError(
                f"{self._store.folder} was indexed with the object {self.active.name!r}. Pass it as "
                "`embedder` again, or run `memengine reindex --embedder NAME`."
            )
        self.active.load()

    def query(self, db: Snapshot, text: str) -> tuple[CheckedEmbedder, Vectors]:
        embedder = self.current(db)
        return embedder, self._query(embedder, text)

    def current(self, db: Snapshot) -> CheckedEmbedder:
        """The model of the vectors that `db` sees, which a reindex may have overtaken."""
        self.load()
        if (described := db.meta.text("embedder")) is None:
            return self.active
        for embedder in (self.active, self._previous):
            if self._is_described(embedder, described):
                return embedder
        remembered = json.loads(described)
        old, new = remembered["name"], self.active.name
        if self._follows and old != new and not remembered["object"]:
            self.adopt(self._named(old))
            return self.current(db)
        cause = f"{old!r}, not {new!r}" if old != new else f"another model than the one now at {old!r}"
        raise EmbedderMismatchError(
            f"{self._store.folder} was indexed with {cause}. Open it with that embedder, or run "
            f"`memengine reindex --embedder {new}` to embed everything again."
        )

    def adopt(self, embedder: CheckedEmbedder) -> None:
        self._previous = embedder if self._lacks_object else self.active
        self.active, self._lacks_object = embedder, False

    def remember(self, db: Snapshot, embedder: CheckedEmbedder) -> None:
        db.meta.put("embedder", embedder.description)


def text_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
