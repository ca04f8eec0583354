"""Feeding a GPU: texts are tokenised in parallel, and go to the model in batches with little padding."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from memengine.embed.chunking import MAX_CHUNK_LENGTH, chunk
from memengine.embed.sentence import SentenceEmbedder
from memengine.text.sentences import Span

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer
    from torch import Tensor


class GpuEmbedder(SentenceEmbedder):
    """It passes `encode` by, so check it against a `SentenceEmbedder` of the same model."""

    def __init__(self, model: "SentenceTransformer") -> None:
        from tokenizers import Tokenizer

        super().__init__(model)
        self._whole, self._cutting = (Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str()) for _ in range(2))
        self._whole.no_truncation()
        self._cutting.enable_truncation(model.max_seq_length or MAX_CHUNK_LENGTH)
        for tokenizer in (self._whole, self._cutting):
            tokenizer.no_padding()

    @staticmethod
    def suits(model: Any) -> bool:
        parts = [type(part).__name__ for part in model]
        is_plain = parts[:2] == ["Transformer", "Pooling"] and set(parts[2:]) <= {"Dense", "Normalize"}
        tokenizer = model.tokenizer
        return is_plain and hasattr(tokenizer, "backend_tokenizer") and tokenizer.pad_token_id is not None

    def split(self, text: str) -> list[Span]:
        return chunk(text, self._count, self.room)

    def _count(self, pieces: list[str]) -> list[int]:
        return list(map(len, self._whole.encode_batch_fast(pieces, add_special_tokens=False)))

    def _inputs(self, texts: Sequence[str], query: bool) -> tuple[Sequence[Any], list[int]]:
        prompt = self.prompts.query if query else self.prompts.passage
        ids = [each.ids for each in self._cutting.encode_batch_fast([(prompt + text).strip() for text in texts])]
        return ids, list(map(len, ids))

    def _encode(self, inputs: list[Any], query: bool) -> "Tensor":
        """It returns before the GPU is done, which works while the next batch is made and copied."""
        import torch

        mask = np.arange(len(inputs[0])) < np.array(list(map(len, inputs)))[:, None]
        ids = np.full(mask.shape, self.model.tokenizer.pad_token_id)
        ids[mask] = np.fromiter(chain.from_iterable(inputs), np.int64)
        both, device = torch.from_numpy(np.stack([ids, mask])), self.model.device
        both = both.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else both.to(device)
        with self._running, torch.inference_mode():
            vectors: Tensor = self.model.eval()({"input_ids": both[0], "attention_mask": both[1]})["sentence_embedding"]
        return vectors
