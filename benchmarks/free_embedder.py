"""An embedder that costs next to nothing, to show what all else costs: a text's vector is the sum of its words'."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.chat_corpus import ChatCorpus
from memengine.embed import DEFAULT_MODEL, Vectors
from memengine.embed.loading import load_embedder
from memengine.index.embedder import PROBE


class FreeEmbedder:
    """It passes for the default model, so the engine does all that it does with that, and can be asked with it."""

    name = "free"

    def __init__(self, file: Path) -> None:
        with np.load(file) as saved:
            self._vectors: Vectors = saved["vectors"]
            self._rows = {word: row for row, word in enumerate(saved["words"].tolist())}

    @staticmethod
    def prepared(corpus: ChatCorpus, folder: Path) -> Path:
        """The file of the words' vectors, which the default model gives once."""
        if not (file := folder / "free.npz").exists():
            words = [PROBE, *corpus.words]
            vectors = load_embedder(os.environ.get("MEMENGINE_EMBEDDER", DEFAULT_MODEL)).embed(words, query=False)
            vectors[1:] -= np.average(vectors[1:], axis=0, weights=list(corpus.words.values()))
            folder.mkdir(parents=True, exist_ok=True)
            np.savez(file, words=words, vectors=vectors)
        return file

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        rows = ([0] if text == PROBE else [self._rows.get(word, 1) for word in text.split()] for text in texts)
        return np.array([self._vectors.take(own, axis=0).sum(axis=0) for own in rows])

    def split(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))]
