"""`memengine hook`, as a process."""

import json
import socket
import subprocess
import sys

import pytest

from memengine import Memory
from memengine.hooks.clients import CLIENTS as KNOWN
from memengine.hooks.place import failures
from memengine.ingest.projects import namespace_of
from tests.hooks.support import CLIENTS, SESSION, Transcript, memengine, repository, settle
from tests.server.support import running
from tests.support import notes

NEXT = f"7{SESSION[1:]}"
DECISION = "We decided to use PostgreSQL for the bookings."


def fire(log, moment, *flags, env=None, **fields):
    """What is injected."""
    (name,) = (name for name, own in KNOWN[log.client].events.items() if own == moment)
    result = memengine("hook", log.client, *flags, stdin=log.event(name, **fields), env=env)
    assert result.returncode == 0
    if not (reply := json.loads(result.stdout or "{}")) or log.client == "cursor":
        return reply.get("additional_context", "")
    assert reply.keys() == {"hookSpecificOutput"} and reply["hookSpecificOutput"].pop("hookEventName") == name
    (context,) = reply["hookSpecificOutput"].values()
    return context


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_what_is_said_in_one_session_reaches_the_next_of_that_project_alone(client, store, project, tmp_path):
    own = "--store", store
    first = Transcript(client, tmp_path, project).turn(DECISION).turn("The spare key is under the green pot.")
    assert fire(first, "start", *own) == fire(first, "turn's end", *own) == fire(first, "end", *own) == ""
    settle(store)
    second = Transcript(client, tmp_path, project / "src", NEXT)
    assert "PostgreSQL" in fire(second, "start", *own)
    assert "green pot" in fire(second, "prompt", *own, prompt="Where did we leave the spare key?")
    elsewhere = Transcript(client, tmp_path, repository(tmp_path / "other/shop"), f"8{SESSION[1:]}")
    assert fire(elsewhere, "start", *own) == fire(elsewhere, "prompt", *own, prompt="Where is the spare key?") == ""
    assert failures(store) == []
    with Memory(store, background=False) as memory:
        assert dict(memory.pending()) == {"summary": 0, "embedding": 0}


@pytest.mark.slow
def test_nothing_is_injected_that_the_context_has_or_that_does_not_bear_on_the_prompt(store, project, tmp_path):
    def prompt(text):
        return fire(log, "prompt", "--store", store, prompt=text)

    with Memory(store, namespace=namespace_of(project)) as memory:
        memory.add([*notes(30), "The staging server listens on port 8443."], session="earlier")
        memory.flush()
    log = Transcript("claude-code", tmp_path, project).turn("The spare key is under the green pot.")
    fire(log, "turn's end", "--store", store)
    settle(store)
    assert [prompt(each) for each in ("yes, go on", "Write a limerick about cats.", "Where is the spare key?")] == [
        ""
    ] * 3
    assert ["8443" in prompt("Which port does staging use?") for _ in range(2)] == [True, False]
    fire(log, "compaction", "--store", store)
    fire(log.turn("The ladder's rung is loose."), "turn's end", "--store", store)
    settle(store)
    assert "green pot" in prompt("Where is the spare key?") and "8443" in prompt("Which port does staging use?")
    assert "rung" not in prompt("What is loose on the ladder?") and failures(store) == []


@pytest.mark.slow
def test_a_reply_that_is_written_after_the_hook_is_captured_too(store, project, tmp_path):
    log = Transcript("claude-code", tmp_path, project)
    log.say("user", "Hello")
    fire(log, "turn's end", "--store", store)
    log.say("assistant", "Late.")
    settle(store)
    with Memory(store, namespace=namespace_of(project), background=False) as memory:
        assert [each.content for each in memory.messages(SESSION)] == ["Hello", "Late."]


def test_capture_and_the_briefing_load_no_model(store, project, tmp_path):
    log = Transcript("claude-code", tmp_path, project).turn(DECISION)
    command = [sys.executable, "-X", "importtime", "-m", "memengine", "hook", "claude-code", "--store", store]
    for name in ("Stop", "SessionStart"):
        result = subprocess.run(command, input=log.event(name), capture_output=True, text=True)
        assert not any(f" {module}\n" in result.stderr for module in ("torch", "onnxruntime", "chromadb", "typer"))
    assert "PostgreSQL" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ([], "{}", "required"),
        (["claude"], "{}", "invalid choice"),
        (["codex", "--stroe", "x"], "{}", "--stroe"),
        (["codex"], "quokka", "not a client's event"),
        (["codex", "--config", "absent.toml"], None, "absent.toml"),
        (["codex", "--url", "http://127.0.0.1:{port}", "--key", "memk_secret"], None, "cannot be used"),
    ],
)
def test_a_failure_exits_with_0_and_is_shown_by_doctor(store, project, tmp_path, arguments, stdin, cause):

    Memory(store).close()
    event = Transcript("codex", tmp_path, project).event("UserPromptSubmit", prompt="Where is the quokka?")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        arguments = [each.format(port=closed.getsockname()[1]) for each in arguments]
        result = memengine("hook", *arguments, "--store", store, stdin=stdin or event)
    assert (result.returncode, result.stdout) == (0, "")
    (noted,) = failures(store)
    assert cause in noted and "quokka" not in noted and "secret" not in noted
    if not arguments:
        assert noted in memengine("doctor", "--store", store).stdout


def test_a_store_that_cannot_be_made_and_an_unknown_event_break_nothing(project, tmp_path):
    (tmp_path / "file").touch()
    log = Transcript("codex", tmp_path, project).turn("Hello")
    for name in ("Stop", "PostToolUse"):
        result = memengine("hook", "codex", "--store", tmp_path / "file/store", stdin=log.event(name))
        assert (result.returncode, result.stdout, "cannot be written" in result.stderr) == (0, "", name == "Stop")


@pytest.mark.slow
def test_a_hook_gives_up_on_a_locked_store_and_its_work_is_done_later(store, project, tmp_path, open_store):
    log = Transcript("codex", tmp_path, project).turn("Hello")
    with Memory(store, namespace=namespace_of(project), background=False) as memory:
        with open_store(memory).write():
            assert fire(log, "turn's end", "--store", store) == "" and memory.sessions() == []
        settle(store)
        assert len(memory.messages(SESSION)) == 2


@pytest.mark.slow
def test_a_hook_gives_up_on_input_that_never_ends(store):
    command = [sys.executable, "-m", "memengine", "hook", "codex", "--store", store]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0
    assert "out of time" in failures(store)[0]


@pytest.mark.slow
@pytest.mark.parametrize("held_to", [None, "team"])
def test_with_a_url_and_a_key_hooks_use_the_server(store, project, tmp_path, held_to):
    with running(tmp_path / "served") as server:
        env = {"MEMENGINE_URL": server.url, "MEMENGINE_KEY": server.service.keys.create(namespace=held_to)[0]}
        first = Transcript("codex", tmp_path, project).turn(DECISION).turn("The spare key is under the green pot.")
        for _ in first.call("a.py"):
            pass
        fire(first, "compaction", "--store", store, env=env)
        settle(store)
        second = Transcript("codex", tmp_path, project, NEXT)
        assert "PostgreSQL" in fire(second, "start", "--store", store, env=env)
        assert "green pot" in fire(first, "prompt", "--store", store, env=env, prompt="Where is the spare key?")
        assert server.memory.namespaces() == [held_to or namespace_of(project)]
    assert failures(store) == [] and not Memory.exists(store)
    assert not any(b"memk_" in file.read_bytes() for file in store.rglob("*") if file.is_file())
