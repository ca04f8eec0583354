import inspect
import json
from urllib.parse import quote

import pytest

from memengine import Memory, Recall
from tests.llm_server import says
from tests.server.support import ALICE, failure
from tests.support import assistant, notes, user

LOCAL = {"exists", "scoped", "close", "llm", "window", "backup", "pending"}


def test_every_call_of_memory_has_a_route_unless_it_is_local(server):
    document = server.http.get("/openapi.json").json()
    routes = {operation["operationId"] for path in document["paths"].values() for operation in path.values()}
    calls = {name for name, _ in inspect.getmembers(Memory, inspect.isfunction) if name[0] != "_"}
    assert calls - routes == LOCAL
    assert (
        "clear answer"
        in document["components"]["schemas"]["RecallArguments"]["properties"]["max_tokens"]["description"]
    )


def test_a_recall_is_that_of_the_python_call(server):
    added = server.call("messages", session="gym", messages=[user("My locker is number 214."), "It is blue."])
    assert added["added"] == 2
    found = server.call("recall", query="Which locker is mine?", max_tokens=200, explain=True)
    assert Recall(**found) == server.memory.scoped("alice").recall(
        "Which locker is mine?", max_tokens=200, explain=True
    )
    assert "214" in found["text"]


@pytest.mark.parametrize("call", ["messages", "facts", "summaries", "sessions"])
def test_pages_add_up_to_the_whole(server, call):
    for session in "abcde":
        server.call("messages", session=session, messages=notes(12))
    server.call("flush")
    only = {"session": "a"} if call == "messages" else {}
    whole, pages = server.read(call, **only, limit=1000), [server.read(call, **only, limit=2)]
    while pages[-1]["next"]:
        pages.append(server.read(call, **only, limit=2, after=pages[-1]["next"]))
    assert [item for page in pages for item in page["items"]] == whole["items"]
    assert whole["next"] is None and len(pages) > 2 and all(page["items"] for page in pages)


def test_a_fact_is_corrected_and_forgotten(server):
    old = server.call("remember", text="My locker is number 214.")
    new = server.call("remember", text="My locker is number 96.", replaces=old["id"], pinned=True)
    assert [(fact["outdated"], fact["pinned"]) for fact in server.read("history", fact=new["id"])["facts"]] == [
        (True, False),
        (False, True),
    ]
    assert "96" in server.read("briefing")["text"]
    assert server.call("forget", fact=new["id"]) == {"forgotten": 1}
    assert [fact["text"] for fact in server.read("facts")["items"]] == [old["text"]]


def test_a_session_is_edited_forked_and_read_back(server):
    server.call(
        "mirror",
        session="a/b",
        messages=[user("One", id="1"), assistant("Two", id="2", extra=[1]), user("Three", id="3")],
    )
    server.call("edit", session="a/b", message=user("Uno", id="1"))
    assert server.call("fork", session="a/b", until="2", name="copy") == {"session": "copy"}
    assert server.call("rewind", session="a/b", start="2") == {"removed": 2}
    assert server.read("locate", message_id="1") == {"sessions": ["a/b", "copy"]}
    assert server.read("message", session="copy", message_id="2")["extra"] == [1]
    assert [each["name"] for each in server.read("sessions", newest_first=True)["items"]] == ["copy", "a/b"]
    assert server.call("context", session="a/b", max_tokens=500) == {"messages": [user("Uno")]}


def test_what_left_a_window_is_in_the_mailbox_and_behind_its_stamp(server):
    server.call("messages", session="s", messages=notes(300))
    server.call("context", session="s", max_tokens=1500)
    (first,) = server.read("mailbox", session="s", limit=1)["tombstones"]
    assert server.call("mailbox/read", session="s", numbers=[first["number"]]) == {"marked": 1}
    status = server.read("mailbox/status", session="s")
    assert status["unread"] == status["total"] - 1
    sources, compared = (server.read(call, stamp=first["stamp"])["messages"] for call in ("expand", "comparison"))
    assert ["".join(each["text"] for each in row["passages"]) for row in compared] == [
        each["content"] for each in sources
    ]
    assert {row["passages"][0]["dropped"] for row in compared if not row["items"]} == {True}


