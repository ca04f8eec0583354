import json
import signal
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from memengine import StoreError
from memengine.store import decode
from memengine.store.database import FILE_NAME
from tests.faults.support import python, sql
from tests.store.conftest import FIXTURES
from tests.support import HashEmbedder

HELD = {each: json.loads((FIXTURES / f"format_{each}.json").read_text(encoding="utf-8")) for each in (1, 4)}


@pytest.fixture(params=HELD, ids="format {}".format)
def version(request):
    return request.param


@pytest.fixture
def old(version, open_old):
    return open_old(version)


def as_then(now, then):
    """Later releases may add fields."""
    return [each.model_dump(mode="json", include=set(was)) for each, was in zip(now, then, strict=True)]


@pytest.mark.parametrize("namespace", HELD[1])
def test_a_released_format_opens_whole(old, version, namespace):
    memory = old.scoped(namespace)
    assert memory.sessions() == list(HELD[version][namespace])
    for session, held in HELD[version][namespace].items():
        assert as_then(memory.messages(session), held["messages"]) == held["messages"]
        assert as_then(memory.summaries(session), held["summaries"]) == held["summaries"]
        assert as_then(memory.mailbox(session).read(), held["tombstones"]) == held["tombstones"]
        if held["window"]:
            assert memory.context(session, max_tokens=700) == held["window"]


def vectors_in(file, table="chunks"):
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable={int(file.parent == FIXTURES)}", uri=True)) as db:
        return dict(db.execute(f"SELECT key, vector FROM {table}"))


def test_the_vectors_of_a_released_format_point_where_they_did(old, version):
    then, now = vectors_in(FIXTURES / f"format_{version}.sqlite3"), vectors_in(old.path / FILE_NAME)
    assert len(now) > 0.95 * len(then), "only messages that are read otherwise now are embedded again"
    np.testing.assert_allclose(decode([*now.values()]), [np.frombuffer(then[key], "<f2") for key in now], atol=1 / 200)


def test_so_do_those_of_a_reindex_that_was_under_way(open_old):
    staging = "INSERT INTO staged_chunks SELECT key, entry, start, stop, vector, x'00' FROM chunks"
    file = open_old(4, staging).path / FILE_NAME
    assert vectors_in(file, "staged_chunks") == vectors_in(file)


@pytest.mark.parametrize(
    "garbled", ["7", "x''", "x'00'", f"x'{'007e' * 16}'", f"x'{'007c' * 16}'", f"x'{'003c' * 16}'"]
)
def test_a_vector_that_was_garbled_before_the_upgrade_is_found_after_it(open_old, garbled):
    old = open_old(4, f"UPDATE chunks SET vector = {garbled} WHERE key = (SELECT min(key) FROM chunks)")
    assert [finding.part for finding in old.doctor().damage] == ["vectors"]
    assert old.doctor(repair=True).ok


def test_terms_of_the_released_analyser_are_made_again_without_embedding(old, open_memory):
    old.add("Bjørn has the spare key.", session="keys")
    old.flush()
    old.close()
    as_released = "UPDATE keywords SET terms = replace(terms, 'bjorn', 'bjørn');"
    sql(old.path, as_released + "UPDATE meta SET value = '1' WHERE key = 'analyser'")
    reopened = open_memory(embedder=HashEmbedder(width=16))
    assert reopened.recall("Bjorn").hits[0].text == "Bjørn has the spare key."
    assert reopened.doctor().ok
    seen = old.settings.embedder.seen + reopened.settings.embedder.seen
    assert sum("spare key" in text for text in seen) == 1 and not any("after the move" in text for text in seen)


def test_a_released_format_passes_doctor_and_goes_on_working(old, version, caplog):
    assert any(summary.lineage for summary in old.summaries("move"))
    assert old.doctor().ok
    assert "QX-7731" in old.search("QX-7731", where={"team": "blue"})[0].text
    assert "图书馆" in old.scoped("Team_A").recall("图书馆").text
    assert not any("after the move" in text for text in old.settings.embedder.seen), "its vectors are kept"
    old.add("The piano goes last.", session="move")
    assert old.forget(session="move", message_ids=["m3"]) == 2, "with its copy in the fork"
    after = old.doctor(repair=True)
    waiting = 1 if version == 4 else 0  # a last call, whose result was forgotten
    assert (after.ok, len(after.pending), after.repaired, caplog.text) == (True, waiting, [], "")


def test_a_fold_that_lost_a_member_is_taken_out(old):
    (fold, *_) = (summary for summary in old.summaries("move") if summary.lineage)
    sql(old.path, f"UPDATE summaries SET last_message = last_message - 1 WHERE stamp = '{fold.stamp}'")
    after = old.doctor(repair=True)
    assert after.ok and any("Folds" in finding.message for finding in after.repaired)
    assert fold.stamp not in {summary.stamp for summary in old.summaries("move")}


def test_a_newer_store_whose_writer_was_killed_is_refused_untouched(open_memory):
    with open_memory() as memory:
        file = memory.path / FILE_NAME
    code = "import os, sqlite3, sys; (db := sqlite3.connect(sys.argv[1])).execute('PRAGMA user_version = 99')"
    python("-c", f"{code}; os.kill(os.getpid(), 9)", file, status=-signal.SIGKILL)
    before = [path.read_bytes() for path in (file, file.with_name(f"{FILE_NAME}-wal"))]
    with pytest.raises(StoreError, match="Upgrade"):
        open_memory()
    assert [path.read_bytes() for path in (file, file.with_name(f"{FILE_NAME}-wal"))] == before


def test_a_store_that_a_newer_release_takes_over_is_written_to_no_more(quick):
    sql(quick.path, "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="Upgrade"):
        quick.add("Too late.", session="s")


def test_a_released_format_gains_facts_without_embedding_its_messages_again(old):
    for namespace in old.namespaces():
        old.scoped(namespace).flush()
    facts = old.facts(outdated=True, limit=None)
    assert {item.text for item in old.summaries("move")[0].items} <= {fact.text for fact in facts}
    assert "facts" not in str(old.doctor().pending) and not any(
        "after the move" in text for text in old.settings.embedder.seen
    )
    correction = old.remember("That is no longer so.", replaces=facts[0].id)
    assert old.facts(outdated=True, limit=1)[0].replaced_by == correction.id
