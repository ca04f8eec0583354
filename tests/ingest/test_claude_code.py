"""In Claude Code's logs, only what the user said and did not take back is theirs."""

import json
from pathlib import Path

import pytest

from memengine.ingest.formats import claude_code
from tests.ingest.samples import T, claude_record, lines, result, said, text, use, write, zipped

INPUTS = Path(__file__).parent / "inputs"
REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
REMINDER = "<system-reminder>\nKeep a task list.\n</system-reminder>"


def read(memory, folder, records):
    assert memory.ingest(write(folder, "log.jsonl", lines(records))).problems == []
    return memory.messages("s1")


def spoken(messages, role="user"):
    return [message.content for message in messages if message.role == role]


def tree(*nodes):
    """Each node is (id, parent, role, content). A role of None makes a record of bookkeeping."""
    for number, (key, parent, role, content) in enumerate(nodes):
        links = {"uuid": key, "parentUuid": parent, "timestamp": f"2026-03-02T09:{number:02}:00Z"}
        yield (claude_record(0, role, content) if role else {"type": "system", "sessionId": "s1", **content}) | links


def queue(number, operation, content=None, **more):
    record = {"type": "queue-operation", "sessionId": "s1", "timestamp": T[number], "operation": operation}
    return record | {"content": content, **more}


def test_a_rewound_decision_is_not_recalled(quick):
    quick.ingest(INPUTS / "rewound-turns.jsonl")
    assert [message.id for message in quick.messages("s-rw")] == ["s-rw-1", "s-rw-2", "s-rw-5", "s-rw-6"]
    quick.flush()
    assert "RabbitMQ" not in quick.recall("What did we decide to use for the job queue?").text


START = [("a", None, "user", "Start"), ("b", "a", "assistant", "Which?")]
OLD = [
    ("c", "b", "user", "Old"),
    ("d", "c", "assistant", [use("t", "Bash", {})]),
    ("e", "d", "user", [result("t", "")]),
]
COMMAND = "<command-name>/{}</command-name>"
BOUNDARY = {"subtype": "compact_boundary", "logicalParentUuid": "e"}
TREES = {
    "twice at one place": ([*START, *OLD, ("f", "b", "user", "Older"), ("g", "b", "user", "New")], "abg"),
    "past bookkeeping": ([*START, *OLD, ("f", "b", None, {}), ("g", "f", "user", "New")], "abg"),
    "to the first prompt": ([*START, ("c", None, "user", "New")], "c"),
    "across a compaction": (
        [*START, *OLD, ("f", None, None, BOUNDARY), ("g", "f", "user", "On"), ("h", "b", "user", "New")],
        "abh",
    ),
    "of a command that was answered": (
        [*START, ("c", "b", "user", COMMAND.format("fix")), ("d", "c", "assistant", "Done"), ("e", "b", "user", "New")],
        "abe",
    ),
    "with a late result on the old branch": ([*START, *OLD[:2], ("f", "b", "user", "New"), OLD[2]], "abf"),
    "not a compaction": ([*START, *OLD, ("f", None, None, BOUNDARY), ("g", "f", "user", "On")], "abcdeg"),
    "not a local command": ([*START, *OLD, ("f", "b", "user", COMMAND.format("exit"))], "abcdef"),
    "not two terminals": ([*START, *OLD, ("f", "b", "user", "There"), ("g", "e", "user", "Here")], "abcdefg"),
    "not missing parents": ([("a", "x", "user", "One"), ("b", "y", "user", "Two")], "ab"),
    "not unlinked prompts": ([("a", None, "user", "One"), ("b", None, "user", "Two")], "ab"),
    "not parallel calls": (
        [
            *START,
            *OLD[:2],
            ("p", "d", "assistant", [use("u", "Bash", {})]),
            OLD[2],
            ("q", "p", "user", [result("u", "")]),
            ("r", "q", "user", "On"),
        ],
        "abcdeqr",
    ),
}


@pytest.mark.parametrize("case", TREES)
def test_rewind(quick, tmp_path, case):
    nodes, kept = TREES[case]
    assert "".join(message.id for message in read(quick, tmp_path, tree(*nodes))) == kept


def test_the_reason_for_a_refusal_is_the_user_s_turn(quick):
    quick.ingest(INPUTS / "user-words-in-tool.jsonl")
    _, _, notice, reason, _ = quick.messages("s-reject")
    assert (notice.id, notice.role, notice.metadata) == ("s-reject-3", "tool", {"is_error": True})
    assert notice.content.endswith("was NOT written to the file).")
    assert (reason.role, reason.name, reason.timestamp) == ("user", None, notice.timestamp)
    assert reason.content == "Never edit the lock file by hand, always use the package manager."


