"""Other languages' clients, and a fuzzer that knows only the OpenAPI document."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.llm_server import calls, fails, says, streams
from tests.server.test_proxy import said
from tests.support import notes

pytestmark = pytest.mark.slow
CLIENTS = Path(__file__).with_name("clients")


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout + result.stderr)[-8000:]
    return result.stdout


@pytest.fixture
def node(tmp_path):
    """A folder to run the clients in."""
    if not (CLIENTS / "node_modules").exists():
        pytest.skip("needs Node.js; `make test-all` then installs its packages")
    shutil.copytree(CLIENTS, tmp_path / "clients", ignore=shutil.ignore_patterns("node_modules"))
    (tmp_path / "clients/node_modules").symlink_to(CLIENTS / "node_modules")
    return tmp_path / "clients"


def test_a_typescript_client_is_generated_and_works(server, node):
    (node / "openapi.json").write_text(server.http.get("/openapi.json").text)
    run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "api.ts", cwd=node)
    run(
        "node_modules/.bin/tsc",
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "--target",
        "es2022",
        "generated.ts",
        cwd=node,
    )
    assert json.loads(run("node", "generated.js", server.url, server.key, cwd=node)) == {
        "hit": "My locker is number 214.",
        "page": [["My locker is number 214."], True],
        "errors": ["NotFoundError", "InvalidInputError"],
    }
    assert server.memory.namespaces() == ["team/a"]


def test_openais_node_sdk_gets_memory(proxy, upstream, node):
    upstream.script(says("ok"), streams(calls(("open", {"locker": 214}))), streams(says("It is open.")), fails(503))
    printed = json.loads(run("node", "chat.js", f"{proxy.url}/v1", proxy.key, cwd=node))
    assert printed == {"arguments": '{"locker": 214}', "text": "It is open.", "status": 503}
    assert "214" in upstream.requests[1].prompt
    assert said(proxy.memory) == [["My locker is number 214.", "ok"], ["Open my locker.", None, "opened"]]


def test_schemathesis_finds_no_fault(start, upstream, tmp_path):
    upstream.script(says({"answer": "", "known": False, "sources": []}))
    server = start(**upstream.settings)
    server.call("messages", session="0", messages=notes(40))
    server.call("flush")
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.namespace" = "alice"\n')
    run(
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {server.key}", "--max-examples", 25, "--seed", 1),
        *("--phases", "examples,coverage,fuzzing"),
        # A schema cannot say that a time must be one, or which arguments of `forget` go together.
        *("--exclude-checks", "positive_data_acceptance"),
        # With a timeout of nearly 0 it rightly answers 504.
        *("--exclude-operation-id", "flush"),
        cwd=tmp_path,
    )
