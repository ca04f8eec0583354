"""Any sentence-transformers model as an embedder."""

import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from memengine.embed import Vectors
from memengine.embed.chunking import chunk
from memengine.embed.loading import load_model
from memengine.text.sentences import Span

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

# Families that are trained with (query, passage) prompts which their configuration does not declare.
_UNDECLARED_PROMPTS = {
    r"\be5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"\bbge-(small|base|large)-en": ("Represent this sentence for searching relevant passages: ", ""),
    r"\bnomic-embed-text": ("search_query: ", "search_document: "),
}
# One sentence is lost in the vector of many others, whatever length the model accepts.
_LONGEST_CHUNK = 128
_CPU_BATCH, _CARD_BATCH = 8, 128  # a small batch stays in the processor's cache


class SentenceEmbedder:
    def __init__(self, model: "SentenceTransformer") -> None:
        self._model = model
        self._lock = threading.Lock()  # a fast tokenizer raises if two threads use it at once
        self._query_prompt, self._passage_prompt = _prompts(model)
        self._limit = int(min(model.max_seq_length or _LONGEST_CHUNK, _LONGEST_CHUNK))

    @staticmethod
    def load(name: str, device: str) -> "SentenceEmbedder":
        # Stores that are open together share a published model. A folder's may change, so it is read each time.
        return (_load if Path(name).is_dir() else _load_once)(name, device)

    def embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        encode = self._model.encode_query if query else self._model.encode_document
        prompt = self._query_prompt if query else self._passage_prompt
        batch = _CPU_BATCH if self._model.device.type == "cpu" else _CARD_BATCH
        with self._lock:
            vectors = encode(list(texts), prompt=prompt, batch_size=batch, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)

    def split(self, text: str) -> list[Span]:
        """Pieces that fit the model along with its prompt and special tokens."""
        with self._lock:
            prompts = (self._query_prompt, self._passage_prompt)
            room = self._limit - max(self._count(prompt, special=True) for prompt in prompts)
            return chunk(text, self._count, room)

    def _count(self, text: str, *, special: bool = False) -> int:
        tokenizer = self._model.tokenizer
        if callable(tokenizer):
            return len(tokenizer(text, add_special_tokens=special, verbose=False)["input_ids"])
        return len(tokenizer.encode(text, add_special_tokens=special))  # a static model's bare tokenizer


def _load(name: str, device: str) -> SentenceEmbedder:
    from sentence_transformers import SentenceTransformer

    return SentenceEmbedder(load_model(SentenceTransformer, name, device, setting="embedder"))


_load_once = lru_cache(maxsize=2)(_load)


def model_name(model: "SentenceTransformer") -> str:
    return str(getattr(model.tokenizer, "name_or_path", "") or model.model_card_data.base_model or "")


def _prompts(model: "SentenceTransformer") -> tuple[str, str]:
    declared = model.prompts
    default = declared.get(model.default_prompt_name or "") or ""
    query = declared.get("query") or default
    passage = declared.get("document") or declared.get("passage") or declared.get("corpus") or default
    if not query and not passage:
        for family, prompts in _UNDECLARED_PROMPTS.items():
            if re.search(family, model_name(model).lower()):
                return prompts
    return query, passage
