"""What feeds a GPU, run on the CPU."""

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

from memengine.embed import DEFAULT_MODEL
from memengine.embed.chunking import batches
from memengine.embed.gpu import GpuEmbedder
from memengine.embed.prepare import for_a_gpu
from memengine.embed.sentence import SentenceEmbedder

TEXTS = ["", " tea ", "图书馆", "word " * 900, *(f"Crate {n} holds {'blue ' * (n % 9)}tiles." for n in range(20))]


@pytest.mark.parametrize("name", [DEFAULT_MODEL, "intfloat/e5-small-v2"])
def test_it_gives_the_vectors_and_chunks_of_encode(name):
    fed = for_a_gpu(reference := SentenceEmbedder(SentenceTransformer(name, device="cpu")))
    fed.batch_tokens = 131_072
    assert isinstance(fed, GpuEmbedder)
    for query in (True, False):
        np.testing.assert_allclose(fed.embed(TEXTS, query=query), reference.embed(TEXTS, query=query), atol=1e-5)
    assert fed.split(" ".join(TEXTS)) == reference.split(" ".join(TEXTS))


def test_a_model_that_leaves_its_prompt_out_of_the_pooling_stays_with_encode():
    model = SentenceTransformer(DEFAULT_MODEL, device="cpu", prompts={"query": "a question about the past: "})
    model.set_pooling_include_prompt(False)
    assert for_a_gpu(reference := SentenceEmbedder(model)) is reference


def test_large_batches_hold_every_text_once_and_little_padding():
    lengths = np.random.default_rng(0).integers(3, 128, 8_192).tolist()
    made = list(batches(lengths, 131_072))
    assert sorted(place for batch in made for place in batch) == list(range(len(lengths)))
    assert sum(len(batch) * lengths[batch[0]] for batch in made) < 1.1 * sum(lengths)
    assert len(made) < 30
