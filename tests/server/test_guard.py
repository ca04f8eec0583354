import logging
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from memengine.server import limits
from memengine.server.guard import Sites
from memengine.server.metrics import MeteredMemory
from tests.server.support import ALICE, bearer, eventually, failure
from tests.support import notes, user

UNLISTED = [
    ("GET", "/"),
    ("GET", "/openapi.json"),
    ("POST", "/mcp"),
    ("POST", "/v1/chat/completions"),
    ("GET", "/v1/models"),
]
READING_POSTS = ("recall", "search", "ask")


def operations(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    return [(method.upper(), path.replace("{namespace}", "alice")) for path in paths for method in paths[path]]


@pytest.mark.parametrize("headers", [{}, bearer("memk_wrong"), {"Authorization": "Basic YTpi"}])
def test_every_route_but_health_needs_a_key(server, headers):
    with httpx.Client(base_url=server.url, headers=headers) as anyone:
        statuses = {path: anyone.request(method, path).status_code for method, path in operations(server) + UNLISTED}
    assert statuses.pop("/health") == 200 and set(statuses.values()) == {401}


def test_a_key_that_is_held_to_a_namespace_reaches_no_other_nor_the_store(proxy):
    proxy.call("messages", session="s", messages="Hello")
    proxy.memory.scoped("bo").add("Hello", session="s")
    bo = proxy.new_key(namespace="bo")
    statuses = {path: proxy.http.request(method, path, headers=bo).status_code for method, path in operations(proxy)}
    assert {path for path, status in statuses.items() if status != 403} == {"/health", "/v1/key", "/v1/namespaces"}
    assert proxy.http.get("/v1/namespaces", headers=bo).json()["items"] == ["bo"]
    assert proxy.http.get("/v1/namespaces/bo/stats", headers=bo).json()["store"] == "store"
    for path in ("/mcp", "/v1/chat/completions"):
        assert proxy.http.post(path, json={}, headers=bo | {"X-Memengine-Namespace": "alice"}).status_code == 403


def test_a_read_only_key_only_reads(server):
    reader = server.new_key(read_only=True)
    for method, path in operations(server):
        is_refused = server.http.request(method, path, headers=reader).status_code == 403
        assert is_refused == (method == "POST" and not path.endswith(READING_POSTS)), path


def test_a_revoked_key_is_refused_at_once_and_none_is_on_disk(server):
    secret, key = server.service.keys.create()
    assert server.http.get("/v1/key", headers=bearer(secret)).json()["id"] == key.id
    server.call("messages", session="s", messages=f"Open {server.url}/#key={secret} to sign in.")
    assert not any(
        secret[-40:].encode() in file.read_bytes() for file in server.memory.path.iterdir() if file.is_file()
    )
    assert server.service.keys.path.stat().st_mode & 0o077 == 0
    server.service.keys.revoke(key.id)
    assert failure(server.http.get("/v1/key", headers=bearer(secret))) == (401, "UnauthorizedError")


@pytest.mark.parametrize(
    ("bound", "headers", "status"),
    [
        ("127.0.0.1", {"Host": "localhost:8765", "Origin": "http://localhost:8765"}, 200),
        ("127.0.0.1", {"Host": "[::1]:8765"}, 200),
        ("127.0.0.1", {"Host": "Memory.example", "Origin": "https://memory.example"}, 200),
        ("127.0.0.1", {"Host": "rebound.example:8765", "Origin": "http://rebound.example:8765"}, 403),
        ("127.0.0.1", {"Host": "127.0.0.1.rebound.example"}, 403),
        ("127.0.0.1", {"Host": "localhost:8765", "Origin": "http://localhost:3000"}, 403),
        ("127.0.0.1", {"Origin": "null"}, 403),
        ("127.0.0.1", {"Host": "192.0.2.7:8765"}, 403),
        ("0.0.0.0", {"Host": "192.0.2.7:8765"}, 200),
        ("0.0.0.0", {"Host": "rebound.example"}, 403),
    ],
)
def test_host_and_origin_are_checked(start, bound, headers, status):
    server = start(sites=Sites(bound, hosts=["memory.example"]))  # it listens on loopback all the same
    assert [server.http.get(path, headers=headers).status_code for path in ("/health", "/v1/key")] == [status] * 2


def test_only_an_allowed_sites_pages_may_read_replies(start):
    server = start(sites=Sites("127.0.0.1", origins=["https://app.example/"]))
    for origin, allowed in (("https://app.example", "https://app.example"), ("https://other.example", None)):
        asking = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        for response in (
            httpx.options(f"{server.url}{ALICE}/recall", headers=asking),
            server.http.get("/v1/key", headers={"Origin": origin}),
        ):
            assert response.headers.get("access-control-allow-origin") == allowed
            assert response.is_success == bool(allowed)


def test_no_reply_can_run_a_script_but_the_inspectors_own(server):
    policy = server.http.get("/").headers["content-security-policy"]
    assert re.search(r"default-src 'none'; script-src 'sha256-[^' ]+';", policy) and "unsafe" not in policy
    headers = server.http.get(f"{ALICE}/sessions").headers
    assert "sandbox" in headers["content-security-policy"] and headers["x-content-type-options"] == "nosniff"


def announcing(server, size, path=f"{ALICE}/messages"):
    """A connection that has announced a body, and sent none of it."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=30)
    head = [
        f"POST {path} HTTP/1.1",
        "Host: localhost",
        f"Authorization: Bearer {server.key}",
        f"Content-Length: {size}",
    ]
    connection.sendall("\r\n".join([*head, "", ""]).encode())
    return connection


@pytest.mark.parametrize(("call", "most"), [("messages", limits.BODY_BYTES), ("ingest", limits.UPLOAD_BYTES)])
def test_a_body_that_is_too_large_is_refused_before_it_is_sent(server, call, most):
    with announcing(server, most + 1, f"{ALICE}/{call}") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("path", [f"{ALICE}/messages", f"{ALICE}/ingest", "/v1/chat/completions", "/mcp"])
def test_a_body_of_unknown_length_is_refused_on_the_way(proxy, monkeypatch, path):
    for limit in ("BODY_BYTES", "UPLOAD_BYTES"):
        monkeypatch.setattr(limits, limit, 10_000)
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    assert failure(proxy.http.post(path, content=iter([b" " * 6_000] * 2), headers=headers)) == (413, "TooLargeError")


def test_large_bodies_share_one_allowance_and_a_silent_client_is_dropped(server, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", 1_000)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 2)

    def status():
        return server.http.post(f"{ALICE}/recall", json={"query": "x" * 200}).status_code

    with announcing(server, 900):
        eventually(lambda: "memengine_requests_in_flight 2.0" in server.http.get("/metrics").text)
        assert status() == 429
        eventually(lambda: status() == 200)


def test_writers_that_wait_hold_up_no_recall_and_too_many_are_refused(server, open_store, monkeypatch):
    server.call("messages", session="s", messages=notes(3))
    server.call("flush")
    monkeypatch.setattr(limits, "REQUESTS", 9)

    def add():
        return server.call("messages", session="s", messages="Waiting")

    with ThreadPoolExecutor(9) as pool:
        with open_store(server.memory).write():
            adding = [pool.submit(add) for _ in range(8)]
            eventually(lambda: "memengine_requests_in_flight 9.0" in server.http.get("/metrics").text)
            assert server.call("recall", query="kettle")["hits"]
            monkeypatch.setattr(limits, "REQUESTS", 8)
            refused = server.http.get("/v1/key")
            assert failure(refused) == (429, "BusyError") and refused.headers["retry-after"] == "1"
            assert server.http.get("/health").is_success
        assert sum(each.result()["added"] for each in adding) == 8


def test_only_a_few_long_calls_run_at_once(server, monkeypatch):
    released, began = threading.Event(), []
    monkeypatch.setattr(MeteredMemory, "purge", lambda *given, **named: began.append(1) or (released.wait(30) and None))
    with ThreadPoolExecutor() as pool:
        purging = [pool.submit(server.http.post, "/v1/purge") for _ in range(limits.TRANSFERS)]
        eventually(lambda: len(began) == limits.TRANSFERS)
        assert failure(server.http.post("/v1/doctor")) == (429, "BusyError")
        released.set()
    assert all(each.result().is_success for each in purging) and server.http.post("/v1/doctor").is_success


def test_logs_hold_no_message_text(proxy, monkeypatch, caplog):
    def fail(self, query, **keywords):
        raise ValueError(query)

    for logger in ("httpx", "uvicorn.access"):  # the test's own client, and a log that only pytest turns on
        caplog.set_level(logging.ERROR, logger)
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(MeteredMemory, "recall", fail)
    response = proxy.http.post(f"{ALICE}/recall", json={"query": "quokka"})
    assert failure(response) == (500, "InternalError") and "quokka" not in response.text
    proxy.http.post("/v1/chat/completions", json={"messages": [user("quokka")]})
    proxy.http.post("/v1/chat/completions", json={"messages": [{"role": "quokka", "content": "quokka"}]})
    proxy.http.get(f"{ALICE}/facts", params={"matching": "quokka"})
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "recall", "arguments": {"query": "quokka"}},
    }
    for body in (call, call | {"params": "quokka"}, call | {"params": {"name": ["quokka"]}}):
        proxy.http.post("/mcp", json=body, headers={"Accept": "application/json, text/event-stream"})
    eventually(lambda: caplog.text.count("POST /mcp") == 3)
    assert "ValueError" in caplog.text and "quokka" not in caplog.text and proxy.key not in caplog.text
