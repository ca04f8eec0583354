import json
import shutil

import pytest
from typer.testing import CliRunner

from memengine import StoreError
from memengine.cli import app
from memengine.store.database import FILE_NAME
from tests.faults.support import files, garble_table, sql
from tests.support import notes

SECOND = "(SELECT key FROM summaries WHERE generation = 1 ORDER BY key LIMIT 1 OFFSET 2)"
GARBLED = [
    ("keywords", "UPDATE entries SET length = 'x' WHERE key = 50"),
    ("keywords", "UPDATE entries SET traits = 1 << 40 WHERE key = 50"),
    ("keywords", "UPDATE entries SET time = 'x' WHERE key = 50"),
    ("keywords", "UPDATE entries SET speaker = x'ff' WHERE key = 50"),
    ("keywords", "UPDATE entries SET speaker = CAST(x'ff' AS TEXT) WHERE key = 50"),
    ("vectors", "UPDATE chunks SET vector = substr(vector, 3) WHERE entry = 50"),
    ("vectors", "UPDATE chunks SET vector = 7 WHERE entry = 50"),
]
DAMAGE = [
    *GARBLED,
    ("summaries", f"DELETE FROM summaries WHERE key = {SECOND}"),
    ("summaries", f"UPDATE summaries SET last_message = last_message - 1 WHERE key = {SECOND}"),
    ("summaries", f"UPDATE summaries SET dropped = '[' WHERE key = {SECOND}"),
    ("summaries", f"DELETE FROM items WHERE summary = {SECOND}"),
    ("summaries", f"DELETE FROM item_sources WHERE item IN (SELECT key FROM items WHERE summary = {SECOND})"),
    ("summaries", "UPDATE messages SET summary = NULL WHERE key = 100"),
    ("tombstones", "UPDATE mailboxes SET issued = 0"),
    ("tombstones", "UPDATE tombstones SET summary = 999"),
    ("tombstones", "UPDATE windows SET state = 'x'"),
    ("keywords", "DELETE FROM keywords WHERE rowid = 50"),
    ("keywords", "UPDATE keywords SET terms = 'wrong' WHERE rowid = 50"),
    ("keywords", "DELETE FROM entries WHERE key = 50"),
    ("keywords", "DELETE FROM entries WHERE item IS NOT NULL"),
    ("vectors", "DELETE FROM chunks WHERE key = 50"),
    ("summaries", "UPDATE facts SET odds = x'00' WHERE key = 5"),
    ("archive", "DROP INDEX entries_to_embed"),
    ("archive", "DROP TRIGGER entry_deleted"),
]


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def state(memory):
    stats = memory.stats()
    return memory.messages("s"), memory.summaries(), stats.vectors, [hit.text for hit in memory.search("number 44")]


@pytest.mark.parametrize(("part", "damage"), DAMAGE)
def test_damage_is_found_and_left_until_a_repair(store, reopen, part, damage):
    with reopen() as memory:
        sound = state(memory)
    sql(store, damage)
    before = files(store)
    with reopen() as memory:
        found = memory.doctor()
    assert not found.ok and part in {finding.part for finding in found.damage}
    assert files(store) == before
    memory = reopen()
    after = memory.doctor(repair=True)
    assert (after.ok, after.pending, after.repaired) == (True, [], found.damage)
    assert state(memory) == sound


@pytest.mark.parametrize("damage", [damage for _, damage in GARBLED])
def test_a_search_that_meets_a_garbled_row_points_to_the_repair(store, reopen, damage):
    sql(store, damage)
    memory = reopen()
    with pytest.raises(StoreError, match="doctor --repair"):
        memory.search("number 44")
    assert memory.doctor(repair=True).ok
    assert "number 44" in memory.search("number 44")[0].text


def test_pending_work_is_not_damage_and_a_repair_keeps_valid_summaries(reopen):
    class Counting:
        def summarize(self, block):
            asked.extend(message.content for message in block.messages)
            return []

    asked, memory = [], reopen(summarizer=Counting())
    reopen(namespace="third").add(notes(4), session="new")
    found = memory.doctor()
    assert found.ok and [finding.part for finding in found.pending] == ["summaries", "vectors"]
    assert memory.doctor(repair=True).pending == []
    assert asked == [note["content"] for note in notes(4)]


def test_a_failing_summariser_is_reported_and_chroma_is_still_repaired(store, reopen):
    class Broken:
        def summarize(self, block):
            raise RuntimeError("out of order")

    shutil.rmtree(store / "chroma")
    memory = reopen(summarizer=Broken())
    memory.add(notes(4), session="new")
    after = memory.doctor(repair=True)
    assert not after.ok and not after.damage and "out of order" in after.failures[0]
    assert [finding.part for finding in after.repaired + after.pending] == ["chroma", "summaries"]


@pytest.mark.parametrize(
    "damage", [None, "UPDATE messages SET metadata = '{' WHERE key = 9", "DROP TABLE origins", "DROP TABLE namespaces"]
)
def test_a_damaged_archive_is_reported_and_not_called_repaired(store, damage):
    sql(store, damage) if damage else garble_table(store, "messages")
    done = command("doctor", "--repair", "--store", store)
    assert done.exit_code == 1 and "Restore a backup" in done.stdout


def test_a_message_that_is_not_text_fails_only_the_searches_that_meet_it(store, reopen):
    sql(store, "UPDATE messages SET content = CAST(x'ff' AS TEXT) WHERE content LIKE '%number 44 %'")
    memory = reopen()
    with pytest.raises(StoreError, match="restore a backup"):
        memory.search("number 44")
    assert "archive" in {finding.part for finding in memory.doctor(repair=True).damage}
    assert "number 901" in memory.scoped("other").search("number 901")[0].text


def test_an_emptied_archive_is_not_taken_for_a_new_store(store, reopen):
    (store / FILE_NAME).write_bytes(b"")
    with pytest.raises(StoreError, match="Restore it from a backup"):
        reopen()


def test_the_exit_status_tells_damage_from_pending_work(store, reopen):
    shutil.rmtree(store / "chroma")
    done = command("doctor", "--store", store, "--json")
    assert done.exit_code == 1 and json.loads(done.stdout)["damage"][0]["part"] == "chroma"
    done = command("doctor", "--store", store, "--repair")
    assert done.exit_code == 0 and "repaired chroma" in done.stdout
    reopen().add("One more.", session="s")
    done = command("doctor", "--store", store)
    assert done.exit_code == 0 and "pending" in done.stdout and "No damage" in done.stdout
