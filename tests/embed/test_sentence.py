import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

from memengine.embed import DEFAULT_MODEL
from memengine.embed.device import resolve_device
from memengine.embed.sentence import SentenceEmbedder


@pytest.fixture(scope="module")
def model():
    return SentenceTransformer(DEFAULT_MODEL, device="cpu", prompts={"query": "question: ", "document": "a passage: "})


@pytest.mark.parametrize(
    "text",
    ["The committee met and talked at length. " * 400, "图书馆还书" * 900, "a1f-9/" * 3000, "word " * 3000],
    ids=["prose", "chinese", "no spaces", "no full stops"],
)
def test_chunks_fit_the_tokenizer_and_leave_nothing_out(model, text):
    spans = SentenceEmbedder(model).split(text)
    sizes = [len(model.tokenizer("a passage: " + text[start:end])["input_ids"]) for start, end in spans]
    assert max(sizes) <= model.max_seq_length
    covered = {place for start, end in spans for place in range(start, end)}
    assert all(place in covered or character.isspace() for place, character in enumerate(text))


def test_declared_prompts_are_used(model):
    embedder = SentenceEmbedder(model)
    expected = model.encode(["question: tea", "a passage: tea"], prompt="")
    found = [embedder.embed(["tea"], query=query)[0] for query in (True, False)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_e5_gets_the_prompts_that_it_does_not_declare():
    embedder = SentenceEmbedder.load("intfloat/e5-small-v2", "cpu")
    expected = SentenceTransformer("intfloat/e5-small-v2", device="cpu").encode(["query: tea", "passage: tea"])
    found = [embedder.embed(["tea"], query=query)[0] for query in (True, False)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("cards", "chosen"), [(0, "cpu"), (2, "cuda")])
def test_auto_takes_cuda_when_torch_sees_a_card(monkeypatch, cards, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    assert resolve_device("auto") == chosen


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_cuda_vectors_match_the_cpu():
    texts = ["The kiln repair is on 19 March.", "图书馆"]
    on_cpu, on_card = (
        SentenceEmbedder.load(DEFAULT_MODEL, device).embed(texts, query=False) for device in ("cpu", "cuda")
    )
    assert (on_cpu * on_card).sum(axis=1).min() > 0.99
