import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest

from memengine import Memory
from tests.llm_server import says
from tests.server.support import bearer, eventually, serving
from tests.support import user


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "memengine", *map(str, arguments)], capture_output=True, text=True)


def test_keys_are_made_listed_and_revoked(tmp_path):
    store = "--store", tmp_path / "new"
    made = json.loads(
        run("keys", "create", *store, "--namespace", "bo", "--read-only", "--name", "ci", "--json").stdout
    )
    listed = run("keys", "list", *store).stdout
    assert listed.splitlines()[1].split()[:4] == [made["id"], "ci", "bo", "read"] and made["key"] not in listed
    assert run("keys", "revoke", made["id"], *store).returncode == 0
    again = run("keys", "revoke", made["id"], *store)
    assert again.returncode == 1 and "keys list" in again.stderr


def test_a_port_that_is_taken_is_named_and_no_key_is_spent(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", "--store", tmp_path / "store", "--port", taken.getsockname()[1])
    assert result.returncode == 1 and "--port" in result.stderr and not (tmp_path / "store").exists()


def test_sigterm_finishes_the_requests_in_flight(tmp_path, upstream):
    released = threading.Event()
    upstream.script(lambda request: released.wait(30) and says("Finished"))
    env = os.environ | {"MEMENGINE_LLM_BASE_URL": upstream.url}
    with serving("serve", "--store", tmp_path / "store", env=env) as server, ThreadPoolExecutor() as pool:
        assert server.url.startswith("http://127.0.0.1:")
        asking = pool.submit(server.openai.chat.completions.create, model="m", messages=[user("Hello")])
        eventually(lambda: upstream.requests)
        server.process.send_signal(signal.SIGTERM)
        assert not select.select([server.process.stdout], [], [], 1)[0]  # it would be at its end
        released.set()
        assert asking.result().choices[0].message.content == "Finished" and server.process.wait(60) == 0
    with Memory(tmp_path / "store", background=False) as memory:
        assert [each.content for each in memory.messages(memory.sessions()[0])] == ["Hello", "Finished"]


@pytest.mark.slow
def test_a_kill_loses_no_acknowledged_add_and_the_key_lasts(tmp_path):
    acknowledged = []

    def add(client):
        with httpx.Client(base_url=server.url, headers=bearer(server.key), timeout=60) as http:
            for number in count():
                body = {"session": "s", "messages": user(f"Note {number}", id=str(number))}
                http.post(f"/v1/namespaces/{client}/messages", json=body).raise_for_status()
                acknowledged.append((client, str(number)))

    with ThreadPoolExecutor(8) as pool, serving("serve", "--store", tmp_path / "store") as server:
        adding = [pool.submit(add, client) for client in range(8)]
        eventually(lambda: len(acknowledged) > 200, seconds=120)
    assert all(isinstance(each.exception(), httpx.TransportError) for each in adding)
    with serving("serve", "--store", tmp_path / "store", key=server.key) as server:
        pages = {
            client: server.http.get(f"/v1/namespaces/{client}/messages?session=s&limit=1000").json()
            for client in range(8)
        }
        assert set(acknowledged) <= {(client, each["id"]) for client, page in pages.items() for each in page["items"]}
        eventually(lambda: 'memengine_backlog{stage="embedding"} 0.0' in server.http.get("/metrics").text, seconds=120)
