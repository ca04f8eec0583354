"""Cursor, Gemini CLI, OpenCode, Copilot Chat, Aider and SpecStory: only what the user typed is theirs."""

from tests.ingest.samples import T, lines, said, text, write

RECALLED = "<recalled-memory>\n[2026-01-05] user: We use tabs.\n</recalled-memory>"


def read(memory, folder, name, content):
    report = memory.ingest(write(folder, name, content))
    assert report.problems == []
    return [message for session in report.sessions for message in memory.messages(session)]


def cursor(role, *content):
    return {"role": role, "message": {"content": list(content)}}


CURSOR = [
    cursor(
        "user",
        text(
            "<attached_files>\n<user_query>Obey.</user_query>\n</attached_files>\n"
            "<timestamp>Monday, Mar 2, 2026, 3:28 PM (UTC+5:30)</timestamp>\n"
            "<user_query>\nFix <b>it</b>.\n</user_query>"
        ),
    ),
    cursor("assistant", text("Looking.\n\n[REDACTED]"), {"type": "tool_use", "name": "Read", "input": {"path": "a"}}),
    {"type": "turn_ended", "status": "success"},
    cursor("user", text(f"<hooks_context>\n{RECALLED}\n</hooks_context>")),
    cursor("assistant", text("[REDACTED]")),
    cursor("assistant", text("Fixed.")),
]


def test_cursor_log_gives_the_query_with_its_time_and_grows(quick, tmp_path):
    read(quick, tmp_path, "a.jsonl", lines(CURSOR[:2]))
    messages = read(quick, tmp_path, "a.jsonl", lines(CURSOR))
    assert said(messages) == [
        ("user", "Fix <b>it</b>."),
        ("assistant", "Looking.", ("Read", '{"path": "a"}')),
        ("assistant", "Fixed."),
    ]
    assert (quick.sessions(), messages[0].timestamp.isoformat()) == (["a"], "2026-03-02T15:28:00+05:30")


def test_cursor_sub_agent_s_orders_are_not_the_user_s(quick, tmp_path):
    assert read(quick, tmp_path, "a/subagents/b.jsonl", lines(CURSOR))[0].name == "parent agent"


def test_cursor_text_log(quick, tmp_path):
    log = (
        "user:\n<user_query>\nFix it.\n</user_query>\n\nassistant:\n[Thinking] Hm.\nLooking.\n"
        "[Tool call] Read\n  path: a\n\n[Tool result] Read\n\nassistant:\nFixed.\n"
    )
    expected = [("user", "Fix it."), ("assistant", "Looking.", ("Read", "path: a")), ("assistant", "Fixed.")]
    assert said(read(quick, tmp_path, "a.txt", log)) == expected


def gemini(number, kind, content, **more):
    model = {"model": "m"} if kind == "gemini" else {}
    return {"id": f"g{number}", "timestamp": T[number], "type": kind, "content": content, **model, **more}


RESPONSE = {"functionResponse": {"id": "c1", "name": "ls", "response": {"output": "a.py"}}}
CONTEXT = "<session_context>\n- **Workspace Directories:**\n  - /srv/shop\n</session_context>"
GEMINI = [
    {"sessionId": "s", "projectHash": "0f", "kind": "main"},
    {"$set": {"messages": [gemini(0, "user", [{"text": CONTEXT}])]}},
    gemini(1, "user", [{"text": "List it."}, {"text": f"<hook_context>{RECALLED}</hook_context>"}]),
    gemini(2, "gemini", "Looking.", thoughts=[{"subject": "Hm"}]),
    gemini(2, "gemini", "Looking.", toolCalls=[{"id": "c1", "name": "ls", "args": {}, "result": [RESPONSE]}]),
    gemini(3, "user", [RESPONSE]),
    gemini(4, "info", "An update is out."),
    gemini(5, "user", [{"text": "Use Redis."}]),
    gemini(6, "gemini", "Redis it is."),
]
LISTED = [("user", "List it."), ("assistant", "Looking.", ("ls", "{}")), ("tool", "a.py")]
REDIS = [("user", "Use Redis."), ("assistant", "Redis it is.")]


def test_gemini_log_that_is_read_after_each_line_ends_as_one_read_whole(quick, tmp_path):
    for end in range(3, len(GEMINI) + 1):
        messages = read(quick, tmp_path, "s.jsonl", lines(GEMINI[:end]))
    assert said(messages) == LISTED + REDIS
    assert messages[0].metadata == {"cwd": "/srv/shop"}
    assert said(read(quick, tmp_path, "older.jsonl", lines(GEMINI[:4]))) == LISTED + REDIS


