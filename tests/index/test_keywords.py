import random

import numpy as np
import pytest
from rank_bm25 import BM25Plus

from memengine.index import postings
from memengine.index.matches import K1, B, summed
from memengine.model.arguments import Filter
from memengine.text.terms import terms
from tests.support import notes, result, user

ODD_QUERIES = ["C++", "it's", "lib/io-utils.py", "NOT", '"', "a AND (b", "*", "书"]


def test_scores_follow_rank_bm25_whatever_other_namespaces_hold(quick, open_engine):
    words = "kiln glaze wheel clay apron sponge shelf raku slip cone".split()
    draw = random.Random(1)
    texts = [" ".join(draw.choices(words, range(10, 0, -1), k=draw.randint(2, 30))) for _ in range(80)]
    quick.add(texts, session="s")
    quick.scoped("other").add(["raku cone"] * 200, session="s")
    asked = terms("raku cone shelf")
    matches = open_engine(quick).index.search("default", lambda search: search.matches("archive", Filter(), "x", asked))
    reference = BM25Plus([terms(text) for text in texts], k1=K1, b=B, delta=0).get_scores(asked)
    np.testing.assert_allclose(summed((each.by_entry for each in matches.postings.values()), 80), reference, rtol=0.05)


@pytest.mark.parametrize("size", [0, 1, 2])
def test_tiny_stores_take_any_query(memory, size):
    memory.add(notes(size), session="s")
    memory.flush()
    for query in ODD_QUERIES:
        assert len(memory.search(query)) <= size
        assert memory.recall(query).status in ("recalled", "not_found")


@pytest.mark.parametrize(
    ("query", "wanted", "decoy"),
    [
        ("C++", "The renderer, an old thing that nobody likes, uses C++.", "I write C."),
        ("C", "The renderer, an old thing that nobody likes, uses C.", "I write C++."),
        ("it's", "Well, it's raining again over the harbour.", "Its lid is off."),
        ("lib/io-utils.py", "The bug was somewhere in lib/io-utils.py today.", "lib io utils py"),
        ("NOT", "The filter needs a NOT before the join.", "I do not have the NOTE."),
        ('"', 'The screen is 27" across.', "Quotation marks"),
        ("书", "明天下午去图书馆还书", "今天天气很好"),
    ],
)
def test_the_exact_token_ranks_first(memory, query, wanted, decoy):
    memory.add([wanted, decoy], session="s")
    assert memory.search(query)[0].text == wanted
    assert wanted in memory.recall(query).text


def test_one_ticket_among_500_near_twins_ranks_first(memory):
    memory.add([user(f"Ticket QX-{n}: the printer on floor two is jammed.") for n in range(7500, 8000)], session="s")
    for query in ("QX-7731", "qx-7731", "What is the status of the printer ticket QX-7731?"):
        assert "QX-7731" in memory.search(query)[0].text
        assert "QX-7731" in memory.recall(query, max_tokens=60).text


def test_words_behind_json_escapes_are_found(quick):
    quick.add([result("c", '{"log": "start\\nzeppelin", "place": "\\u56fe\\u4e66\\u9986"}'), *notes(3)], session="s")
    assert "zeppelin" in quick.search("zeppelin")[0].text
    assert "图书馆" in quick.search("图书馆")[0].text


@pytest.mark.parametrize("added", [3, 30], ids=["topped up", "read anew"])
def test_kept_postings_follow_what_is_added_to_any_session(quick, open_engine, monkeypatch, added):
    monkeypatch.setattr(postings, "_MAX_TOP_UP", 10)
    said = ["kettle, kettle and C++", "the kettel in lib/io-utils.py", "a green kettle", "图书馆"]
    asked = [*terms("kettle C++ lib/io-utils.py 图书馆"), "green kettl"]

    def held(engine):
        found = engine.index.search("default", lambda search: search.matches("archive", Filter(), "x", asked))
        keys = found.table["key"]
        return {term: (keys[own.rows].tolist(), own.counts.tolist()) for term, own in found.postings.items()}

    running = open_engine(quick)
    quick.add("The first kettle has no typo.", session="a")
    held(running)
    for session in "abab":
        quick.add([*said, *notes(added)], session=session)
        assert held(running) == held(open_engine(quick))
    assert all(keys for keys, _ in held(running).values()) and held(running)["kettl"][1].count(2) == 4
