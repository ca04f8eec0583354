"""The fast path on a CPU: a prepared int8 model in ONNX Runtime. It needs no torch."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np

from memengine.concurrency import in_thread
from memengine.embed import Vectors
from memengine.embed.chunking import batches, chunk
from memengine.embed.device import cores
from memengine.embed.prompts import Prompts
from memengine.text.sentences import Span

SECOND_TEXT = 2**24
"""Added to the token ids of the second text of a pair, so that a graph has one input."""

_MATRIX_TOKENS = 256  # more would not stay in the processor's cache


@dataclass(frozen=True)
class Prepared:
    graph: bytes
    tokenizer: str
    prompts: Prompts
    room: int
    """The tokens of a chunk, without its prompt and special tokens."""
    longest: int
    """The tokens that the model reads of a longer text."""


class _FastModel:
    def __init__(self, prepared: Prepared) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a text is too small to share out: each core takes texts of its own
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # it is written fused
        self._session = onnxruntime.InferenceSession(prepared.graph, options, providers=["CPUExecutionProvider"])
        # It is given texts one by one: its own threads heed no limit, and hang in a fork.
        self._tokenizer = Tokenizer.from_str(prepared.tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._prompts, self._room, self._longest = prepared.prompts, prepared.room, prepared.longest

    def _run(self, ids: list[list[int]]) -> Vectors:
        threads = max(1, min(cores(), sum(map(len, ids)) // _MATRIX_TOKENS))
        waiting: deque[list[list[int]] | None] = deque(_shares(_matrices(ids), threads))
        waiting += [None] * threads  # one sign to stop for each
        vectors: dict[int, Vectors] = {}

        def work() -> None:
            while share := waiting.popleft():
                matrices = [np.array([ids[index] for index in places], np.int64) for places in share]
                (found,) = self._session.run(None, {"texts": matrices})
                vectors.update(zip(chain.from_iterable(share), np.concatenate(found), strict=True))

        others = [in_thread(work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            for other in others:
                other.result()
        return np.array([vectors[index] for index in range(len(ids))])

    def _cut(self, ids: list[int]) -> list[int]:
        return ids if len(ids) <= self._longest else [*ids[: self._longest - 1], ids[-1]]


class FastEmbedder(_FastModel):
    is_local = True

    def embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        prompt = self._prompts.query if query else self._prompts.passage
        pooled = self._run([self._cut(self._tokenizer.encode((prompt + text).strip()).ids) for text in texts])
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))

    def split(self, text: str) -> list[Span]:
        return chunk(text, self._count, self._room)

    def _count(self, pieces: list[str]) -> list[int]:
        return [len(self._tokenizer.encode(piece, add_special_tokens=False)) for piece in pieces]


class FastReranker(_FastModel):
    def log_odds(self, question: str, passages: Sequence[str]) -> Vectors:
        pairs = (self._tokenizer.encode(question, passage) for passage in passages)
        ids = [[own + SECOND_TEXT * kind for own, kind in zip(pair.ids, pair.type_ids, strict=True)] for pair in pairs]
        return self._run(list(map(self._cut, ids)))[:, -1]


def _matrices(ids: list[list[int]]) -> list[list[int]]:
    """The places of texts of one length, which need no padding."""
    lengths = list(map(len, ids))
    return [
        list(alike) for batch in batches(lengths, _MATRIX_TOKENS) for _, alike in groupby(batch, lengths.__getitem__)
    ]


def _shares(matrices: list[list[int]], threads: int) -> Iterator[list[list[int]]]:
    """Large at first, as a thread waits for the interpreter after each; then smaller, so that all end together."""
    step = 2 * threads - 1
    while matrices:
        yield matrices[::step]
        del matrices[::step]