def test_ask_answers_from_the_configured_llm(start, upstream):
    assert failure(start().http.post(f"{ALICE}/ask", json={"question": "Why?"})) == (501, "LLMError")
    server = start(**upstream.settings)
    server.call("messages", session="s", messages="My locker is number 214.")
    upstream.script(says({"answer": "214", "known": True, "sources": [1]}))
    assert server.call("ask", question="Which locker is mine?")["text"] == "214"


@pytest.mark.parametrize("name", ["a/b", "a%2Fb", "Zoë ☃?#", "a/ingest", " "])
def test_a_namespace_may_have_any_name(server, name):
    path = f"/v1/namespaces/{quote(name, safe='')}/messages"
    assert server.http.post(path, json={"session": "s", "messages": "Hello"}).is_success
    assert server.http.get("/v1/namespaces").json() == {"items": [name], "next": None}


@pytest.mark.parametrize(
    ("call", "body", "expected", "cause"),
    [
        ("recall", {}, (422, "InvalidInputError"), "query: Field required"),
        ("recall", {"query": "q", "max_token": 5}, (422, "InvalidInputError"), "max_token: Extra inputs"),
        ("recall", {"query": "q", "max_tokens": True}, (422, "InvalidInputError"), "max_tokens"),
        ("recall", {"query": "q", "since": "soon"}, (422, "InvalidInputError"), "since"),
        (
            "messages",
            {"session": "s", "messages": [user("New"), {"role": "user"}]},
            (422, "InvalidInputError"),
            "Message 2",
        ),
        ("messages", {"session": "s", "messages": [user("New"), user("Other", id="1")]}, (409, "ConflictError"), "'1'"),
        ("forget", {}, (422, "InvalidInputError"), "Say what to forget"),
        ("forget", {"fact": "f0"}, (404, "NotFoundError"), "f0"),
        ("context", {"session": "s", "max_tokens": 1}, (422, "BudgetTooSmallError"), "Raise max_tokens"),
        ("nothing", {}, (404, "NotFoundError"), "/openapi.json"),
    ],
)
def test_an_error_has_its_type_and_cause_and_changes_nothing(server, call, body, expected, cause):
    server.call("messages", session="s", messages=user("First", id="1"))
    response = server.http.post(f"{ALICE}/{call}", json=body)
    assert failure(response) == expected and cause in response.json()["error"]["message"]
    assert server.read("stats")["messages"] == 1


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ('{"query": "q"}', "application/x-www-form-urlencoded", "Content-Type: application/json"),
        ('{"query": ', "application/json", "not JSON"),
        ("[" * 100_000, "application/json", "parsing"),
    ],
    ids=["curl's default type", "cut short", "deep"],
)
def test_a_body_that_is_no_json_is_told_so(server, body, kind, cause):
    response = server.http.post(f"{ALICE}/recall", content=body, headers={"Content-Type": kind})
    assert response.is_client_error and cause in response.json()["error"]["message"]


def test_half_an_emoji_is_stored_as_in_python(server):
    body = json.dumps({"session": "s", "messages": [user("Cut \ud83d")]})
    assert server.http.post(f"{ALICE}/messages", content=body, headers={"Content-Type": "application/json"}).is_success
    assert server.read("messages", session="s")["items"][0]["content"] == "Cut \ufffd"


def test_the_whole_store_is_purged_reindexed_and_checked(server):
    server.call("messages", session="s", messages=notes(5))
    assert [server.http.post(f"/v1/{call}").status_code for call in ("purge", "reindex")] == [204, 204]
    assert server.http.post("/v1/doctor", json={"repair": True}).json()["ok"] is True


def test_metrics_count_recalls_tokens_and_backlog(server):
    server.call("messages", session="s", messages=notes(5))
    tokens = sum(server.call("recall", query="kettle", mode=mode)["tokens"] for mode in ("archive", "summaries"))
    text = server.http.get("/metrics").text
    for line in (
        "memengine_fallback_rate 0.5",
        f"memengine_recall_tokens_sum {tokens}.0",
        'memengine_backlog{stage="summary"} 5.0',
        'memengine_request_seconds_count{route="/v1/namespaces/{namespace}/recall"} 2.0',
    ):
        assert line in text
    assert "alice" not in text
