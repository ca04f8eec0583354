import logging
import shutil

import chromadb
import pytest

from memengine import EmbedderError, EmbedderMismatchError
from memengine.config import Settings
from memengine.index.chroma.mirror import ChromaMirror
from tests.support import HashEmbedder, notes, user

OTHER_MODEL = "sentence-transformers/all-MiniLM-L12-v2"


@pytest.fixture
def chroma_queries(monkeypatch):
    asked = []
    nearest = ChromaMirror.nearest
    monkeypatch.setattr(ChromaMirror, "nearest", lambda *arguments: asked.append(nearest(*arguments)) or asked[-1])
    return asked


def test_the_last_sentence_of_a_long_message_is_found_by_meaning_and_shown(memory):
    filler = " ".join(f"Quarterly ledger section {n} was reconciled without remarks." for n in range(300))
    (long_id,) = memory.add(f"{filler} My puppy chewed through the sofa cushions.", session="a").ids
    memory.add(notes(30), session="b")
    hit = memory.search("dog destroyed furniture")[0]
    assert hit.message_ids == [long_id]
    assert "puppy chewed" in hit.text
    assert "puppy chewed" in memory.recall("dog destroyed furniture", max_tokens=200).text


def test_chroma_and_the_exact_scan_agree(open_memory, chroma_queries):
    exact = open_memory()
    exact.add(notes(500), session="s")
    exact.scoped("other").add(notes(100), session="s")
    exact.flush()
    questions = [("something for looking at stars", tier) for tier in ("archive", "summaries")]
    scanned = [exact.search(text, tier=tier, k=5) for text, tier in questions]
    assert chroma_queries == []
    served = open_memory(exact_below=0)
    for (text, tier), expected in zip(questions, scanned, strict=True):
        assert [hit.text for hit in served.search(text, tier=tier, k=5)] == [hit.text for hit in expected]
    assert "telescope" in scanned[0][0].text
    assert len(chroma_queries) >= 2
    assert all(chroma_queries)


def test_a_namespace_that_others_crowd_out_of_chromas_answers_is_searched_whole(
    open_memory, chroma_queries, monkeypatch
):
    monkeypatch.setattr("memengine.index.search.NEAREST", 5)
    monkeypatch.setattr("memengine.index.search._MAX_OVER_FETCH", 20)
    exact = open_memory(embedder=HashEmbedder())
    exact.add(notes(30), session="s")
    exact.scoped("other").add([user("The telescope.") for _ in range(40)], session="s")
    exact.flush()
    assert open_memory(embedder=HashEmbedder(), exact_below=0).search("telescope") == exact.search("telescope")
    assert [len(answer) for answer in chroma_queries[:2]] == [5, 20]


def test_by_default_the_first_search_of_a_large_tier_is_spared_loading_chroma(open_memory, chroma_queries, monkeypatch):
    given = {"embedder": HashEmbedder(), "background": False}
    low_default = Settings.model_construct(set(given), exact_below=100, **given)
    monkeypatch.setattr("memengine.memory.load_settings", lambda *_: low_default)
    memory = open_memory()
    memory.add(notes(150), session="s")
    memory.flush()
    first = memory.search("telescope number 4", k=1)
    assert chroma_queries == []
    assert memory.search("telescope number 4", k=1)[0].text == first[0].text == notes(5)[4]["content"]
    assert len(chroma_queries) == 1


def test_a_scan_in_steps_scores_as_one_of_vectors_held_in_memory(open_memory, monkeypatch):
    held = open_memory(embedder=HashEmbedder())
    held.add(notes(150), session="s")
    held.flush()
    monkeypatch.setattr(ChromaMirror, "nearest", lambda *_: None)
    monkeypatch.setattr("memengine.index.search._SCAN_STEP", 7)
    stepwise = open_memory(embedder=HashEmbedder(), exact_below=0)
    expected = held.search("telescope number 4", k=100)
    assert len(expected) > 7
    assert stepwise.search("telescope number 4", k=100) == expected


