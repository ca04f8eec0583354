"""The embedder that the settings name, loaded on first use, with what it returns checked."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from memengine.embed import Embedder, Vectors
from memengine.embed.chunking import chunk
from memengine.embed.sentence import SentenceEmbedder, model_name
from memengine.errors import EmbedderError
from memengine.text.budget import count_tokens
from memengine.text.sentences import Span

# Stores hold this sentence's vector, to know their model again under any name. It never changes.
_PROBE = "On 4 March the harbour office moved invoice QX-7731 to a new ledger, and nobody was pleased."
# What a question's cosine with unrelated text looks like: near 0 for some models, and 0.7 for others.
_UNRELATED = [
    "The committee adjourned without a vote.",
    "Basalt forms when lava cools quickly.",
    "A prime has exactly two divisors.",
    "The treaty was signed after a long siege.",
    "Tighten the bolts in a star pattern.",
    "Inflation eased in the third quarter.",
]
_CHUNK_TOKENS = 128  # for an embedder that cannot split


class Encoder:
    def __init__(self, embedder: Any, device: str) -> None:
        self._given = embedder
        self._device = device
        self._lock = threading.Lock()
        self._loaded: tuple[Embedder, Vectors] | None = None
        self.is_object = not isinstance(embedder, str)
        self.name = _name(embedder)

    @property
    def probe(self) -> Vectors:
        return self.load()[1]

    def closeness(self, vectors: Vectors, query: Vectors) -> Vectors:
        """Cosines on a scale that holds for any model: 0 is unrelated and 1 is the same."""
        unrelated = min(float(self._unrelated @ query), 0.95)
        return np.asarray((vectors @ query - unrelated) / (1 - unrelated), dtype=np.float32)

    @cached_property
    def _unrelated(self) -> Vectors:
        return np.asarray(self.passages(_UNRELATED).mean(axis=0))

    def load(self) -> tuple[Embedder, Vectors]:
        with self._lock:
            if self._loaded is None:
                embedder = self._given
                if isinstance(embedder, str):
                    embedder = SentenceEmbedder.load(embedder, self._device)
                elif not hasattr(embedder, "embed"):
                    embedder = SentenceEmbedder(embedder)
                self._loaded = embedder, self._embed(embedder, [_PROBE], query=False)[0]
            return self._loaded

    def split(self, text: str) -> list[Span]:
        split = getattr(self.load()[0], "split", None)
        return list(split(text)) if split else chunk(text, count_tokens, _CHUNK_TOKENS)

    def passages(self, texts: Sequence[str]) -> Vectors:
        return self._embed(self.load()[0], texts, query=False)

    def query(self, text: str) -> Vectors:
        """One vector. A question too long for the model is the mean of its pieces."""
        pieces = [text[start:end] for start, end in self.split(text)]
        return _unit(self._embed(self.load()[0], pieces, query=True).mean(axis=0))

    def _embed(self, embedder: Embedder, texts: Sequence[str], *, query: bool) -> Vectors:
        try:
            vectors = np.asarray(embedder.embed(texts, query=query), dtype=np.float32)
        except Exception as error:
            raise EmbedderError(
                f"The embedder {self.name!r} failed: {error!r}. Nothing is lost; mend it and try again."
            ) from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise EmbedderError(
                f"The embedder {self.name!r} returned an array of shape {vectors.shape} for {len(texts)} "
                "texts. It must return one row of finite numbers for each."
            )
        return _unit(vectors)


def _name(embedder: Any) -> str:
    if isinstance(embedder, str):
        return embedder
    declared = getattr(embedder, "name", "") if hasattr(embedder, "embed") else model_name(embedder)
    return str(declared or type(embedder).__qualname__)


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
