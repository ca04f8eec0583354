import io
import json
import signal
import subprocess
import sys
import threading

import pytest

from memengine.agent import SYSTEM_PROMPT
from memengine.locations import default_store
from tests.llm_server import ScriptedServer, calls, fails, says
from tests.window.support import check

STATUS = ("mailbox_status", {})


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def llm(server):
    return ["--model", "scripted", "--base-url", server.url]


@pytest.fixture
def chat(run, llm, monkeypatch):
    def piped(lines, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))
        return run("chat", *llm, *flags)

    return piped


@pytest.fixture
def ctrl_c(server):
    """A step of the server during which the user presses Ctrl-C."""

    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        server.stopping.wait()
        return says("Too late.")

    # A shell starts its background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield interrupt
    signal.signal(signal.SIGINT, before)


def test_each_piped_line_is_a_turn_and_a_second_run_resumes(chat, server):
    server.script(says("One."), calls(STATUS), says("Two \x1b[2J[bold]."), says("Three."))
    first = chat(b"\xef\xbb\xbfHi\r\n\nCaf\xe9?")
    assert (first.status, first.out) == (0, "One.\nTwo \\x1b[2J[bold].\n") and "mailbox_status(" in first.err
    assert chat(b"Again\n", "--json").json["content"] == "Three."
    sent = check(server.requests[-1].messages, 8000)
    assert sent[0]["content"] == SYSTEM_PROMPT
    assert [each["content"] for each in sent if each["role"] == "user"] == ["Hi", "Caf\ufffd?", "Again"]


def test_the_flags_reach_the_request(chat, run, server):
    server.script(says("Hello."))
    chat(b"Hi", "--session", "work", "--tools", "ask_recall, mailbox_read", "--system", "Be brief.")
    chat(b"Hi", "--tools", "none")
    some, none = (request.body for request in server.requests)
    assert [tool["function"]["name"] for tool in some["tools"]] == ["ask_recall", "mailbox_read"]
    assert some["model"] == "scripted" and some["messages"][0]["content"].startswith("Be brief.")
    assert "tools" not in none and run("sessions", "--json").json == ["work", "chat"]


@pytest.mark.parametrize(
    ("flags", "advice"),
    [(["--tools", "shell"], "ask_recall"), (["--max-tokens", 300], "at least"), ([], "answered 404")],
)
def test_errors_are_plain_and_stop_a_pipe(chat, server, flags, advice):
    server.script(fails(404))
    ended = chat(b"Hi\nMore\n", *flags)
    assert (ended.status, ended.out, ended.err.count("error:")) == (1, "", 1) and advice in ended.err


@pytest.mark.parametrize("verb", [["chat"], ["ask", "Why?"]])
def test_without_a_model_no_store_is_made(run, verb):
    ended = run(*verb)
    assert ended.status == 1 and "--model" in ended.err and not default_store().exists()


def test_at_a_terminal_an_error_or_ctrl_c_ends_only_the_turn(run, llm, server, ctrl_c, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    server.script(fails(400), ctrl_c, says("Hello."))
    monkeypatch.setattr(sys, "stdin", Terminal("One\nTwo\nThree\n"))
    ended = run("chat", *llm)
    assert ended.status == 0 and "Hello." in ended.out and "answered 400" in ended.err and "Stopped" in ended.err
    check(server.requests[-1].messages, 8000)


def test_ctrl_c_ends_a_pipe_and_the_next_run_finishes_the_turn(chat, server, ctrl_c):
    server.script(ctrl_c, says("Hello."))
    assert chat(b"Hi\nMore\n").status == 130
    assert chat(b"").out == "Hello.\n"


def test_a_process_that_is_killed_with_a_call_pending_is_resumed(chat, run, llm, server):
    inside_the_tool = threading.Event()

    def hang(request):
        inside_the_tool.set()
        server.stopping.wait()
        return fails(400)

    server.script(calls(("ask_recall", {"question": "What is the locker code?"})), hang)
    command = [sys.executable, "-m", "memengine", "chat", *llm]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            process.stdin.write(b"The locker code is 48213. Repeat it.\n")
            process.stdin.flush()
            assert inside_the_tool.wait(120)
        finally:
            process.kill()
    assert run("show", "chat", "--json").json[-1]["tool_calls"]

    server.script(says({"known": True, "answer": "48213", "sources": [1]}), says("It is 48213."))
    assert chat(b"").out == "It is 48213.\n"
    assert "answer: 48213" in check(server.requests[-1].messages, 8000)[-1]["content"]


def test_ask_prints_the_answer_and_its_sources(chat, run, llm, server):
    server.script(says("Noted."), says({"known": True, "answer": "Five digits", "sources": [1]}))
    chat(b"The locker code is 48213.")
    assert all(part in run("ask", "What is the locker code?", *llm).out for part in ("Five digits", "48213"))
    answer = run("ask", "What is the locker code?", *llm, "--json").json
    assert answer["known"] and answer["citations"][0]["session"] == "chat"


def test_a_fork_is_rerun_by_chat(chat, run, server):
    server.script(says("First."), says("Second."))
    chat(b"Pick one.")
    request = run("show", "chat", "--json").json[0]["id"]
    assert run("fork", "chat", "--until", request).out == "chat-fork-1\n"
    assert run("fork", "chat", "--until", request, "--name", "rerun", "--json").json == {"session": "rerun"}
    assert chat(b"", "--session", "rerun", "--session-only").out == "Second.\n"
    assert "First." not in json.dumps(server.requests[-1].body)
    assert run("fork", "chat", "--until", "nope").status == 1
