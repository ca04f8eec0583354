"""A small file of each product, importing it again, and files in formats that are not read."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memengine import FormatError
from memengine.ingest import reader
from memengine.ingest.formats import dialogue, document, local_times, table
from tests.ingest.samples import said, write

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())
ARABIC = "٢٤/٨/٢٠٢٦، ٦:٠٥ م - ليلى: الاجتماع يوم الخميس\n٢٥/٨/٢٠٢٦، ٧:٣٠ ص - عمر: حسنا\n"
TEXTS = {
    name: (INPUTS / name).read_text() for name in ("aider.md", "cursor-export.md", "discord-text.txt", "specstory.md")
}
TEXTS |= {"meeting.txt": (INPUTS / "meeting.vtt").read_text(), "arabic.txt": ARABIC}


def everything(memory):
    return [message for name in memory.sessions() for message in memory.messages(name)]


def ingest_as_before(memory, path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(reader, "TEXT_FORMATS", (table, dialogue, document))
        patched.setattr(reader, "ONCE_MISREAD", set())
        patched.setattr(reader, "VERSION", 2)
        patched.setattr(local_times, "respelled", lambda lines: lines)
        return memory.ingest(path)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_message_has_its_role_speaker_time_and_text(quick, tmp_path, name):
    assert quick.ingest(INPUTS / name).problems == []
    found = [[m.role, m.name, m.timestamp and f"{m.timestamp:%FT%TZ}", m.content] for m in everything(quick)]
    assert found == EXPECTED[name]
    assert quick.ingest(shutil.copy(INPUTS / name, tmp_path)).added == 0


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("folder", ["first", "moved"])
def test_what_an_earlier_release_made_of_a_text_file_is_replaced(quick, tmp_path, monkeypatch, name, folder):
    ingest_as_before(quick, write(tmp_path / "first", name, TEXTS[name]), monkeypatch)
    path, fresh = write(tmp_path / folder, name, TEXTS[name]), quick.scoped("fresh")
    assert quick.ingest(path).corrected > 0
    fresh.ingest(path)
    assert said(everything(quick)) == said(everything(fresh))


@pytest.mark.parametrize("name", TEXTS)
def test_what_was_forgotten_in_its_earlier_reading_stays_out(quick, tmp_path, monkeypatch, name):
    path = write(tmp_path, name, TEXTS[name])
    quick.forget(session=ingest_as_before(quick, path, monkeypatch).sessions[0])
    assert (quick.ingest(path).added, quick.sessions()) == (0, [])
    assert quick.ingest(path, include_forgotten=True).added > 1


def test_a_document_of_the_same_name_is_left_alone(quick, tmp_path):
    quick.ingest(write(tmp_path / "notes", "aider.md", "# Aider\n\nAdd a flag."))
    assert quick.ingest(INPUTS / "aider.md").corrected == 0
    assert len(quick.messages("aider")) == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("sms.xml", "<smses><sms body='Hi'/></smses>", "it is XML, a format that memengine does not read"),
        ("chat.yaml", "- role: user\n  content: Hi\n", "it is YAML"),
        (
            "film.txt",
            "1\n00:00:01,000 --> 00:00:02,000\nAna: Hi\n",
            "it is a SubRip subtitle file.*Convert it to WebVTT",
        ),
        ("notes.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "it is an office document"),
        ("inbox.json", {"messages": [{"sender_name": "Ana", "content": "Hi"}]}, "format is not one"),
        ("staff.json", [{"role": "admin", "email": "ana@example.com"}], "format is not one"),
        ("locale.json", {"messages": {"hello": "Hallo"}}, "format is not one"),
        ("points.json", [[1, 2], [3, 4]], "format is not one"),
        ("logs.json", [{"sessionId": "s", "messageId": 0, "type": "user", "message": "Hi"}], "format is not one"),
    ],
)
def test_a_format_that_is_not_read_is_told_so(quick, tmp_path, name, content, cause):
    with pytest.raises(FormatError, match=cause):
        quick.ingest(write(tmp_path, name, content))


@pytest.mark.parametrize(
    ("name", "kind"), [("rewound-turns.jsonl", "user"), ("codex-wrapper.jsonl", "message"), ("gemini-cli.json", "user")]
)
def test_a_turn_of_an_unknown_type_is_reported_and_the_rest_is_kept(quick, tmp_path, name, kind):
    changed = re.sub(f'"type": ?"{kind}"', '"type": "novel"', (INPUTS / name).read_text(), count=1)
    report = quick.ingest(write(tmp_path, name, changed))
    assert (report.added > 0, ["unknown type 'novel'" in each.message for each in report.problems]) == (True, [True])


def test_a_database_is_told_so(quick, tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.vscdb")) as db:
        db.execute("CREATE TABLE chats (text)")
    with pytest.raises(FormatError, match="it is an SQLite database"):
        quick.ingest(tmp_path / "state.vscdb")


@pytest.mark.parametrize(
    ("transcript", "sample", "beside"),
    [
        ("ChatExport_1/result.json", "telegram.json", ["ChatExport_1/photos/a.jpg", "ChatExport_1/files/b.txt"]),
        ("Club - general [2].json", "discord-json.json", ["Club - general [2].json_Files/a.txt"]),
        ("_chat.txt", "whatsapp-locale.txt", ["00000012-PHOTO-2026.jpg", "IMG-20260824-WA0001.jpg"]),
        ("p/chats/session-1.json", "gemini-cli.json", ["p/logs.json", "p/tool-outputs/s/a.txt"]),
        ("w/chatSessions/a.json", "copilot-chat.json", ["w/workspace.json", "w/chatEditingSessions/a/state.json"]),
        ("p/agent-transcripts/a/a.jsonl", "cursor-agent.jsonl", ["p/terminals/1.txt", "p/agent-tools/a.txt"]),
    ],
)
def test_side_files_are_passed_over_and_other_files_are_read(quick, tmp_path, transcript, sample, beside):
    write(tmp_path / "in", transcript, (INPUTS / sample).read_bytes())
    for name in [*beside, "notes.md"]:
        write(tmp_path / "in", name, "Some words.")
    report = quick.ingest(tmp_path / "in")
    passed_over = {Path(file.path) for file in report.files if file.format == "passed over"}
    assert (report.problems, passed_over) == ([], {tmp_path / "in" / name for name in beside})