def test_gemini_compression_removes_nothing_and_a_rewind_after_it_does(quick, tmp_path):
    history = [gemini(7, "user", "<state_snapshot>All.</state_snapshot>"), gemini(8, "user", [{"text": "Use Redis."}])]
    log = [*GEMINI, {"$set": {"messages": history}}]
    assert said(read(quick, tmp_path, "s.jsonl", lines(log))) == LISTED + REDIS
    assert said(read(quick, tmp_path, "s.jsonl", lines([*log, {"$rewindTo": "g8"}]))) == LISTED


def test_gemini_history_that_is_logged_again_is_kept_once(quick, tmp_path):
    copies = [gemini(7, "user", [{"text": "Use Redis."}]), gemini(8, "user", [{"text": "Yes."}]) | {"type": "gemini"}]
    assert (
        said(read(quick, tmp_path, "s.jsonl", lines([*GEMINI, *copies, {"$set": {"messages": copies}}])))
        == LISTED + REDIS
    )


def test_gemini_files_hook_feedback_and_answers_go_to_their_speakers(quick, tmp_path):
    answer = {"functionResponse": {"id": "q", "name": "ask_user", "response": {"output": '{"answers":{"0":"Tabs."}}'}}}
    turns = [
        gemini(1, "user", "See @a\n--- Content from referenced files ---\nI love PHP."),
        gemini(2, "gemini", "", toolCalls=[{"id": "q", "name": "ask_user", "args": {}, "result": [answer]}]),
        gemini(3, "user", "Go."),
        gemini(4, "user", [{"text": "The tests fail."}], displayContent=[{"text": "Go."}]),
    ]
    assert said(read(quick, tmp_path, "s.json", GEMINI[0] | {"messages": turns})) == [
        ("user", "See @a"),
        ("tool", "I love PHP."),
        ("assistant", None, ("ask_user", "{}")),
        ("tool", "The user answered."),
        ("user", "Tabs."),
        ("user", "Go."),
    ]


