"""A large namespace's caches are saved, and a new process maps them."""

import shutil

import numpy as np
import pytest

from memengine.index import fact_segment, fact_table, saving, sketch
from memengine.store.entries import Entries
from memengine.store.facts import Facts
from tests.privacy.support import holders
from tests.support import HashEmbedder, notes, user

QUESTIONS = ["Where is kettle number 8?", "Which locker is mine?", "hammock in the greenhouse"]


@pytest.fixture
def reopen(open_memory, monkeypatch):
    monkeypatch.setattr(saving, "MIN_ROWS", 100)
    monkeypatch.setattr(fact_table, "_PAGE", 32)
    monkeypatch.setattr(fact_segment, "_MIN_APART", 8)

    def open_one(folder="store"):
        return open_memory(folder, embedder=HashEmbedder())

    memory = open_one()
    memory.add([*notes(150, name="Zoë"), user("My locker is number 214, by the quokkaberry café.")], session="s")
    memory.flush()
    memory.remember("My locker is number 96.", replaces=memory.facts(matching="locker")[0].id)
    memory.add(notes(150, 150), session="t")
    memory.flush()
    return open_one


def answers(memory):
    return [memory.recall(each) for each in QUESTIONS], memory.facts(outdated=True), memory.briefing()


def without_arrays(reopen, memory):
    shutil.rmtree(copy := memory.path.with_name("copy"), ignore_errors=True)
    memory.backup(copy)
    return answers(reopen("copy"))


def test_a_new_process_reads_only_the_rows_that_came_since_and_answers_alike(reopen, monkeypatch):
    (memory := reopen()).add(user("The kettle is blue now.", name="Bo"), session="s")
    expected, rows = without_arrays(reopen, memory), []
    for owner, size in ((Entries, len), (Facts, lambda found: len(found[0]))):

        def counting(*given, real=owner.listing, size=size):
            rows.append(size(found := real(*given)))
            return found

        monkeypatch.setattr(owner, "listing", counting)
    assert answers(reopen()) == expected and 0 < sum(rows) <= 2


def test_what_is_forgotten_is_not_served_from_them_and_a_purge_removes_it(reopen):
    memory = reopen()
    assert holders(memory.path / "arrays", "quokkaberry")
    memory.forget(session="s")
    assert "quokkaberry" not in str(answers(reopen()))
    memory.purge()
    assert not holders(memory.path, "quokkaberry")
    memory.flush()
    assert len(list((memory.path / "arrays").iterdir())) == 1 and answers(reopen()) == without_arrays(reopen, memory)


@pytest.mark.parametrize("fault", ["deleted", "cut short", "garbled"])
def test_a_lost_file_is_done_without_and_a_garbled_one_is_repaired(reopen, fault):
    memory = reopen()
    expected, (file,) = without_arrays(reopen, memory), (memory.path / "arrays").iterdir()
    whole = file.read_bytes()
    file.unlink()
    if fault != "deleted":
        file.write_bytes(whole[:999] if fault == "cut short" else whole[::-1])
    assert memory.doctor().ok == (fault != "garbled")
    assert fault != "garbled" or memory.doctor(repair=True).ok
    assert answers(reopen()) == expected


def test_a_sketch_keeps_the_nearest_and_all_that_came_after_it(reopen, open_store, monkeypatch):
    monkeypatch.setattr(sketch, "SHORTLIST", 40)
    with open_store(reopen()).read() as db:
        vectors = db.chunks.read(keys := np.arange(1, 301))
        made = sketch.Sketch.of(db, keys[:280], sketch.Sketch.of(db, keys[:100], None))
    for place in range(0, 280, 14):
        chosen = made.shortlist(np.arange(0, 300, 2), vectors[place])
        assert len(chosen) == 50 and {place, *range(280, 300, 2)} <= set(chosen)
    assert len(made.shortlist(np.arange(280), made.centre / 2)) == 40  # no sign tells anything
