import json
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import httpx
import openai
import pytest

from memengine.server import limits
from memengine.server.metrics import MeteredMemory
from memengine.text.tokens import count_tokens
from memengine.window import chat
from tests.llm_server import Reply, calls, fails, says, streams
from tests.server.support import eventually, failure
from tests.support import assistant, call, notes, result, user

CHAT = "/v1/chat/completions"
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
SYSTEM = {"role": "system", "content": "Be brief."}


def said(memory):
    return [[each.content for each in memory.messages(name)] for name in memory.sessions()]


def send(server, messages, **fields):
    return server.http.post(CHAT, json={"model": "m", "messages": messages, **fields})


def test_a_fact_from_one_conversation_reaches_the_next_and_is_not_archived_again(proxy, upstream):
    create = proxy.openai.chat.completions.with_raw_response.create
    first = create(model="m", messages=[SYSTEM, user("My locker is number 214.")])
    history = [SYSTEM, user("Hello"), assistant("Hi!"), user("Which locker is mine?")]
    second = create(model="m", messages=history)
    *before, last = upstream.requests[-1].messages
    block, _, own = last["content"].rpartition("\n\n")
    assert before == history[:-1] and own == "Which locker is mine?"
    assert block.startswith("<recalled-memory>") and "214" in block and "Which locker" not in block
    assert first.headers["x-memengine-recall"] == "not_found; tokens=0"
    assert second.headers["x-memengine-recall"] == f"recalled; tokens={count_tokens(block)}"
    assert said(proxy.memory) == [["My locker is number 214.", "ok"], ["Hello", "Hi!", "Which locker is mine?", "ok"]]
    assert second.headers["x-memengine-session"] == proxy.memory.sessions()[1]


def test_what_the_request_holds_is_not_recalled(proxy, upstream):
    history = [user("My locker is number 214.")]
    send(proxy, history)
    send(proxy, history := [*history, assistant("ok"), user("Which locker is mine?")])
    assert upstream.requests[-1].messages == history


def test_pictures_tools_and_unknown_fields_pass_unchanged(proxy, upstream):
    proxy.memory.add("The heron nests by the pond.", session="birds")
    parts = [{"type": "text", "text": "Where does this heron nest?"}, PICTURE, {"type": "video_url", "video_url": {}}]
    fields = {
        "tools": [{"type": "function", "function": {"name": "look"}}],
        "top_k": 7,
        "seed": 2**70,
        "x": {"y": None},
    }
    upstream.script(
        Reply(
            raw='{"choices": [ {"message": {"role": "assistant", "content": "There."}} ], "own": 1.0}',
            headers={"X-Request-Id": "7"},
        )
    )
    response = send(proxy, [user(parts, cache_control={"type": "ephemeral"})], **fields)
    (sent,) = upstream.requests[-1].body.pop("messages")
    assert upstream.requests[-1].body == {"model": "m", **fields}
    assert "pond" in sent["content"].pop(0)["text"] and sent == user(parts, cache_control={"type": "ephemeral"})
    assert response.text.endswith('} ], "own": 1.0}') and response.headers["x-request-id"] == "7"
    assert said(proxy.memory)[1] == ["Where does this heron nest?\n[image]\n[video_url]", "There."]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_round_of_tool_calls_is_archived_once_and_keeps_its_prefix(proxy, upstream, is_streamed):
    proxy.memory.add("My parcel has the number QX-7731.", session="earlier")
    replies = calls(("track", {"parcel": "QX-7731"}), ("clock", {})), says("In Ghent, é☃.")
    upstream.script(*(map(streams, replies) if is_streamed else replies))
    history = [user("Where is my parcel?")]

    def reply():
        if not is_streamed:
            return proxy.openai.chat.completions.create(model="m", messages=history).choices[0].message
        with proxy.openai.chat.completions.stream(model="m", messages=history) as stream:
            return stream.get_final_completion().choices[0].message

    history += [reply(), result("call_0", "Ghent"), result("call_1", "noon")]
    assert reply().content == "In Ghent, é☃."
    assert (
        "QX-7731" in upstream.requests[0].prompt
        and upstream.requests[1].messages[0] == upstream.requests[0].messages[0]
    )
    archived = proxy.memory.messages(proxy.memory.sessions()[-1])
    assert [each.content for each in archived] == ["Where is my parcel?", None, "Ghent", "noon", "In Ghent, é☃."]
    assert [each["function"]["arguments"] for each in archived[1].tool_calls] == ['{"parcel": "QX-7731"}', "{}"]


