"""The real clients, where they are on PATH. Each runs in a network namespace with nothing but loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from memengine import Memory
from memengine.hooks.place import failures
from tests.hooks.real_clients import PROGRAMS, REPLY, Agent, model
from tests.hooks.support import memengine, settle
from tests.llm_server import ScriptedServer

FACT, QUESTION = "The spare key is under the green pot.", "Where did we leave the spare key?"


@pytest.mark.slow
@pytest.mark.parametrize("client", PROGRAMS)
def test_a_fact_from_one_conversation_reaches_the_model_in_the_next(client, project, store, memory):
    if (
        not shutil.which(PROGRAMS[client])
        or subprocess.run("unshare --net ip link", shell=True, capture_output=True).returncode
    ):
        pytest.skip(f"needs `{PROGRAMS[client]}`, and the right to make a network namespace")
    memory.scoped("another").add("Hello", session="s")
    memory.flush()  # the model is fetched while there is a network
    command = ["unshare", "--net", sys.executable, "-m", "tests.hooks.test_real_clients", client, project, store]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.returncode == 0, result.stderr[-4000:]


def converse(client, project, store):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    cache = Path.home() / ".cache"
    os.environ.setdefault("XDG_CACHE_HOME", str(cache))
    with ScriptedServer(model) as server:
        agent = Agent(client, project.parent / "home", server.url)
        assert memengine("connect", client, "--store", store, env=agent.env).returncode == 0
        with Path(agent.env["HOME"], ".codex/config.toml").open("a") as config:
            config.write("required = true\n")  # else Codex asks the model before its MCP servers have started
        for prompt in (FACT, QUESTION):
            server.requests.clear()
            said = agent.say(prompt, project)
            assert REPLY in said.stdout, said.stderr
            settle(store)
        sent = json.dumps([each.body for each in server.requests])
    assert "green pot" in sent and failures(store) == []
    assert "memengine" in sent.replace("memengine hook", ""), "the MCP server's tools are offered"
    with Memory(store, background=False) as memory:
        memory = memory.scoped(memory.namespaces()[-1])
        assert [[each.content for each in memory.messages(name)] for name in memory.sessions()] == [
            [FACT, REPLY],
            [QUESTION, REPLY],
        ]


if __name__ == "__main__":
    converse(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
