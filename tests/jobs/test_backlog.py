import threading
import time
from collections import Counter

import pytest

from memengine import EmbedderError, EmbedderMismatchError, StoreError
from memengine.index.chroma.mirror import ChromaMirror
from tests.support import HashEmbedder, notes, user


def passages(embedder):
    return Counter(text for text in embedder.seen if "after the move" in text)


class Stopping(HashEmbedder):
    """Calls `then` when it is given its second batch of messages."""

    def __init__(self, then, **settings):
        super().__init__(**settings)
        self.then, self.batches = then, 0

    def embed(self, texts, *, query):
        if "after the move" in texts[0]:
            self.batches += 1
            if self.batches == 2:
                self.then()
        return super().embed(texts, query=query)


class Picky(HashEmbedder):
    def embed(self, texts, *, query):
        if "poison" in texts:
            raise ValueError("will not")
        return super().embed(texts, query=query)


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def test_no_text_is_embedded_twice(open_memory):
    embedder = HashEmbedder()
    memory = open_memory(embedder=embedder)
    for session in "abc":
        memory.add(notes(300), session=session)
    memory.flush()
    memory.fork("a", until=memory.messages("a")[-1].id)
    memory.scoped("other").add(notes(300), session="a")
    memory.flush()
    assert set(passages(embedder).values()) == {1}
    assert memory.stats().pending_embedding == 0
    assert memory.stats().vectors > 1200


def test_an_interrupted_flush_is_resumed_without_redoing_work(open_memory):
    first, second = Stopping(interrupt), HashEmbedder()
    with open_memory(embedder=first) as memory:
        memory.add(notes(900), session="s")
        with pytest.raises(KeyboardInterrupt):
            memory.flush()
    open_memory(embedder=second).flush()
    assert len(passages(first)) > 100
    assert passages(first) + passages(second) == Counter(each["content"] for each in notes(900))


def test_a_text_that_the_embedder_rejects_holds_up_no_other(open_memory):
    memory = open_memory(embedder=Picky(), summary_ratio=0.01)
    memory.add([*notes(300), user("poison"), *notes(300, 300)], session="s")
    with pytest.raises(EmbedderError, match="will not"):
        memory.flush()
    assert (memory.stats().pending_embedding, memory.stats().pending_summary) == (1, 0)


def test_progress_rises_to_each_stage_s_total(quick):
    quick.add(notes(700), session="s")
    told = []
    quick.flush(progress=lambda *report: told.append(report))
    last = {stage: (done, total) for stage, done, total in told}
    assert last["Summarising"] == (700, 700)
    assert last["Embedding"] == (quick.stats().vectors,) * 2
    assert all(done <= total for _, done, total in told)


@pytest.mark.parametrize("exact_below", [0, 25_000])
def test_the_old_index_serves_until_the_new_one_is_whole(open_memory, exact_below):
    memory, reader = (open_memory(embedder=HashEmbedder(), exact_below=exact_below) for _ in range(2))
    memory.add(notes(600), session="s")
    memory.flush()
    before, vectors, during = memory.search("hammock"), memory.stats().vectors, []

    def meanwhile():
        during.extend([each.search("hammock") for each in (memory, reader)] + [reader.stats().vectors])
        with pytest.raises(StoreError, match="being reindexed"):
            reader.reindex()
        reader.add("A latecomer brought a theremin.", session="s")

    memory.reindex(Stopping(meanwhile, name="wide", width=96))
    assert during[:3] == [before, before, vectors]
    assert (memory.stats().embedder, memory.stats().vectors) == ("wide", vectors + 1)
    assert "theremin" in memory.search("theremin")[0].text
    with pytest.raises(EmbedderMismatchError):
        reader.search("hammock")


def test_an_interrupted_reindex_changes_nothing_and_resumes(quick, open_memory):
    quick.add(notes(600), session="s")
    quick.flush()
    before = quick.search("hammock")
    first, second = Stopping(interrupt, name="new"), HashEmbedder("new")
    with pytest.raises(KeyboardInterrupt):
        quick.reindex(first)
    assert open_memory(embedder=HashEmbedder()).search("hammock") == before
    quick.reindex(second)
    assert passages(first) and passages(first) + passages(second) == Counter(each["content"] for each in notes(600))


