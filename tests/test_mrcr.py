import json
import re
from collections import Counter
from functools import partial

import numpy as np
import pytest

from benchmarks import mrcr
from benchmarks.common import quarter
from benchmarks.mrcr_scoring import account, score
from memengine.experiments.corpus import DEPTHS, WORDINGS, generate
from memengine.experiments.embedders import CachedEmbedder, NoEmbedder
from tests.llm_server import ScriptedServer, fails, says

SMALL = {"blocks": 8, "block_characters": 12_000, "needles": 10, "distractors": 10}


@pytest.fixture(scope="module")
def corpus():
    return generate(0, **SMALL)


def run(corpus, ratio, **options):
    return mrcr.run(corpus, ratio, window_tokens=8_000, recall_tokens=2_000, embedder=NoEmbedder(), **options)


def test_the_seed_decides_the_corpus(corpus):
    assert generate(0, **SMALL) == corpus
    assert generate(1, **SMALL).sha256 != corpus.sha256


def test_each_fact_is_planted_once_at_its_depth():
    corpus = generate(0, blocks=4)
    text = corpus.text
    assert (len(corpus.needles), len(corpus.distractors)) == (128, 384)
    assert [len(block) for block in corpus.blocks] == pytest.approx([118_500] * 4, rel=0.01)
    for fact in corpus.needles + corpus.distractors:
        assert text.count(fact.key) == text.count(fact.service) == 1
        assert fact.statement in corpus.blocks[fact.block]
        assert text.index(fact.key) / len(text) == pytest.approx(fact.depth, abs=0.005)
        assert (fact.service in corpus.question) == (fact in corpus.needles)
        assert fact.key not in corpus.question
    assert Counter(needle.wording for needle in corpus.needles) == dict.fromkeys(WORDINGS, 16)
    assert Counter(needle.band for needle in corpus.needles) == pytest.approx(dict.fromkeys(DEPTHS, 25.6), abs=2)


def test_other_identifiers_look_like_keys(corpus):
    keys = {fact.key for fact in corpus.needles + corpus.distractors}
    assert set(re.findall(r"\b[0-9a-f]{16}\b", corpus.text)) - keys


def test_only_a_whole_key_on_the_line_of_its_service_is_a_pair_hit(corpus):
    right, parted, swapped, other, longer = corpus.needles[:5]
    lines = [
        right.statement,
        f"{parted.service}\n{parted.key}",
        f"{swapped.service} {other.key}",
        f"{longer.service} {longer.key}7",
        corpus.distractors[0].statement,
    ]
    figures = score("\n".join(lines), corpus)
    assert (figures["hits"], figures["pair_hits"], figures["distractors_returned"]) == (3, 1, 1)
    assert figures["by_depth"] == {"10%": "1/2", "30%": "0/2", "50%": "0/2", "70%": "0/2", "90%": "0/2"}
    assert figures["lost"] == [needle.service for needle in corpus.needles[1:]]


def test_pairs_that_share_a_line_are_told_apart(corpus):
    figures = score(" ".join(needle.statement for needle in corpus.needles), corpus)
    assert (figures["pair_hits"], figures["pair_hits_alone_on_their_line"]) == (10, 0)
    assert figures["word_for_word"] == 10


def test_truncation_keeps_only_the_end(corpus):
    by_depth = mrcr.truncated(corpus, quarter(corpus.text) // 2)["by_depth"]
    assert (by_depth["30%"], by_depth["70%"]) == ("0/2", "2/2")


def test_accounts_notice_a_missing_envelope_or_tombstone(corpus, open_memory):
    memory = open_memory(embedder=NoEmbedder(), token_counter=quarter, summary_ratio=0.02)
    window, _ = mrcr.converse(memory, corpus.blocks, 8_000)
    history = memory.messages(mrcr.SESSION), memory.summaries(mrcr.SESSION)
    tombstones = memory.mailbox(mrcr.SESSION).read()
    assert account(window, *history, tombstones)["problems"] == []
    quoting = [f"{history[0][1].content} {window[0]}", *window[1:]]
    assert "turn reply-0 left with no tombstone" in account(quoting, *history, [])["problems"]
    assert "is nowhere" in str(
        account([turn.replace("stamp=", "") for turn in window], *history, tombstones)["problems"]
    )
    assert "turn block-0 left with no tombstone" in account(window, *history, [])["problems"]
    wrong = [tombstone.model_copy(update={"stamp": "other"}) for tombstone in tombstones]
    problems = str(account(window, *history, wrong)["problems"])
    assert "does not match" in problems
    assert "stands in for turns" in problems


def test_the_fallback_rescues_what_tiny_summaries_lose(corpus):
    figures = run(corpus, 0.001)
    compression, fallback = figures["compression"], figures["fallback"]
    assert compression["window"]["most_tokens"] <= 8_000
    assert compression["accounts"]["problems"] == []
    assert (compression["recall"]["fell_back"], fallback["fell_back"]) == (False, True)
    assert compression["examples_of_loss"]
    assert fallback["pair_hits"] == 10
    assert fallback["rescued"] == 10 - compression["recall"]["pair_hits"] > 0


def test_an_llm_is_scored_on_its_answer(corpus):
    answer = "\n".join(f"{needle.service}: {needle.key}" for needle in corpus.needles[:3])
    with ScriptedServer(says({"known": True, "answer": answer, "sources": [1]})) as server:
        figures = run(corpus, 0.001, llm=True, **server.settings)["llm"]
    assert (figures["pair_hits"], figures["pair_hits_recalled"]) == (3, 10)
    assert all(needle.key in server.requests[0].prompt for needle in corpus.needles)


def test_a_failing_llm_costs_no_other_figure(corpus):
    with ScriptedServer(fails(400, "No such model")) as server:
        figures = run(corpus, 0.001, llm=True, **server.settings)
    assert "No such model" in figures["llm"]["error"]
    assert figures["fallback"]["pair_hits"]


def test_no_text_is_embedded_twice(tmp_path):
    embedded = []

    class Recording(NoEmbedder):
        def embed(self, texts, *, query):
            embedded.extend(texts)
            return super().embed(texts, query=query)

    for texts, query in ((["a", "b", "a"], False), (["c", "b"], False), (["c"], True)):
        cached = CachedEmbedder(Recording(), "recording", tmp_path / "vectors.db")
        assert np.array_equal(cached.embed(texts, query=query), NoEmbedder().embed(texts, query=query))
        cached.close()
    assert embedded == ["a", "b", "c", "c"]


def test_the_command_prints_json(capsys, monkeypatch):
    small = partial(generate, block_characters=2_000, needles=2, distractors=2)
    monkeypatch.setattr(mrcr, "generate", small)
    mrcr.main(["--scale", str(2 / 64), "--seed", "3", "--embedder", "none"])
    figures = json.loads(capsys.readouterr().out)
    assert figures["corpus"]["sha256"] == small(3, blocks=2).sha256
    assert [each["summary_ratio"] for each in figures["runs"]] == [0.02, 0.001]
