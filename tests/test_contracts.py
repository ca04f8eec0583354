"""The five contracts of docs/architecture.md."""

import ast
import re
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from memengine.index.table import EntryTable
from memengine.store import Store
from memengine.store.entries import Entries
from memengine.tagging import traits
from tests.support import HashEmbedder, notes, user
from tests.test_layers import PACKAGE, ROOT, imported

FRONT_ENDS = ["cli", "server", "hooks", "agent", "integrations", "experiments", "tools"]
BEHIND_MEMORY = ["engine", "store", "index", "jobs", "recall", "summarize", "maintenance"]


def modules(*folders):
    for folder in folders:
        for path in (PACKAGE / folder).rglob("*.py"):
            yield path.relative_to(ROOT), ast.parse(path.read_text(encoding="utf-8"))


def imports(*folders):
    return {(file, name) for file, tree in modules(*folders) for name in imported(tree, ".".join(file.parent.parts))}


def is_within(name, packages):
    return name.startswith(tuple(f"memengine.{each}." for each in packages))


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or real(*given, **named))
    return calls


# 1. Memory is complete.


def test_front_ends_import_nothing_from_behind_memory():
    assert {each for each in imports(*FRONT_ENDS) if is_within(each[1], BEHIND_MEMORY)} == set()


def test_front_ends_touch_no_private_attribute_but_their_own():
    found = {
        f"{file}: {ast.unparse(node)}"
        for file, tree in modules(*FRONT_ENDS)
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and re.fullmatch(r"_[a-z_]*[a-z]", node.attr)
        and ast.unparse(node.value) not in ("self", "cls", "os")
    }
    assert found == set()


# 2. The store hides SQL, and analyses nothing.


def test_only_the_stores_own_names_are_used_outside_it():
    outside = {(file, name) for file, name in imports("") if file.parts[1] != "store" and is_within(name, ["store"])}
    assert outside and {(file, name) for file, name in outside if not name[16:].isidentifier()} == set()
    assert not any((PACKAGE / "store" / f"{name[16:]}.py").exists() for _, name in outside)


def test_no_sql_stands_outside_the_store():
    """An experiment keeps caches of its own."""
    statement = re.compile(r"\b(?:SELECT .* FROM|INSERT INTO|DELETE FROM|PRAGMA|BEGIN IMMEDIATE)\b|import sqlite3")
    holders = {file.parts[1] for file, tree in modules("") if statement.search(ast.unparse(tree))}
    assert holders == {"store", "experiments"}


def test_the_store_analyses_no_text():
    assert {each for each in imports("store") if is_within(each[1], ["text", "tagging", "embed"])} == set()


# 3. The namespace is the unit of locks, revisions, jobs and caches.


@pytest.mark.parametrize("call", [lambda bo: bo.flush(), lambda bo: bo.context("s", max_tokens=600)])
def test_a_summariser_that_hangs_for_one_user_does_not_hold_up_another(open_memory, call):
    began, released = threading.Event(), threading.Event()

    class HangsForAda:
        def summarize(self, block):
            if block.messages[0].name == "Ada":
                began.set()
                assert released.wait(60)
            return []

    memory = open_memory(embedder=HashEmbedder(), summarizer=HangsForAda())
    ada, bo = memory.scoped("ada"), memory.scoped("bo")
    ada.add(notes(5, name="Ada"), session="s")
    bo.add(notes(200), session="s")
    with ThreadPoolExecutor() as pool:
        hanging = pool.submit(ada.flush)
        try:
            assert began.wait(60)
            pool.submit(call, bo).result(30)
            assert bo.summaries() and not hanging.done()
        finally:
            released.set()
        hanging.result()


def test_a_forget_reloads_only_its_own_namespaces_cache(quick, monkeypatch):
    other = quick.scoped("other")
    for each in (quick, other):
        each.add(notes(20), session="s")
        each.add("Gone soon.", session="gone")
        each.recall("kettle")
    loads = spy(monkeypatch, EntryTable, "extended")
    other.forget(session="gone")
    assert quick.recall("kettle").hits and not loads
    assert other.recall("kettle").hits and loads


def test_many_small_namespaces_all_stay_cached(quick, monkeypatch):
    users = [quick.scoped(f"user {number}") for number in range(30)]
    for each in users:
        each.add(notes(3), session="s")
        each.recall("kettle")
    loads = spy(monkeypatch, Entries, "listing")
    assert all(each.recall("kettle").hits for each in users) and not loads


