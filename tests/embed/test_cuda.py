"""These need only torch and sentence-transformers: `pytest --noconftest tests/embed/test_cuda.py`."""

import os

import pytest
import torch

from memengine.embed import DEFAULT_MODEL
from memengine.embed.gpu import GpuEmbedder
from memengine.embed.loading import load_embedder
from memengine.embed.prepare import cosines

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")

MODEL = os.environ.get("MEMENGINE_EMBEDDER", DEFAULT_MODEL)
TEXTS = [f"Crate {n} of {'glazed ' * (n % 90)}tiles left the kiln on 19 March." for n in range(2_000)] + ["图书馆"]


def test_half_precision_on_a_card_matches_the_cpu():
    on_gpu = load_embedder(MODEL, "cuda")
    assert next(on_gpu.model.parameters()).dtype == torch.float16
    assert isinstance(on_gpu, GpuEmbedder)
    sample = TEXTS[::40]
    agreement = cosines(load_embedder(MODEL, "cpu").embed(sample, query=False), on_gpu.embed(sample, query=False))
    assert agreement.mean() >= 0.99


def test_a_card_that_runs_out_of_memory_goes_on_with_smaller_batches(monkeypatch):
    on_gpu = load_embedder(MODEL, "cuda")
    expected, usual = on_gpu.embed(TEXTS, query=False), on_gpu.batch_tokens
    monkeypatch.setattr(on_gpu, "batch_tokens", usual)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 100 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        found = on_gpu.embed(TEXTS, query=False)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert on_gpu.batch_tokens < usual
    assert cosines(expected, found).min() > 0.999