@pytest.mark.parametrize(
    ("output", "is_error", "expected"),
    [
        (f"{REFUSED} The user provided the following reason for the rejection:  Use rg.", True, ["Use rg."]),
        (
            [text(f"{REFUSED} To tell you how to proceed, the user said:\nOne.\nTwo.\n\n{REMINDER}")],
            True,
            ["One.\nTwo."],
        ),
        (f"{REFUSED} The user said:\nNo.\n\nNote: The user's next message may contain a correction.", True, ["No."]),
        (f"{REFUSED} STOP what you are doing and wait for the user to tell you how to proceed.", True, []),
        (f"{REFUSED} To tell you how to proceed, the user said:\nThe user wants to clarify these questions.", True, []),
        (f"{REFUSED} To tell you how to proceed, the user said:\nFrom a file.", False, []),
        (f"Exit code 1\n{REFUSED} To tell you how to proceed, the user said:\nFrom a file.", True, []),
    ],
)
def test_only_a_real_refusal_holds_the_user_s_words(quick, tmp_path, output, is_error, expected):
    records = [claude_record(0, "user", [result("t", output, is_error=is_error)])]
    assert spoken(read(quick, tmp_path, records)) == expected


def test_a_refusal_among_parallel_calls_leaves_the_window_valid(quick, tmp_path):
    refusal = result("t1", f"{REFUSED} The user said: Ask first.", is_error=True)
    turns = ["Tidy up.", [use("t1", "Bash", {}), use("t2", "Read", {})], [refusal], [result("t2", "x = 1")]]
    read(quick, tmp_path, [claude_record(n, "assistant" if n == 1 else "user", turn) for n, turn in enumerate(turns)])
    window = quick.context("s1", max_tokens=2000)
    assert [turn.get("tool_call_id") for turn in window[2:4]] == ["t1", "t2"]
    assert (window[3]["content"], window[-1]["content"]) == ("x = 1", "Ask first.")


ANSWERED = (
    'User has answered your questions: "Which store, "a" or "b"?"="SQLite, for now" user notes: keep it small, '
    '"Port?"="8080". You can now continue with the user\'s answers in mind.'
)
DETAILS = {
    "answers": {"Store?": "SQLite, for now", "Port?": "8080"},
    "annotations": {"Store?": {"notes": "keep it small"}},
}


@pytest.mark.parametrize("details", [None, DETAILS])
@pytest.mark.parametrize(
    ("tool", "expected"), [("AskUserQuestion", ["SQLite, for now\nkeep it small\n8080"]), ("Bash", [])]
)
def test_answers_to_the_agent_s_questions_are_the_user_s(quick, tmp_path, details, tool, expected):
    answer = claude_record(1, "user", [result("t", ANSWERED)], toolUseResult=details)
    messages = read(quick, tmp_path, [claude_record(0, "assistant", [use("t", tool, {})]), answer])
    assert (spoken(messages), spoken(messages, "tool")) == (expected, ["The user answered." if expected else ANSWERED])


def test_a_prompt_that_only_the_queue_holds_is_kept_with_the_time_it_was_typed(quick):
    quick.ingest(INPUTS / "claude-code-queued.jsonl")
    assert [(m.role, m.timestamp.minute, m.content) for m in quick.messages("s-q1")] == [
        ("user", 1, "Rename the billing module."),
        ("assistant", 2, "Working on it."),
        ("user", 3, "Leave the public endpoints as they are."),
        ("assistant", 5, "Done, as you asked."),
    ]


ENQUEUED, REMOVED = queue(1, "enqueue", "Wait"), queue(2, "remove", "Wait", reason="absorbed_mid_turn")
ATTACHED = {
    "type": "attachment",
    "sessionId": "s1",
    "attachment": {"type": "queued_command", "prompt": [text("Wait")], "commandMode": "prompt"},
}
QUEUES = {
    "attached afterwards": ([ENQUEUED, REMOVED, ATTACHED], 1),
    "attached before": ([ENQUEUED, ATTACHED, REMOVED], 1),
    "sent as a turn": ([ENQUEUED, queue(2, "dequeue"), claude_record(3, "user", "Wait")], 1),
    "removed without its text": ([ENQUEUED, queue(2, "remove")], 1),
    "typed again later": (
        [ENQUEUED, REMOVED, claude_record(3, "assistant", "Yes"), claude_record(4, "user", "Wait")],
        2,
    ),
    "queued twice": ([ENQUEUED, queue(3, "enqueue", "Wait"), REMOVED, REMOVED, ATTACHED], 2),
    "taken back": ([ENQUEUED, queue(2, "popAll", "Wait")], 0),
    "a task's report": ([queue(1, "enqueue", "<task-notification>Wait</task-notification>"), queue(2, "remove")], 0),
}


