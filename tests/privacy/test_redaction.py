import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from agents.run_config import CallModelData, ModelInputData

from memengine import ConflictError, LLMError
from memengine.agent import Agent
from memengine.integrations.openai_agents import MemorySession
from tests.llm_server import ScriptedServer, calls, fails, says
from tests.privacy.support import KEY, TOKEN, holders, noise, write
from tests.support import HashEmbedder, assistant, call, notes, result, user

COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"
SECRETS = (KEY[-30:], TOKEN[-30:])
TALK = [
    user(f"Deploy {COMMIT} with {KEY}", id="m1", metadata={"env": {"key": [TOKEN]}}),
    call("c1", "shell", json.dumps({"command": f"export A=1\n{KEY}"})) | {"id": "m2", "reasoning_content": TOKEN},
    result("c1", f"token: {TOKEN}, again {TOKEN}", id="m3"),
]


def sent(server):
    assert server.requests
    return json.dumps([request.body for request in server.requests])


def test_a_key_is_in_no_file_log_or_request_and_a_commit_hash_survives(open_memory, caplog):
    caplog.set_level("DEBUG", "memengine")
    with ScriptedServer(says({"items": []})) as server:
        memory = open_memory(embedder=HashEmbedder(), summarizer="openai", **server.settings)
        assert memory.add(TALK + notes(40), session="s").redacted == 5
        memory.flush()
        server.script(says({"known": False, "answer": "", "sources": []}))
        memory.ask(f"Did we deploy with {KEY}?")
        server.script(calls((TOKEN, {})), says("Done."))
        Agent(memory, "chat", system=f"Use {TOKEN}.").send(f"My key is {KEY}")
    assert not holders(memory.path, *SECRETS)
    assert not any(secret in sent(server) + caplog.text for secret in SECRETS)
    first, second, *_ = memory.messages("s")
    assert first.content == f"Deploy {COMMIT} with [redacted API key]" and COMMIT in sent(server)
    assert json.loads(second.tool_calls[0]["function"]["arguments"]) == {"command": "export A=1\n[redacted API key]"}


def test_redaction_can_be_turned_off(open_memory):
    with ScriptedServer(says("Done.")) as server:
        memory = open_memory(embedder=HashEmbedder(), redact=False, **server.settings)
        assert memory.add(TALK, session="s").redacted == 0
        Agent(memory, "s").send("Go on")
    assert KEY in memory.messages("s")[0].content and KEY in sent(server)
    with pytest.raises(ConflictError):
        memory.add(user(f"Deploy {COMMIT} with sk-{noise(48)}", id="m1"), session="s")


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("second", [True, False])
def test_the_same_input_is_there_already_however_it_was_stored(open_memory, tmp_path, first, second):
    bare = [{key: value for key, value in message.items() if key != "id"} for message in TALK]
    earlier = open_memory(embedder=HashEmbedder(), redact=first)
    earlier.add(TALK, session="s")
    path = write(tmp_path / "chat.json", bare)
    assert earlier.ingest(path, dry_run=True).redacted == earlier.ingest(path).redacted == 5 * first
    later = open_memory(embedder=HashEmbedder(), redact=second)
    assert later.add(TALK, session="s").skipped == 3
    for name, more in [("copy.json", []), ("chat.json", [assistant("Deployed.")])]:
        again = later.ingest(write(tmp_path / name, bare + more))
        assert (again.sessions, again.added, again.redacted, again.problems) == (["chat"], len(more), 0, [])


def test_ids_do_not_depend_on_redaction(open_memory, tmp_path):
    path = write(tmp_path / "chat.json", [user(KEY), assistant("Noted.")])
    memories = [open_memory(str(redact), embedder=HashEmbedder(), redact=redact) for redact in (True, False)]
    for memory in memories:
        memory.ingest(path)
    assert [m.id for m in memories[0].messages("chat")] == [m.id for m in memories[1].messages("chat")]


def test_a_key_that_was_stored_whole_is_not_sent(open_memory):
    open_memory(embedder=HashEmbedder(), redact=False).add(TALK, session="s")
    with ScriptedServer(says("Done.")) as server:
        Agent(open_memory(embedder=HashEmbedder(), **server.settings), "s").send("Go on")
    assert COMMIT in sent(server) and not any(secret in sent(server) for secret in SECRETS)


def test_a_servers_complaint_and_a_files_problem_quote_no_key(open_memory, tmp_path):
    with ScriptedServer(fails(400, f"Bad {TOKEN}")) as server:
        memory = open_memory(embedder=HashEmbedder(), **server.settings)
        with pytest.raises(LLMError, match=r"Bad \[redacted GitHub token\]"):
            Agent(memory, "s").send("Hello")
    path = write(tmp_path / "set.json", [{"messages": [user("Hi")]}, {"messages": [user("Hi", metadata=KEY)]}])
    assert "[redacted API key]" in memory.ingest(path).problems[0].message


def test_the_sdks_raw_items_are_redacted_but_for_encrypted_content(quick):
    sealed = f"gAAAA-sk-{noise(40)}-{noise(50)}"
    summary = [{"type": "summary_text", "text": f"Use {TOKEN}"}]
    items = [user(KEY), {"type": "reasoning", "id": "r", "summary": summary, "encrypted_content": sealed}]
    session = MemorySession(quick, "s", max_tokens=2000)
    asyncio.run(session.add_items(items))
    assert not holders(quick.path, *SECRETS)
    stored = asyncio.run(session.get_items())
    assert stored[1]["encrypted_content"] == sealed
    given = CallModelData(model_data=ModelInputData(items, None), agent=None, context=None)
    assert asyncio.run(session.input_filter(given)).input == stored


OFFLINE = """
import os, sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        attempts.append(event)
        raise ConnectionRefusedError
sys.addaudithook(refuse)
os.umask(0)
from memengine import Memory
with Memory(sys.argv[1], exact_below=0) as memory:
    memory.add([f"Ladder number {n} is in the attic, behind box {n * 7}." for n in range(60)], session="s")
    memory.flush()
    assert memory.recall("Where is ladder number 7?").hits and memory.context("s", max_tokens=500)
    memory.purge()
    print(*(oct(each.stat().st_mode) for each in os.scandir(memory.path) if not each.name.endswith(".lock")))
print(attempts)
"""


def test_a_cached_model_needs_no_connection_and_the_files_are_private(memory, tmp_path):
    memory.add("This makes sure that the model is cached.", session="s")
    memory.search("model")
    (shared := tmp_path / "shared").mkdir(mode=0o755)
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_OFFLINE")}
    command = [sys.executable, "-c", OFFLINE, shared]
    done = subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    modes, attempts = done.stdout.splitlines()
    assert attempts == "[]"
    assert {int(mode, 8) & 0o077 for mode in modes.split()} == {0} and memory.path.stat().st_mode & 0o077 == 0
