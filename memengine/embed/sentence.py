"""Any sentence-transformers model as an embedder or a reranker, run by torch on the CPU or on a GPU."""

import copy
import logging
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from memengine.embed import Vectors
from memengine.embed.chunking import MAX_CHUNK_LENGTH, batches, chunk
from memengine.embed.prompts import prompts_of
from memengine.text.sentences import Span

if TYPE_CHECKING:
    from sentence_transformers import CrossEncoder, SentenceTransformer
    from torch import Tensor

_BATCH_TOKENS = {"cpu": 512, "mps": 16_384, "cuda": 131_072}  # a small batch stays in the processor's cache
_log = logging.getLogger(__name__)


class SentenceEmbedder:
    is_local = True

    def __init__(self, model: "SentenceTransformer") -> None:
        self.model = model
        self.prompts = prompts_of(model)
        self.on_gpu = model.device.type in ("cuda", "mps")
        self.batch_tokens = _BATCH_TOKENS.get(model.device.type, _BATCH_TOKENS["cpu"])
        # A tokenizer raises if two threads use it at once. With a copy, texts are counted while the model runs.
        self._counter = copy.deepcopy(model.tokenizer)
        self._counting, self._running = threading.Lock(), threading.Lock()
        limit = int(min(model.max_seq_length or MAX_CHUNK_LENGTH, MAX_CHUNK_LENGTH))
        self.room = limit - max(self._lengths(self.prompts, special=True))
        """The tokens of a chunk, without its prompt and special tokens."""

    def embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        import torch

        inputs, lengths = self._inputs(texts, query)
        waiting, order, parts = list(range(len(texts))), list[int](), []
        while waiting:
            for batch in batches([lengths[index] for index in waiting], self.batch_tokens):
                places = [waiting[each] for each in batch]
                try:
                    parts.append(self._encode([inputs[index] for index in places], query))
                except torch.OutOfMemoryError:
                    if len(places) == 1:
                        raise
                    self.batch_tokens = len(places) // 2 * lengths[places[0]]
                    _log.warning("The GPU ran out of memory. Going on with batches of %d tokens.", self.batch_tokens)
                    break
                order += places
            waiting = sorted(set(waiting).difference(order))
        # One copy from the GPU, which is also the one wait for it.
        return np.asarray(torch.cat(parts).cpu().float())[np.argsort(order)] if parts else np.empty(0, np.float32)

    def split(self, text: str) -> list[Span]:
        return chunk(text, self._lengths, self.room)

    def _inputs(self, texts: Sequence[str], query: bool) -> tuple[Sequence[Any], list[int]]:
        """What `_encode` takes for each text, and its length in tokens."""
        return texts, self._lengths(texts, special=True)

    def _encode(self, inputs: list[Any], query: bool) -> "Tensor":
        """The longest comes first."""
        encode = self.model.encode_query if query else self.model.encode_document
        prompt = self.prompts.query if query else self.prompts.passage
        with self._running:
            return encode(
                inputs, prompt=prompt, batch_size=len(inputs), show_progress_bar=False, convert_to_tensor=True
            )

    def _lengths(self, texts: Sequence[str], *, special: bool = False) -> list[int]:
        with self._counting:
            if not callable(self._counter):  # a static model's bare tokenizer
                return [len(self._counter.encode(text, add_special_tokens=special)) for text in texts]
            return list(map(len, self._counter(list(texts), add_special_tokens=special, verbose=False)["input_ids"]))


class SentenceReranker:
    def __init__(self, model: "CrossEncoder") -> None:
        self.model = model
        self._running = threading.Lock()

    def log_odds(self, question: str, passages: Sequence[str]) -> Vectors:
        import torch

        pairs = [(question, passage) for passage in passages]
        with self._running:
            odds = self.model.predict(pairs, activation_fn=torch.nn.Identity(), batch_size=8, show_progress_bar=False)
        return np.asarray(odds, dtype=np.float32).reshape(len(pairs), -1)[:, -1]
