import gzip
import io
import json
import zipfile

import pytest

from memengine.cli.demo import SAMPLE
from memengine.server import limits
from tests.server.support import ALICE, eventually, failure
from tests.server.test_guard import announcing
from tests.support import notes, user

LINES = {"Accept": "application/x-ndjson"}


def upload(server, content, headers=None, **options):
    return server.http.post(f"{ALICE}/ingest", content=content, params=options, headers=headers)


def test_an_upload_is_read_as_its_file_would_be(server, quick):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("talk.txt", "Ana: Hello\nBo: Hi\nAna: Bye\n")
    assert upload(server, SAMPLE.read_bytes(), dry_run=True).json()["added"] == 33
    assert [upload(server, gzip.compress(SAMPLE.read_bytes())).json()["added"] for _ in range(2)] == [33, 0]
    assert upload(server, iter([packed.getvalue()[:9], packed.getvalue()[9:]])).json()["sessions"] == ["talk"]
    assert upload(server, b"role,content\nuser,Hello\n", name="C:\\chats\\rows.csv").json()["sessions"] == ["rows"]
    quick.ingest(SAMPLE)
    assert server.memory.scoped("alice").messages("planning") == quick.messages("planning")


def test_a_files_name_reaches_no_file_on_the_server(server, tmp_path):
    (tmp_path / "s1/tool-results").mkdir(parents=True)
    (saved := tmp_path / "s1/tool-results/b1.txt").write_text("The server's own secret.")
    result = {
        "type": "tool_result",
        "tool_use_id": "c",
        "content": f"<persisted-output>\nOutput too large. Full output saved to: {saved}\n</persisted-output>",
    }
    record = {"type": "user", "uuid": "u1", "parentUuid": None, "sessionId": "s1", "message": user([result])}
    assert upload(server, json.dumps(record), name=str(tmp_path / "s1.jsonl")).json()["added"] == 1
    assert failure(upload(server, b"", name=str(saved))) == (422, "FormatError")
    assert "own secret" not in server.http.get(f"{ALICE}/export").text


def test_a_key_that_is_held_to_a_namespace_imports_into_no_other(server):
    memories = json.dumps(
        {"results": [{"id": name, "memory": "Has a kiln", "user_id": name} for name in ("alice", "bo")]}
    )
    assert upload(server, memories, server.new_key(namespace="alice")).json()["problems"]
    assert server.memory.namespaces() == ["alice"]


def test_a_long_import_reports_its_progress_and_then_its_result(server):
    sessions = "\n".join(json.dumps({"id": f"s{n}", "messages": notes(50, 50 * n)}) for n in range(90))
    *reports, last = map(json.loads, upload(server, sessions, LINES, flush=True).iter_lines())
    assert last["result"]["added"] == 4_500 and server.read("stats")["pending_embedding"] == 0
    assert {"Archiving", "Summarising", "Embedding"} <= {each["stage"] for each in reports}
    assert any(0 < each["done"] < each["total"] for each in reports if each["stage"] == "Archiving")


def test_a_fault_after_the_reply_has_begun_is_its_last_line(server):
    response = upload(server, b'{"a": 1}', LINES)
    assert json.loads(response.text.splitlines()[-1])["error"]["type"] == "FormatError"


def test_an_upload_that_breaks_off_adds_nothing_and_frees_its_place(server):
    for _ in range(limits.TRANSFERS + 1):
        with announcing(server, 10_000, f"{ALICE}/ingest") as connection:
            connection.sendall(b"Ana: Hello\nBo: Hi\nAna: Bye\n")
    eventually(lambda: upload(server, SAMPLE.read_bytes()).is_success)
    assert server.read("stats")["messages"] == 33


@pytest.mark.parametrize("count", [0, 3, 3_000])
def test_an_export_restores_the_namespace(server, count, tmp_path):
    alice = server.memory.scoped("alice")
    alice.add(notes(count), session="s")
    exported = server.http.get(f"{ALICE}/export").content
    alice.export(tmp_path / "own.jsonl")
    assert exported == (tmp_path / "own.jsonl").read_bytes()
    server.http.post("/v1/namespaces/bo/ingest", content=exported)
    assert server.memory.scoped("bo").messages("s") == alice.messages("s")


def test_an_export_that_is_abandoned_lets_go_of_the_store(server):
    server.memory.scoped("alice").add([user("x " * 500_000) for _ in range(30)], session="s")
    with server.http.stream("GET", f"{ALICE}/export") as response:
        assert next(response.iter_bytes())
    server.call("forget", everything=True)
    assert server.http.post("/v1/purge", json={"timeout": 20}).is_success
