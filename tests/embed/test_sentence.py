import subprocess
import sys

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

from memengine.embed import DEFAULT_MODEL
from memengine.embed.loading import load_embedder
from memengine.embed.prepare import cosines, halve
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
    embedder = load_embedder("intfloat/e5-small-v2", "cpu")
    expected = SentenceTransformer("intfloat/e5-small-v2", device="cpu").encode(["query: tea", "passage: tea"])
    found = [embedder.embed(["tea"], query=query)[0] for query in (True, False)]
    assert cosines(np.array(found), expected).min() > 0.995 > cosines(np.array(found[::-1]), expected).max()


@pytest.mark.parametrize("with_card", [True, False])
def test_e5_keeps_its_prompts_in_a_renamed_folder(tmp_path, with_card):
    published = SentenceTransformer("intfloat/e5-small-v2", device="cpu")
    expected = published.encode(["query: tea", "passage: tea"])
    if with_card:  # so that only the card tells, as for the sizes whose weights we do not know
        published[0].auto_model.embeddings.word_embeddings.weight.data[1_000] = 0
    published.save(str(tmp_path / "model"), create_model_card=with_card)
    embedder = load_embedder(str(tmp_path / "model"), "cpu", "full")
    np.testing.assert_allclose([embedder.embed(["tea"], query=each)[0] for each in (True, False)], expected, atol=1e-5)


def test_a_model_whose_card_only_mentions_e5_gets_no_prompts(tmp_path):
    SentenceTransformer(DEFAULT_MODEL, device="cpu").save(str(tmp_path / "model"))
    card = "---\nmodel-index:\n- name: ours\n---\n# Ours\nIt beats e5-small-v2.\n"
    (tmp_path / "model" / "README.md").write_text(card)
    assert load_embedder(str(tmp_path / "model"), "cpu", "full").prompts == ("", "")


def test_batches_shrink_after_running_out_of_memory(model, monkeypatch, caplog):
    texts = [f"Crate {n} holds {'blue ' * (n % 9)}tiles." for n in range(60)]
    embedder, encode = SentenceEmbedder(model), model.encode_document
    expected = embedder.embed(texts, query=False)

    def cramped(batch, **options):
        if len(batch) > 5:
            raise torch.OutOfMemoryError
        return encode(batch, **options)

    monkeypatch.setattr(model, "encode_document", cramped)
    np.testing.assert_allclose(embedder.embed(texts, query=False), expected, atol=1e-5)
    assert "ran out of memory" in caplog.text


def test_half_precision_is_undone_for_a_model_that_overflows_in_it():
    embedder = SentenceEmbedder(
        SentenceTransformer(DEFAULT_MODEL, device="cpu", config_kwargs={"num_hidden_layers": 1})
    )
    embedder.model[0].auto_model.embeddings.word_embeddings.weight.data *= 1e7
    embedder.model.register_buffer("unsaved", torch.tensor(1 / 3), persistent=False)
    expected = embedder.embed(["tea"], query=False)
    halve(embedder)
    assert embedder.model.unsaved == torch.tensor(1 / 3)
    np.testing.assert_array_equal(embedder.embed(["tea"], query=False), expected)


@pytest.mark.slow
def test_embedding_needs_only_torch_and_sentence_transformers():
    program = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['pydantic', 'chromadb', 'onnx', 'onnxruntime', 'platformdirs']))\n"
        "from memengine.embed import DEFAULT_MODEL, loading\n"
        "print(loading.load_embedder(DEFAULT_MODEL).embed(['tea'], query=True).shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(1, 384)\n"