@pytest.mark.parametrize("after_a_token", [False, True])
def test_tokens_come_as_they_are_made_and_leaving_cancels_the_upstream(proxy, upstream, after_a_token):
    cancelled = threading.Event()

    def until_cancelled(request):
        if select.select([request.connection], [], [], 30)[0]:
            cancelled.set()
        return says("Too late")

    def one_token(request):
        def pieces():
            yield b'data: {"choices": [{"delta": {"content": "First"}}]}\n\n'
            until_cancelled(request)

        return Reply(pieces=pieces(), headers={"Content-Type": "text/event-stream"})

    upstream.script(one_token if after_a_token else until_cancelled)
    if after_a_token:
        with proxy.openai.chat.completions.create(model="m", messages=[user("Go")], stream=True) as stream:
            assert next(stream).choices[0].delta.content == "First"
    else:
        with pytest.raises(httpx.ReadTimeout):
            proxy.http.post(CHAT, json={"messages": [user("Go")]}, timeout=2)
    assert cancelled.wait(20) and eventually(lambda: said(proxy.memory)) == [["Go"]]


def test_a_stream_that_breaks_off_is_not_passed_as_whole(proxy, upstream):
    headers = {"Content-Type": "text/event-stream", "Content-Length": 9999}
    upstream.script(Reply(pieces=[b'data: {"choices": [{"delta": {"content": "Half"}}]}\n\n'], headers=headers))
    with pytest.raises(httpx.RemoteProtocolError):
        send(proxy, [user("Go")], stream=True)
    assert eventually(lambda: said(proxy.memory)) == [["Go"]]


def test_an_upstream_error_keeps_its_status_but_not_the_upstream_key(proxy, upstream):
    upstream.script(fails(429, "Slow down, the-upstream-key", retry_after=7), says("ok"))
    with pytest.raises(openai.RateLimitError, match=r"Slow down, \[key\]") as raised:
        proxy.openai.chat.completions.create(model="m", messages=[user("Hello")])
    assert raised.value.response.headers["retry-after"] == "7"
    send(proxy, [user("Hello")])
    assert said(proxy.memory) == [["Hello", "ok"]]


def test_a_missing_or_redirecting_upstream_is_named(start, proxy, upstream):
    assert "MEMENGINE_LLM_BASE_URL" in send(start(), [user("Hello")]).text
    upstream.script(Reply(status=307, headers={"Location": f"{upstream.url}/elsewhere"}))
    assert failure(send(proxy, [user("Hello")])) == (502, "UpstreamError") and len(upstream.requests) == 1
    upstream.__exit__()
    assert failure(send(proxy, [user("Hello")])) == (502, "UpstreamError")


def test_only_the_servers_key_goes_upstream_and_no_cookie_is_shared(proxy, upstream):
    upstream.script(Reply({"content": "ok"}, headers={"Set-Cookie": "account=1"}))
    own = dict.fromkeys(("api-key", "x-api-key", "cookie", "openai-organization", "x-forwarded-host"), proxy.key)
    for _ in range(2):
        response = proxy.http.post(f"{CHAT}?key={proxy.key}", json={"messages": [user("Hello")]}, headers=own)
    request = upstream.requests[-1]
    assert request.path == CHAT and request.headers["authorization"] == "Bearer the-upstream-key"
    assert not own.keys() & request.headers.keys() and "set-cookie" not in response.headers


def test_models_pass_through_and_their_path_leads_nowhere_else(proxy, upstream):
    upstream.script(Reply(raw='{"object": "list", "id": "org/m", "data": [{"id": "org/m"}]}'))
    assert [each.id for each in proxy.openai.models.list()] == [proxy.openai.models.retrieve("org/m").id]
    assert proxy.http.get("/v1/models/..%2Ffiles").status_code == 422
    proxy.http.get("/v1/models/a%3Fb%252e")
    assert [each.path for each in upstream.requests] == ["/v1/models", "/v1/models/org/m", "/v1/models/a%3Fb%252e"]


def test_the_key_or_a_header_gives_the_namespace_and_a_reader_archives_nothing(proxy, upstream):
    proxy.http.post(CHAT, json={"messages": [user("My locker is number 214.")]}, headers=proxy.new_key(namespace="bo"))
    asking, reader = {"messages": [user("Which locker is mine?")]}, proxy.new_key(read_only=True)
    proxy.http.post(CHAT, json=asking, headers=reader | {"X-Memengine-Namespace": "bo"})
    proxy.http.post(CHAT, json=asking, headers={"X-Memengine-Namespace": "Zo%C3%AB"})
    assert ["214" in each.prompt for each in upstream.requests[1:]] == [True, False]
    assert proxy.memory.namespaces() == ["bo", "Zoë"] and len(said(proxy.memory.scoped("bo"))) == 1


def test_a_request_goes_through_while_memory_fails_and_is_archived_later(proxy, upstream, monkeypatch, caplog):
    with monkeypatch.context() as broken:
        broken.setattr(MeteredMemory, "locate", lambda *given: 1 / 0)
        response = send(proxy, [user("One")])
    assert response.json()["choices"] and response.headers["x-memengine-recall"] == "error; tokens=0"
    assert "Memory failed" in caplog.text and upstream.requests[0].messages == [user("One")]
    send(proxy, [user("One"), assistant("ok"), user("Two")])
    assert said(proxy.memory) == [["One", "ok", "Two", "ok"]]