def test_chroma_holds_every_vector_of_both_tiers_and_no_text(quick):
    quick.add(notes(40), session="s")
    quick.add(notes(5), session="gone")
    quick.flush()
    quick.forget(session="gone")
    quick.flush()
    vectors = quick.stats().vectors
    quick.close()
    (folder,) = (quick.path / "chroma").iterdir()
    with chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False)) as client:
        counts = {collection.name: collection.count() for collection in client.list_collections()}
    assert counts == {"archive": 40, "summaries": vectors - 40}
    assert counts["summaries"] > 0
    assert not any(b"telescope" in file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("damage", ["deleted", "truncated"])
def test_a_damaged_chroma_is_rebuilt_without_embedding_again(open_memory, caplog, chroma_queries, damage):
    with open_memory(embedder=HashEmbedder()) as memory:
        memory.add(notes(40), session="s")
        memory.flush()
    if damage == "deleted":
        shutil.rmtree(memory.path / "chroma")
    else:
        next(memory.path.glob("chroma/*/chroma.sqlite3")).write_bytes(b"SQLite format 3\0" + b"x" * 500)
    embedder = HashEmbedder()
    with caplog.at_level(logging.WARNING):
        assert "hammock" in open_memory(embedder=embedder, exact_below=0).search("hammock")[0].text
    assert "Rebuilding" in caplog.text
    assert max(map(len, chroma_queries)) == 40
    assert not any("after the move" in text for text in embedder.seen)


@pytest.mark.slow
def test_another_model_of_the_same_width_is_refused_until_reindexed(open_memory):
    with open_memory() as memory:
        memory.add([*notes(5), user("My puppy chewed the sofa.")], session="s")
        memory.flush()
    with pytest.raises(EmbedderMismatchError, match=r"all-MiniLM-L6-v2.*memengine reindex"):
        open_memory(embedder=OTHER_MODEL)
    stale, fresh = open_memory(), open_memory()
    fresh.reindex(OTHER_MODEL)
    reopened = open_memory(exact_below=0)
    assert reopened.stats().embedder == OTHER_MODEL
    assert "puppy" in reopened.search("dog")[0].text
    assert "puppy" in stale.search("dog")[0].text, "it named no model, so it follows the store's"
    assert stale.stats().embedder == OTHER_MODEL


def test_the_same_model_under_another_name_is_accepted(open_memory):
    with open_memory() as memory:
        memory.add("My puppy chewed the sofa.", session="s")
        memory.flush()
    assert "puppy" in open_memory(embedder="all-MiniLM-L6-v2").search("dog")[0].text


def test_reindexing_to_another_width_works_in_chroma(open_memory):
    memory = open_memory(embedder=HashEmbedder(), exact_below=0)
    memory.add(notes(10), session="s")
    memory.flush()
    memory.reindex(HashEmbedder("wide", 96))
    assert "hammock" in memory.search("hammock")[0].text


def test_a_store_made_with_an_object_asks_for_it(open_memory):
    with open_memory(embedder=HashEmbedder()) as memory:
        memory.add("hello there, kiln", session="s")
    reopened = open_memory()
    assert reopened.sessions() == ["s"]
    with pytest.raises(EmbedderMismatchError, match="Pass it as `embedder`"):
        reopened.search("kiln")


def test_an_embedder_that_returns_nonsense_is_named(open_memory):
    class Wrong:
        def embed(self, texts, *, query):
            return [float("nan")]

    with pytest.raises(EmbedderError, match="one row of finite numbers"):
        open_memory(embedder=Wrong())


def test_a_text_that_the_embedder_rejects_leaves_search_working(open_memory, caplog):
    class Picky(HashEmbedder):
        def embed(self, texts, *, query):
            if any("poison" in text for text in texts):
                raise ValueError("will not")
            return super().embed(texts, query=query)

    memory = open_memory(embedder=Picky())
    memory.add([*notes(3), user("poison")], session="s")
    assert "ladder" in memory.search("ladder")[0].text
    assert "keyword only" in caplog.text
    with pytest.raises(EmbedderError, match="will not"):
        memory.flush()