def test_a_search_does_not_wait_for_another_namespace_s_batch(open_memory):
    inside, searched = threading.Event(), threading.Event()

    class Stuck(HashEmbedder):
        def embed(self, texts, *, query):
            if "treacle" in texts:
                inside.set()
                waits.append(searched.wait(30))
            return super().embed(texts, query=query)

    waits, memory = [], open_memory(embedder=Stuck(), background=True)
    memory.add("treacle", session="s")
    assert inside.wait(30)
    other = memory.scoped("other")
    other.add("The kiln is hot.", session="s")
    assert other.search("kiln")
    searched.set()
    memory.flush()
    assert waits[0]


def test_a_text_that_the_new_model_rejects_does_not_stop_a_reindex(quick, caplog):
    quick.add([*notes(30), user("poison")], session="s")
    quick.reindex(Picky("new"))
    assert (quick.stats().embedder, quick.stats().pending_embedding) == ("new", 1)
    assert "will not" in caplog.text


def test_messages_are_embedded_while_more_are_read(open_memory, open_engine):
    begun = threading.Event()
    embedder = Stopping(begun.set)
    memory = open_memory(embedder=embedder)
    with open_engine(memory).embedding_ahead(memory.namespace):
        memory.add(notes(1_600), session="s")
        assert begun.wait(120)
    assert memory.stats().vectors > 0 and memory.stats().summaries == 0
    memory.flush()
    assert memory.stats().pending_embedding == 0 and set(passages(embedder).values()) == {1}


def test_a_model_that_fails_while_files_are_read_is_reported_by_the_flush(open_memory, open_engine):
    failed = threading.Event()

    class Broken(HashEmbedder):
        def embed(self, texts, *, query):
            if "after the move" in texts[0] or failed.is_set():
                failed.set()
                raise OSError("out of order")
            return super().embed(texts, query=query)

    memory = open_memory(embedder=Broken())
    with open_engine(memory).embedding_ahead(memory.namespace):
        memory.add(notes(1_200), session="s")
        assert failed.wait(120)
    with pytest.raises(EmbedderError, match="out of order"):
        memory.flush()
    assert len(memory.messages("s")) == 1_200


def test_chroma_is_filled_while_the_model_runs(open_memory, monkeypatch):
    monkeypatch.setattr("memengine.jobs.copying._MUCH", 200)
    seals = []

    def wait_for_chroma():
        deadline = time.monotonic() + 120
        while not seals and time.monotonic() < deadline:
            time.sleep(0.05)
            seals.extend(memory.path.glob("chroma/*/seal.json"))

    memory = open_memory(embedder=Stopping(wait_for_chroma))
    memory.add(notes(900), session="s")
    memory.flush()
    assert seals and memory.doctor().ok


def test_a_copy_to_chroma_that_fails_early_and_succeeds_later_is_no_failure(quick, monkeypatch):
    sync, refused = ChromaMirror.sync, []

    def refuse_once(*given, **named):
        if not refused:
            refused.append(True)
            raise StoreError("no room")
        return sync(*given, **named)

    monkeypatch.setattr("memengine.jobs.copying._MUCH", 200)
    monkeypatch.setattr(ChromaMirror, "sync", refuse_once)
    quick.add(notes(900), session="s")
    quick.flush()
    assert refused and quick.doctor().pending == []


def test_an_interruption_while_files_are_read_does_not_wait_for_the_model(open_memory, open_engine):
    begun, released = threading.Event(), threading.Event()
    waits = []
    memory = open_memory(embedder=Stopping(lambda: (begun.set(), waits.append(released.wait(30)))))
    with pytest.raises(KeyboardInterrupt), (engine := open_engine(memory)).embedding_ahead(memory.namespace):
        memory.add(notes(1_600), session="s")
        begun.wait(120)
        interrupt()
    released.set()
    engine.close()
    assert waits == [True]