def test_a_request_does_not_wait_long_for_a_locked_store(proxy, open_store, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_SECONDS", 0.3)
    with open_store(proxy.memory).write():
        assert send(proxy, [user("One")]).json()["choices"]
    eventually(lambda: said(proxy.memory) == [["One"]])


def test_a_malformed_request_gets_the_upstreams_own_answer(proxy, upstream):
    upstream.script(fails(400, "messages is required"))
    assert "messages is required" in proxy.http.post(CHAT, json={"model": "m"}).text


def test_a_long_conversation_stays_within_the_budget_and_loses_nothing(start, upstream):
    proxy = start(llm_base_url=upstream.url, max_tokens=3_000, recall_tokens=300)
    turns = [
        user("The safe's code is 48213."),
        *notes(250),
        user([{"type": "text", "text": "And the safe's code?"}, PICTURE]),
    ]
    history = []
    for number, turn in enumerate(turns):
        history.append(turn)
        if number > 150:
            send(proxy, [{"role": "developer", "content": f"It is minute {number % 3}."}, *history])
        history.append(assistant("ok", reasoning_content="Noted."))
    sent = [each.messages for each in upstream.requests]
    assert max(chat.size(each, count_tokens) for each in sent[:-1]) <= 3_000 < chat.size(history[:-2], count_tokens)
    assert sent[-1][0] == {"role": "developer", "content": "It is minute 2."} and sent[-1][-2] == history[-3]
    assert sent[-1][-1]["content"][-1] == PICTURE and "48213" in json.dumps(sent[-1])
    assert sum(new[1 : len(old) - 1] == old[1:-1] for old, new in pairwise(sent)) > 0.9 * len(sent)
    assert not any(tool in json.dumps(sent) for tool in ("ask_recall", "state_query", "databus_query"))
    assert [len(each) for each in said(proxy.memory)] == [len(history)]


def test_a_huge_result_is_cut_and_stays_with_its_call(start, upstream):
    proxy = start(llm_base_url=upstream.url, max_tokens=3_000, recall_tokens=300)
    own_id = "call|" + "x" * 50
    history = [SYSTEM, user("Read the log."), call(own_id, "read"), result(own_id, "A line of the log.\n" * 5_000)]
    send(proxy, history)
    *whole, cut = upstream.requests[0].messages
    assert whole == history[:-1] and cut["tool_call_id"] == own_id
    assert "[… cut]" in cut["content"] and count_tokens(cut["content"]) < 3_000
    assert said(proxy.memory)[0][2] == history[-1]["content"]


def long_history():
    return [each for note in notes(250) for each in (note, assistant("ok"))][:-1]


@pytest.mark.parametrize("cause", ["a reader", "a long system prompt"])
def test_with_no_window_the_oldest_turns_are_dropped(start, upstream, cause):
    proxy, history = start(llm_base_url=upstream.url, max_tokens=3_000, recall_tokens=0), long_history()
    prompt = {"role": "system", "content": "Be brief. " * (1 if cause == "a reader" else 2_000)}
    response = proxy.http.post(
        CHAT, json={"messages": [prompt, *history]}, headers=proxy.new_key(read_only=cause == "a reader")
    )
    first, *turns = upstream.requests[0].messages
    assert first == prompt and turns == history[-len(turns) :] and turns[0]["role"] == "user"
    assert chat.size(turns, count_tokens) < 3_000 and response.headers["x-memengine-window"] == "dropped"


def test_a_window_has_no_turn_of_another_conversation_and_a_cut_request_is_told(start, upstream):
    proxy, history = start(llm_base_url=upstream.url, max_tokens=3_000, recall_tokens=0), long_history()
    windows = [
        proxy.http.post(CHAT, json={"messages": each}, headers={"X-Memengine-Session": "s"}).headers[
            "x-memengine-window"
        ]
        for each in (
            history,
            [user("Speak like a pirate.")],
            [*history, assistant("ok"), user("Go on.")],
            [user("Long. " * 9_000)],
        )
    ]
    assert windows == ["summarised", "whole", "summarised", "cut"] and "pirate" not in upstream.requests[2].prompt


def test_a_slow_namespace_holds_up_no_other(proxy, monkeypatch):
    released, real = threading.Event(), MeteredMemory.locate
    monkeypatch.setattr(
        MeteredMemory, "locate", lambda self, own: (self.namespace != "slow" or released.wait(30)) and real(self, own)
    )

    def ask(namespace):
        return proxy.http.post(CHAT, json={"messages": [user("Hello")]}, headers={"X-Memengine-Namespace": namespace})

    with ThreadPoolExecutor(12) as pool:
        slow = [pool.submit(ask, "slow") for _ in range(12)]
        eventually(lambda: "memengine_requests_in_flight 13.0" in proxy.http.get("/metrics").text)
        assert ask("quick").headers["x-memengine-recall"].startswith("not_found") and not any(
            each.done() for each in slow
        )
        released.set()
    assert failure(ask("")) == (422, "InvalidInputError")
