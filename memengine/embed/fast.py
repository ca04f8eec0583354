"""The fast path on a CPU: a prepared int8 model in ONNX Runtime. It needs no torch."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from memengine.embed import Vectors
from memengine.embed.batching import batches
from memengine.embed.chunking import chunk
from memengine.embed.device import cores
from memengine.embed.prompts import Prompts
from memengine.text.sentences import Span
from memengine.threads import in_thread

_BATCH_TOKENS = 512  # enough that a thread seldom waits for the interpreter, and few enough to share out evenly


@dataclass(frozen=True)
class Prepared:
    graph: bytes
    tokenizer: str
    prompts: Prompts
    room: int
    """The tokens of a chunk, without its prompt and special tokens."""
    longest: int
    """The tokens that the model reads of a longer text."""


class FastEmbedder:
    def __init__(self, prepared: Prepared) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a text is too small to share out: each core takes batches of its own
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # it is written fused
        self._session = onnxruntime.InferenceSession(prepared.graph, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_str(prepared.tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._prompts, self._room, self._longest = prepared.prompts, prepared.room, prepared.longest

    def embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        prompt = self._prompts.query if query else self._prompts.passage
        ids = [self._ids(prompt + text) for text in texts]
        waiting: deque[list[int] | None] = deque(batches(list(map(len, ids)), _BATCH_TOKENS))
        vectors: dict[int, Vectors] = {}

        def work() -> None:
            while (batch := waiting.popleft()) is not None:
                alike = groupby((ids[place] for place in batch), key=len)
                (found,) = self._session.run(None, {"texts": [np.array(list(rows), np.int64) for _, rows in alike]})
                vectors.update(zip(batch, np.concatenate(found), strict=True))

        threads = max(1, min(cores(), len(waiting)))
        waiting += [None] * threads  # one sign to stop for each
        others = [in_thread(work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            for other in others:
                other.result()
        pooled = np.array([vectors[place] for place in range(len(texts))])
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))

    def split(self, text: str) -> list[Span]:
        return chunk(text, lambda piece: len(self._tokenizer.encode(piece, add_special_tokens=False)), self._room)

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text.strip()).ids
        return ids if len(ids) <= self._longest else [*ids[: self._longest - 1], ids[-1]]