def test_caches_keep_within_their_limit_in_bytes(open_memory):
    memory = open_memory(embedder=HashEmbedder(width=4096), cache_mb=1)
    users = [memory.scoped(f"user {number}") for number in range(20)]
    for each in users:
        each.add(notes(20), session="s")  # a third of a megabyte of vectors
    memory.flush()
    users[0].recall("kettle", mode="archive")
    tracemalloc.start()
    try:
        assert all(each.recall("kettle", mode="archive").hits for each in users)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 2**19 < held < 2 * 2**20


# 4. Tags are versioned apart from terms and vectors.


def test_a_new_tagger_embeds_nothing_and_runs_outside_the_write_lock(open_memory, open_store, monkeypatch):
    with open_memory(embedder=HashEmbedder()) as memory:
        memory.add(notes(30), session="s")
        memory.flush()
        before = memory.search("kettle")
    tagged, tag = [], traits.traits

    def tag_beside_a_writer(text, role):
        with ThreadPoolExecutor() as pool:
            pool.submit(write).result()
        tagged.append(text)
        return tag(text, role)

    def write():
        with store.write(timeout=5):
            pass

    store = open_store(memory)
    monkeypatch.setattr(traits, "TAGGER_VERSION", traits.TAGGER_VERSION + 1)
    monkeypatch.setattr(traits, "traits", tag_beside_a_writer)
    memory = open_memory(embedder=(embedder := HashEmbedder()))
    assert memory.search("kettle") == before
    assert {message.content for message in memory.messages("s")} <= set(tagged)
    tagged.clear()
    memory.add("A new message.", session="s")
    memory.flush()
    assert "A new message." in tagged
    assert not any("after the move" in text for text in embedder.seen)


# 5. A recall reads one snapshot, a tier at a time.


def test_a_recall_reads_one_snapshot(open_memory, monkeypatch):
    memory, other = open_memory(embedder=HashEmbedder()), open_memory(embedder=HashEmbedder())
    memory.add([*notes(30), user("The kettle's serial is KT-5521.")], session="s")
    memory.flush()
    before, listing = memory.recall("kettle KT-5521", mode="archive"), Entries.listing

    def forget_meanwhile(*given):
        monkeypatch.setattr(Entries, "listing", listing)
        other.forget(session="s")
        return listing(*given)

    memory = open_memory(embedder=HashEmbedder())
    monkeypatch.setattr(Entries, "listing", forget_meanwhile)
    assert memory.recall("kettle KT-5521", mode="archive") == before
    assert memory.recall("kettle KT-5521").status == "not_found"


def test_a_warm_recall_is_one_transaction(quick, monkeypatch):
    quick.add(notes(30), session="s")
    quick.flush()
    quick.recall("kettle")
    reads, writes = spy(monkeypatch, Store, "read"), spy(monkeypatch, Store, "write")
    assert quick.recall("Where is the hammock?", mode="archive").hits
    assert (len(reads), len(writes)) == (1, 0)


def test_ranking_the_check_and_packing_cannot_reach_the_store():
    reaching = {file.name for file, name in imports("recall") if is_within(name, ["store", "index.search", "embed"])}
    assert reaching == {"fetch.py"}


def test_a_recall_does_not_wait_to_write_its_tags(open_memory, open_store):
    writer, reader = open_memory(embedder=HashEmbedder()), open_memory(embedder=HashEmbedder(), background=True)
    last = writer.add(notes(5), session="s").ids[-1]
    reader.flush()
    with ThreadPoolExecutor() as pool:
        writer.fork("s", until=last)
        with open_store(writer).write():
            assert pool.submit(reader.recall, "kettle").result(30).hits


def test_texts_that_the_model_refuses_hold_up_no_other_namespace(open_memory):
    class Refusing(HashEmbedder):
        def embed(self, texts, *, query):
            assert not any("poison" in text for text in texts)
            return super().embed(texts, query=query)

    memory = open_memory(embedder=Refusing(), background=True)
    memory.scoped("a").add([f"poison {number}" for number in range(60)], session="s")
    (bo := memory.scoped("bo")).add("Hello", session="s")
    deadline = time.monotonic() + 30
    while bo.stats().pending_embedding and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not bo.stats().pending_embedding
