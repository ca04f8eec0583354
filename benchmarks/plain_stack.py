"""What the speed benchmarks compare with: sentence-transformers' defaults, Chroma and rank-bm25, fused by rank."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rank_bm25 import BM25Okapi

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_DEPTH, _RANK_FUSION_K, _HITS, _RERANKED = 50, 60, 25, 40


class PlainStack:
    def __init__(self, folder: Path, model: str = MODEL, device: str = "cpu") -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import chromadb
        from sentence_transformers import SentenceTransformer

        self.model = SentenceTransformer(model, device=device, local_files_only=True)
        self._client = chromadb.PersistentClient(folder, chromadb.config.Settings(anonymized_telemetry=False))
        self._collection = self._client.get_or_create_collection(
            "turns", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def ingest(self, texts: list[str], vectors: Any = None) -> None:
        """Given `vectors`, it embeds nothing."""
        vectors = self.model.encode(texts) if vectors is None else vectors
        step = self._client.get_max_batch_size()
        for start in range(0, len(texts), step):
            part = slice(start, start + step)
            ids = [str(place) for place in range(len(texts))[part]]
            self._collection.add(ids=ids, embeddings=vectors[part], documents=texts[part])
        self._texts, self._bm25 = texts, BM25Okapi([_words(text) for text in texts])

    def recall(self, question: str) -> str:
        return "\n".join(self._best(question, _HITS))

    def reranked(self, question: str) -> str:
        ranked = self._cross_encoder.rank(question, self._best(question, _RERANKED), _HITS, return_documents=True)
        return "\n".join(each["text"] for each in ranked)

    @cached_property
    def _cross_encoder(self) -> Any:
        from sentence_transformers import CrossEncoder

        return CrossEncoder(RERANKER, device="cpu")

    def _best(self, question: str, hits: int) -> list[str]:
        near = self._collection.query(query_embeddings=self.model.encode([question]), n_results=_DEPTH, include=[])
        by_keyword = np.argsort(-self._bm25.get_scores(_words(question)))[:_DEPTH]
        fused: Counter[int] = Counter()
        for ranking in (near["ids"][0], by_keyword):
            fused.update({int(place): 1 / (_RANK_FUSION_K + rank) for rank, place in enumerate(ranking, start=1)})
        return [self._texts[place] for place, _ in fused.most_common(hits)]


def _words(text: str) -> Sequence[str]:
    return re.findall(r"\w+", text.lower())