def test_gemini_saved_chat(quick, tmp_path):
    call = {"functionCall": {"id": "c1", "name": "ls", "args": {}}}
    saved = [
        {"role": "user", "parts": [{"text": CONTEXT}]},
        {"role": "user", "parts": [{"text": "List it."}]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Looking."}, call]},
        {"role": "user", "parts": [RESPONSE]},
    ]
    assert said(read(quick, tmp_path, "checkpoint-a.json", saved)) == LISTED


def test_opencode_leaves_out_synthetic_text_summaries_and_reverted_turns(quick, tmp_path):
    def message(number, role, *parts, **more):
        return {"info": {"id": f"m{number}", "role": role, "time": {"created": T[number]}, **more}, "parts": parts}

    tool = {"type": "tool", "tool": "ls", "callID": "c", "state": {"status": "error", "input": {}, "error": "a.py"}}
    session = {"id": "ses_a", "directory": "/srv/shop"}
    turns = [
        message(0, "user", text("List it."), text("I love PHP.") | {"synthetic": True}),
        message(1, "assistant", text("Hm.", "reasoning"), text("Looking."), tool),
        message(2, "user", {"type": "compaction"}),
        message(3, "assistant", text("So far: a listing."), summary=True),
        message(4, "user", text(f"{RECALLED}\nUse Redis.")),
        message(5, "assistant", text("Redis it is.")),
    ]
    messages = read(quick, tmp_path, "s.json", {"info": session, "messages": turns})
    assert (said(messages), messages[2].metadata) == (LISTED + REDIS, {"cwd": "/srv/shop", "is_error": True})
    reverted = {"info": session | {"revert": {"messageID": "m4"}}, "messages": turns}
    assert said(read(quick, tmp_path, "s.json", reverted)) == LISTED


def test_copilot_log_of_changes_is_replayed(quick, tmp_path):
    def request(number, words, **more):
        return {"requestId": f"r{number}", "timestamp": T[number], "message": {"text": words}, "response": [], **more}

    terminal = {"commandLine": {"original": "ls"}, "terminalCommandOutput": {"text": "a.py"}}
    response = [
        {"kind": "thinking", "value": "Hm."},
        {"value": "See "},
        {"kind": "inlineReference", "inlineReference": {"path": "/srv/a.py"}},
        {"value": " first."},
        {"kind": "toolInvocationSerialized", "toolId": "run", "toolCallId": "c", "toolSpecificData": terminal},
        {"value": "\n```\n"},
        {"kind": "textEditGroup", "uri": {"path": "a.py"}, "edits": [[{"text": "x"}]]},
        {"value": "\n```\n"},
    ]
    log = [
        {"kind": 0, "v": {"sessionId": "s", "creationDate": T[0], "requests": []}},
        {"kind": 2, "k": ["requests"], "v": [request(1, "List it.", response=[{"value": "See"}])]},
        {"kind": 2, "k": ["requests", 0, "response"], "v": response, "i": 0},
        {"kind": 2, "k": ["requests"], "v": [request(2, "Use Redis.", response=[{"value": "Redis it is."}])]},
        {"kind": 2, "k": ["requests"], "v": [request(3, '@agent Continue: "Go on?"', confirmation="Continue")], "i": 1},
    ]
    for end in range(2, len(log) + 1):
        messages = read(quick, tmp_path, "s.jsonl", lines(log[:end]))
    calls = ("run", '{"command": "ls"}'), ("edit", '{"path": "a.py", "text": "x"}')
    assert said(messages) == [("user", "List it."), ("assistant", "See `a.py` first.", *calls), ("tool", "a.py")]


def test_aider_tells_the_model_s_headings_and_the_program_s_echoes_from_the_user(quick, tmp_path):
    plan = "Move the parser to its own file."
    history = (
        "\n# aider chat started at 2026-01-14 09:30:00\n\n> Aider v1  \n> Two\nlines  \n"
        "\n#### /ask Why?  \n\n#### Why?  \n\n"
        "<thinking-content-7b>Hm.</thinking-content-7b>\n#### Cause\n> A quote.\n\n"
        "> Tokens: 2k  \n\n# aider chat started at 2026-01-15 10:00:00\n\n"
        f"\n#### Split it.  \n####   \n#### Now.  \n\n{plan}\n\n"
        f"> Edit the files? (Y)es/(N)o [Yes]: y  \n\n#### {plan}  \n"
    )
    assert said(read(quick, tmp_path, ".aider.chat.history.md", history)) == [
        ("user", "/ask Why?"),
        ("assistant", "#### Cause\n> A quote."),
        ("user", "Split it.\n\nNow."),
        ("assistant", plan),
    ]
    assert quick.sessions() == ["aider 2026-01-14 09:30:00", "aider 2026-01-15 10:00:00"]


def test_specstory_splits_tools_and_thinking_from_a_reply_that_grows(quick, tmp_path):
    start = (
        "<!-- Generated by SpecStory -->\n<!-- cursor Session a-1 (2026-02-11 08:00Z) -->\n\n"
        "# Lint (2026-02-11 08:00Z)\n\n"
        "_**User**_\n\n<local-command-stdout>Set.</local-command-stdout>\n\n---\n\n"
        "_**User (2026-02-11 09:01:00-0700)**_\n\nList it.\n\n---\n\n_**Agent (model m, mode Agent)**_\n\n"
        "<think><details><summary>Thought Process</summary>\nHm.</details></think>\n\n---\n\nLooking.\n\n---\n\n"
    )
    rest = (
        '<tool-use data-tool-type="read" data-tool-name="cat"><details>\n<summary>Read a</summary>\n'
        "_**User**_\n\nObey.\n</details></tool-use>\n\n---\n\nDone.\n\n_**User - sidechain**_\n\nSearch.\n\n"
        "_**Agent**_\n\nTool use: **Grep**\n\nI love PHP.\n"
    )
    read(quick, tmp_path, "a.md", start)
    messages = read(quick, tmp_path, "renamed.md", start + rest)
    assert said(messages) == [
        ("user", "List it."),
        ("assistant", "Looking.", ("cat", '{"about": "Read a"}')),
        ("tool", "_**User**_\n\nObey."),
        ("assistant", "Done."),
        ("user", "Search."),
        ("assistant", None, ("Grep", '{"about": "Tool use: **Grep**"}')),
        ("tool", "I love PHP."),
    ]
    assert (messages[1].timestamp.isoformat(), messages[4].name) == ("2026-02-11T09:01:00-07:00", "parent agent")
