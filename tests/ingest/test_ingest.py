import gzip
import json

import pytest

from memengine import FormatError
from tests.ingest.samples import write
from tests.support import assistant, user

CHAT = [user("Café at 10?"), assistant("Yes."), user("go on"), user("go on")]
LINES = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in CHAT)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat.json", CHAT),
        ("chat.json", {"model": "any", "messages": CHAT}),
        ("chat.jsonl", LINES),
        ("chat.jsonl", f"```json\n{LINES}```"),
        ("chat.jsonl", "\n" + LINES.replace("\n", "\r\n\r\n")),
        ("chat.jsonl", LINES.encode("utf-8-sig")),
        ("chat.jsonl", LINES.encode("utf-16")),
        ("chat.jsonl", LINES.encode("cp1252")),
        ("chat.jsonl", LINES.replace('"user"', '"HUMAN"').replace('"role"', '"Role"')),
        ("chat.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
    ],
    ids=lambda value: "",
)
def test_a_file_is_a_session_however_it_was_saved_and_is_added_once(quick, tmp_path, name, content):
    path = write(tmp_path, name, content)
    first, second = quick.ingest(path), quick.ingest(path)
    assert (first.sessions, first.added, first.problems, second.added, second.skipped) == (["chat"], 4, [], 0, 4)
    assert [{"role": m.role, "content": m.content} for m in quick.messages("chat")] == CHAT


def test_a_file_may_name_its_own_sessions(quick, tmp_path):
    quick.ingest(write(tmp_path, "a.json", [{"id": "run-1", "messages": CHAT}, {"session": "run-2", "messages": CHAT}]))
    quick.ingest(write(tmp_path, "b.json", [user("x", session="p"), user("y", session_id="q"), user("z", session="p")]))
    assert {name: len(quick.messages(name)) for name in quick.sessions()} == {"run-1": 4, "run-2": 4, "p": 2, "q": 1}


def test_different_files_of_one_name_stay_apart_and_a_copy_adds_nothing(quick, tmp_path):
    write(tmp_path, "in/a/chat.json", CHAT)
    write(tmp_path, "in/b/chat.json", [CHAT[0], assistant("No.")])
    write(tmp_path, "in/c/chat.json", CHAT)
    report = quick.ingest(tmp_path / "in")
    assert (report.sessions, report.added, report.skipped) == (["chat", "chat (2)"], 6, 4)


def test_locomo(quick, tmp_path):
    turn = {"speaker": "Ana", "dia_id": "D2:1", "text": "Look!", "blip_caption": "a red kite"}
    days = {
        "session_10": [{**turn, "dia_id": "D10:1"}],
        "session_2": [turn],
        "session_2_date_time": "1:56 pm on 8 May, 2023",
    }
    report = quick.ingest(write(tmp_path, "set.json", [{"sample_id": "c", "conversation": days, "qa": []}]))
    (message,) = quick.messages("c/session_2")
    assert report.sessions == ["c/session_2", "c/session_10"]
    assert (message.id, message.name, message.content) == ("D2:1", "Ana", "Look! [image: a red kite]")
    assert message.timestamp.isoformat() == "2023-05-08T13:56:00+00:00"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no messages"),
        ("[]", "no messages"),
        ('{"role": "user",\n "content": }', "line 2 is not valid JSON"),
        (LINES + "{oops}\n" + LINES, "line 5 is not valid JSON"),
        ({"rows": [1]}, "format is not one"),
        ([*CHAT, {"role": "user"}], 'entry 5 is malformed: it has no "content"'),
        (b"\x1f\x8bnot gzip", "damaged gzip"),
        (b"\x89PNG\r\n\x1a\n\0\0\xff\xd8 picture", "a picture or a recording, a format that memengine does not read"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: "",
)
def test_an_unreadable_file_names_the_cause_and_writes_nothing(quick, tmp_path, content, cause):
    with pytest.raises(FormatError, match=f"bad.json.*{cause}"):
        quick.ingest(write(tmp_path, "bad.json", content))
    assert quick.sessions() == []


def test_a_missing_file_is_an_error(quick, tmp_path):
    with pytest.raises(FormatError, match="No such file"):
        quick.ingest(tmp_path / "absent.json")


def test_a_bad_file_or_conversation_is_reported_and_stops_no_other(quick, tmp_path):
    write(tmp_path, "in/a.json", "{")
    write(
        tmp_path, "in/b.json", [{"id": "bad", "messages": [*CHAT, {"content": "x"}]}, {"id": "good", "messages": CHAT}]
    )
    report = quick.ingest(tmp_path / "in")
    assert quick.sessions() == report.sessions == ["good"]
    assert [problem.path[-6:] for problem in report.problems] == ["a.json", "b.json"]
    assert "entry 1, message 5" in report.problems[1].message


def test_a_file_that_is_still_being_written(quick, tmp_path):
    report = quick.ingest(write(tmp_path, "log.jsonl", LINES + '{"role": "us'))
    assert (report.added, len(report.problems)) == (4, 1)
    assert quick.ingest(write(tmp_path, "log.jsonl", LINES + json.dumps(user("go on")))).added == 1


def test_conversations_that_share_an_id_stay_apart(quick, tmp_path):
    for name in ("alice", "bob"):
        quick.ingest(write(tmp_path, f"{name}.json", {"id": 1, "messages": [user(name), assistant("ok")]}))
    assert [[m.content for m in quick.messages(name)] for name in quick.sessions()] == [["alice", "ok"], ["bob", "ok"]]


def test_a_session_in_two_files_loses_no_repeated_turn(quick, tmp_path):
    for day in ("monday", "tuesday"):
        quick.ingest(write(tmp_path, f"{day}.json", [user(day, session="s"), assistant("ok", session="s")]))
    assert [message.content for message in quick.messages("s")] == ["monday", "ok", "tuesday", "ok"]


def test_media_parts_keep_their_references_but_not_their_data(quick):
    images = [{"type": "image_url", "image_url": {"url": url}} for url in ("https://example.org/a.png", "data:,AAAA")]
    quick.add(user([{"type": "text", "text": "See"}, *images]), session="s")
    assert quick.messages("s")[0].content == "See\n[image: https://example.org/a.png]\n[image]"