@pytest.mark.parametrize("case", QUEUES)
def test_a_queued_prompt_is_kept_as_often_as_it_was_sent(quick, tmp_path, case):
    records, times = QUEUES[case]
    assert spoken(read(quick, tmp_path, [claude_record(0, "user", "Go"), *records])) == ["Go", *["Wait"] * times]


def test_reminders_are_taken_out_of_a_result_that_is_a_list(quick, tmp_path):
    output = [text(f"x = 1\n\n{REMINDER}"), text(f"It prints {REMINDER} here."), text(REMINDER)]
    messages = read(quick, tmp_path, [claude_record(0, "user", [result("t", output)])])
    assert said(messages) == [("tool", f"x = 1\nIt prints {REMINDER} here.")]


def test_another_agent_s_message_is_not_the_user_s(quick, tmp_path):
    (message,) = read(
        quick, tmp_path, [claude_record(0, "user", '<teammate-message id="a">Use Go.</teammate-message>')]
    )
    assert (message.role, message.name) == ("tool", "other agent")


WHOLE = "line 1\nWe decided never to allow commercial use.\n"


def saved(call, name, **more):
    preview = f"<persisted-output>\nOutput too large (41KB). Full output saved to: {name}\n\nPreview:\nline 1"
    return claude_record(1, "user", [result(call, preview)], **more)


FILES = {
    "p/s1.jsonl": lines(
        [claude_record(0, "assistant", [use("t", "Bash", {})]), saved("t", "/x/s1/tool-results/b1.txt")]
    ),
    "p/s1/subagents/agent-7.jsonl": lines([saved("u", "C:\\x\\s1\\tool-results\\u.json", agentId="7")]),
    "p/s1/tool-results/b1.txt": WHOLE,
    "p/s1/tool-results/u.json": json.dumps([text("From the server.")]),
    "p/s1/tool-results/hook-1.txt": "We decided to use tabs.",
}


@pytest.mark.parametrize("named", ["p", "p.zip"])
def test_a_saved_result_belongs_to_its_tool_message(quick, tmp_path, named):
    for name, content in (FILES | {"p.zip": zipped(FILES)}).items():
        write(tmp_path, name, content)
    report = quick.ingest(tmp_path / named)
    assert (sorted(report.sessions), report.problems) == (["s1", "s1/agent-7"], [])
    assert [(m.role, m.name, m.content) for m in quick.messages("s1")[1:]] == [("tool", "Bash", WHOLE)]
    assert said(quick.messages("s1/agent-7")) == [("tool", "From the server.")]


def test_a_log_that_is_named_alone_has_its_saved_results_too(quick, tmp_path):
    for name, content in FILES.items():
        write(tmp_path, name, content)
    assert [file.sessions for file in quick.ingest(tmp_path / "p/s1.jsonl").files] == [["s1"]]
    assert quick.messages("s1")[1].content == WHOLE


def test_a_path_in_a_log_is_not_followed(quick, tmp_path):
    elsewhere = write(tmp_path, "other/tool-results/b1.txt", WHOLE)
    (message,) = read(quick, tmp_path, [saved("t", elsewhere)])
    assert message.content.endswith("Preview:\nline 1")


def test_a_saved_result_over_the_limit_is_reported_and_keeps_its_preview(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(claude_code, "_MAX_SAVED_LENGTH", 10)
    for name, content in FILES.items():
        write(tmp_path, name, content)
    (problem,) = quick.ingest(tmp_path / "p/s1.jsonl").problems
    assert "b1.txt has only a preview" in problem.message
    assert quick.messages("s1")[1].content.endswith("Preview:\nline 1")


def test_a_copy_of_a_request_is_bookkeeping(quick, tmp_path):
    copy = {"type": "api-request-blob", "sessionId": "s", "hash": "0", "message": {"role": "user", "content": "Hello"}}
    result = quick.ingest(write(tmp_path, "log.jsonl", lines([claude_record(1, "user", "Hello"), copy])))
    assert (result.added, result.problems) == (1, [])
