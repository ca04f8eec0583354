import sqlite3
from contextlib import closing

import pytest

from memengine.store.database import FILE_NAME
from tests.faults.support import garble_table, sql

DAMAGE = {
    "dropped": "DROP TABLE keywords",
    "dropped terms dropped": "DROP TABLE dropped",
    "view dropped": "DROP TABLE keywords_postings",
    "settings dropped": "DROP TABLE keywords_config",
    "content dropped": "DROP TABLE keywords_content",
    "emptied": "DELETE FROM keywords",
    "dropped terms emptied": "DELETE FROM dropped",
    "postings emptied": "DELETE FROM keywords_data",
    "leaves emptied": "DELETE FROM keywords_data WHERE id > 10",
    "content emptied": "DELETE FROM keywords_content",
    "leaves garbled": "UPDATE keywords_data SET block = substr(x'ffff' || hex(block), 1, length(block)) WHERE id > 10",
    "structure garbled": "UPDATE keywords_data SET block = x'00000000ffffffffffff' WHERE id = 10",
    "page garbled": None,
}


def damage(store, kind):
    sql(store, DAMAGE[kind]) if DAMAGE[kind] else garble_table(store, "keywords_data")


def rows(store):
    with closing(sqlite3.connect(store / FILE_NAME)) as db:
        return [db.execute(f"SELECT rowid, * FROM {table}").fetchall() for table in ("keywords", "dropped", "chunks")]


@pytest.mark.parametrize("kind", DAMAGE)
def test_search_goes_on_with_a_warning_and_the_same_index(store, reopen, caplog, kind):
    with reopen() as memory:
        before = memory.recall("Where is kettle 78?"), memory.search("number 44"), rows(store)
    damage(store, kind)
    memory = reopen()
    assert "keywords" in {finding.part for finding in memory.doctor().damage}
    assert not caplog.text
    assert (memory.recall("Where is kettle 78?"), memory.search("number 44"), rows(store)) == before
    assert caplog.text.count("keyword index") == 1
    assert memory.doctor().ok


@pytest.mark.parametrize("kind", DAMAGE)
def test_add_goes_on(store, reopen, kind):
    damage(store, kind)
    memory = reopen()
    memory.add("A theremin arrived.", session="s")
    assert "theremin" in memory.search("theremin")[0].text
    assert "number 44 " in memory.search("number 44")[0].text
    assert memory.doctor().ok


@pytest.mark.parametrize("kind", ["dropped", "emptied", "page garbled"])
def test_repair_rebuilds_it(store, reopen, kind):
    before = rows(store)
    damage(store, kind)
    diagnosis = reopen().doctor(repair=True)
    assert diagnosis.ok and diagnosis.repaired and rows(store) == before


@pytest.mark.parametrize("kind", ["dropped", "emptied"])
def test_a_memory_that_is_open_notices(store, reopen, caplog, kind):
    memory = reopen()
    before = memory.search("number 44")
    damage(store, kind)
    assert memory.search("number 44") == before
    assert "keyword index" in caplog.text
