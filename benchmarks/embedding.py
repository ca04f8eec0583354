"""Embedding speed beside sentence-transformers' defaults, on a CPU or a GPU.

With `--device cuda` it needs only torch and sentence-transformers.
"""

import argparse
import json
import os
import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.chat_corpus import ChatCorpus, as_text
from memengine.embed import DEFAULT_MODEL, Vectors
from memengine.embed.loading import load_embedder
from memengine.embed.prepare import cosines

Embed = Callable[[list[str]], Vectors]

_BATCH = 32  # as in sentence-transformers
_ROUNDS = 9  # the ways take turns, so that drift in the machine hits all
_INPUTS = ["input_ids", "attention_mask"]


class _Pooled(torch.nn.Module):
    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model({"input_ids": input_ids, "attention_mask": attention_mask})["sentence_embedding"]


def onnx_fp32(model: SentenceTransformer) -> Embed:
    """The model as torch exports it, with ONNX Runtime's defaults, in batches sorted by length."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    sample = model.tokenizer(["a short text", "and one that is a little longer"], padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(
            _Pooled(model).eval(),
            tuple(sample[name] for name in _INPUTS),
            file := Path(folder, "model.onnx").as_posix(),
            input_names=_INPUTS,
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in _INPUTS},
            dynamo=False,
        )
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])

    def embed(texts: list[str]) -> Vectors:
        order = np.argsort([-len(text) for text in texts])
        found = []
        for start in range(0, len(texts), _BATCH):
            batch = model.tokenizer([texts[at] for at in order[start : start + _BATCH]], padding=True, truncation=True)
            found += session.run(None, {name: np.array(batch[name]) for name in _INPUTS})
        return np.asarray(np.concatenate(found)[np.argsort(order)])

    return embed


def hardware(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    return torch.backends.cpu.get_cpu_capability() if device == "cpu" else device


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("locomo", type=Path, help="its words make the texts")
    options.add_argument("--device", default="cpu")
    options.add_argument("--model", default=DEFAULT_MODEL)
    options.add_argument("--texts", type=int, help="1,000 on a CPU, and 100,000 on a GPU")
    arguments = options.parse_args()
    on_cpu = arguments.device == "cpu"
    sessions = ChatCorpus(arguments.locomo).sessions(arguments.texts or (1_000 if on_cpu else 100_000))
    texts = [as_text(turn) for turns in sessions for turn in turns]
    plain, ours = (
        SentenceTransformer(arguments.model, device=arguments.device),
        load_embedder(arguments.model, arguments.device),
    )
    ways: dict[str, Embed] = {
        "plain": lambda texts: np.asarray(plain.encode(texts)),
        "memengine": lambda texts: ours.embed(texts, query=False),
    } | ({"onnx fp32": onnx_fp32(plain)} if on_cpu else {})
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    vectors = {name: embed(texts[:100]) for name, embed in ways.items()}  # to warm up
    for name, embed in _ROUNDS * list(ways.items()):
        start = time.perf_counter()
        vectors[name] = embed(texts)
        seconds[name].append(time.perf_counter() - start)
    tokens = sum(map(len, plain.tokenizer(texts, truncation=True)["input_ids"]))
    rates = {name: tokens / median(each) for name, each in seconds.items()}
    figures = {
        "tokens a second": {name: round(rate) for name, rate in rates.items()},
        "memengine is faster than": {name: round(rates["memengine"] / rate, 2) for name, rate in rates.items()},
        "mean cosine to plain": {
            name: round(float(cosines(vectors["plain"], each).mean()), 4) for name, each in vectors.items()
        },
        "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        "runs on": hardware(arguments.device),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
