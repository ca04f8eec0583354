import json

import pytest

from memengine.cli.demo import SAMPLE
from tests.support import user


@pytest.fixture
def ingested(run):
    return run("ingest", SAMPLE, "--json")


def test_ingest_indexes_everything_with_progress_on_standard_error(run, ingested):
    assert (ingested.status, ingested.json["added"]) == (0, 33)
    assert "Embedding" in ingested.err
    figures = run("stats", "--json").json
    assert (figures["messages"], figures["pending_summary"], figures["pending_embedding"]) == (33, 0, 0)
    assert "33" in run("stats").out


def test_recall_and_search(run, ingested):
    explained = run("recall", "Who repairs the kiln?", "--explain", "--mode", "archive").out
    assert all(part in explained for part in ("Lindqvist", "Ines", "2026-03-05", "Coverage", "score"))
    assert run("recall", "kiln", "--max-tokens", 50, "--json").json["tokens"] <= 50
    hits = run("search", "slot", "-k", 2, "--tier", "summaries", "--since", "2026-03-06", "--json").json
    assert [(hit["tier"], hit["session"]) for hit in hits] == [("summaries", "double-booking-bug")] * 2


def test_show_opens_a_session_a_stamp_and_a_message(run, ingested):
    assert run("sessions", "--json").json == ["planning", "studio-chat", "double-booking-bug"]
    assert "2026-03-05" in run("sessions").out
    messages = run("show", "studio-chat", "--json").json
    (summary,) = run("show", "studio-chat", "--summaries", "--json").json
    assert run("show", summary["stamp"], "--json").json == messages
    assert run("show", messages[4]["id"], "--around", 1, "--json").json == messages[3:6]


def test_forget(run, ingested):
    doomed = run("search", "green lid", "--json").json[0]["message_ids"][0]
    assert run("forget", "--session", "studio-chat", "--message-id", doomed).out == "Forgot 1 message.\n"
    assert "green" not in run("search", "green lid").out
    assert run("forget", "--everything", "--json").json == {"removed": 32}


def test_stored_markup_and_control_characters_stay_text(run, tmp_path):
    file = tmp_path / "odd.json"
    file.write_text(json.dumps([user("[/bold] kiln \x1b[2J", metadata={"n": 3}), user("kiln", metadata={"n": "3"})]))
    run("ingest", file)
    shown = run("search", "kiln", "--where", "n=3").out
    assert "1 hit in" in shown
    assert "[/bold] kiln \\x1b[2J" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ingest", "absent.json"], "absent.json"),
        (["ingest", __file__], "JSON"),
        (["ingest", SAMPLE, "--device", "cuda:99"], "cuda:99"),
        (["ingest", SAMPLE, "--summary-ratio", "7"], "summary_ratio"),
        (["recall", "x", "--store", "absent"], "no store"),
        (["recall", "x", "--since", "soonish"], "ISO 8601"),
        (["search", "x", "--where", "team"], "KEY=VALUE"),
        (["show", "nothing"], "memengine sessions"),
        (["forget"], "--everything"),
        (["forget", "--session", "typo"], "typo"),
    ],
)
def test_bad_input_gets_a_message_and_a_failing_status(run, ingested, arguments, cause):
    failed = run(*arguments)
    assert (failed.status, failed.out) == (1, "")
    assert failed.err.count("error: ") == 1
    assert cause in failed.err


def test_the_demo_shows_all_three_outcomes(run, tmp_path):
    covered, rescued, absent = run("demo", "--json").json
    assert [each["status"] for each in (covered, rescued, absent)] == ["covered", "recalled", "not_found"]
    assert "PostgreSQL" in covered["text"]
    assert "green" in rescued["text"]
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "verb", [["recall", "kiln"], ["search", "kiln"], ["briefing"], ["stats"], ["forget", "--everything"]], ids=str
)
def test_a_mistyped_namespace_does_not_pass_for_an_empty_memory(run, ingested, verb):
    done = run(*verb, "--namespace", "Default")
    assert done.status == 0 and "Namespace 'Default' holds no messages" in done.err
    assert "holds no messages" not in run(*verb).err


def test_nor_does_a_mistyped_session(run, ingested):
    assert "There is no session 'kilns'" in run("recall", "kiln", "--session", "kilns").err
