"""Which session a request goes on from. A request is written as its turns, the user's first; each reply is "ok"."""

import pytest

from tests.llm_server import says
from tests.server.test_proxy import CHAT, said, send
from tests.support import assistant, call, result, user

LONG = "That is a fine thing to ask, and the answer to it takes a good many more words than most do."


def play(proxy, requests, session=None):
    for request in requests:
        turns = [(user, assistant)[at % 2](text) for at, text in enumerate(request.split("|"))]
        headers = {"X-Memengine-Session": session} if session else {}
        response = proxy.http.post(CHAT, json={"messages": turns}, headers=headers)
        assert not response.headers["x-memengine-recall"].startswith("error")
    return ["|".join(each) for each in said(proxy.memory)]


@pytest.mark.parametrize("session", [None, "named"])
@pytest.mark.parametrize(
    ("requests", "archived"),
    [
        pytest.param(["a", "a|ok|b", "a|ok|b|ok|c"], "a|ok|b|ok|c|ok", id="goes on"),
        pytest.param(["a", "a", "a|ok|b", "a|ok|b"], "a|ok|b|ok", id="sent twice"),
        pytest.param(["go", "go|ok|go", "go|ok|go|ok|go", "go|ok|go|ok|go"], "go|ok|go|ok|go|ok", id="repeats itself"),
        pytest.param(["a", "a|ok|b", "a|ok|B"], "a|ok|B|ok", id="edits the last turn"),
        pytest.param(["a", "a|ok|b", "a|ok|b|ok|c", "a|ok|B"], "a|ok|B|ok", id="edits an earlier turn"),
        pytest.param(["a", "a|ok|b", "a|ok|B", "a|ok|b|ok|c"], "a|ok|b|ok|c|ok", id="returns to a branch"),
        pytest.param(["a|x|b|y|c|z|d", "a|x|B|y|c|z|d|ok|e"], "a|x|B|y|c|z|d|ok|e|ok", id="edits in place"),
        pytest.param(["a", "a|ok, she said|b"], "a|ok, she said|b|ok", id="alters the reply"),
        pytest.param(["a", "a| ok\n|b"], "a|ok|b|ok", id="pads the reply"),
        pytest.param(["a|x|b|y|c", "b|y|c|ok|d", "c|ok|d|ok|e"], "a|x|b|y|c|ok|d|ok|e|ok", id="drops old turns"),
        pytest.param(["a|x|b|y|c|z|d", "a|x|d|ok|e"], "a|x|b|y|c|z|d|ok|e|ok", id="drops the middle"),
        pytest.param([f"a|{LONG}|b|y|c", "a|That is a f…|b|y|c|ok|d"], f"a|{LONG}|b|y|c|ok|d|ok", id="trims a turn"),
    ],
)
def test_each_turn_is_archived_once_and_none_that_was_taken_back(proxy, requests, archived, session):
    assert play(proxy, requests, session) == [archived]


def test_a_regenerated_reply_takes_the_place_of_the_first(proxy, upstream):
    upstream.script(*map(says, ["Ghent", "Lyon", "Monday", "Friday"]))
    assert play(proxy, ["Where?", "Where?", "Where?|Lyon|When?", "Where?|Lyon|When?"]) == ["Where?|Lyon|When?|Friday"]
    assert not proxy.memory.recall("Ghent Monday", mode="archive").text.count("Monday")


def test_a_request_that_was_sent_with_context_is_known_by_its_reply(proxy, upstream):
    upstream.script(says(LONG), says("ok"))
    assert play(proxy, ["Context: x. Question: a", f"a|{LONG}|b"]) == [f"a|{LONG}|b|ok"]


@pytest.mark.parametrize(
    "requests",
    [
        pytest.param(["Hi", "Hi|ok|cat", "Hi", "Hi|ok|dog"], id="one after the other"),
        pytest.param(["Hi", "Hi", "Hi|ok|cat", "Hi|ok|dog"], id="at once"),
        pytest.param(["Hi|ok|cat", "Hi|ok|dog"], id="with the same examples"),
    ],
)
def test_conversations_that_open_alike_keep_their_own_turns(proxy, requests):
    going_on = ["Hi|ok|cat|ok|Tom", "Hi|ok|dog|ok|Rex"]
    assert play(proxy, requests + going_on) == [f"{each}|ok" for each in going_on]


@pytest.mark.parametrize(
    ("requests", "archived"),
    [
        pytest.param(["My cat is Tom", "My dog is Rex"], "My cat is Tom|ok|My dog is Rex|ok", id="only new turns"),
        pytest.param(["I live in Paris", "I live in Lyon"], "I live in Lyon|ok", id="an edited opening"),
        pytest.param(["Hi", "Hi|ok|cat", "Hi", "Hi|ok|dog"], "Hi|ok|cat|ok|Hi|ok|dog|ok", id="a new chat"),
        pytest.param(["a", "b", "a|ok|A", "b|ok|B"], "a|ok|b|ok|A|ok|B|ok", id="two chats at once"),
    ],
)
def test_a_named_session_loses_only_what_was_edited(proxy, requests, archived):
    assert play(proxy, requests, "named") == [archived]


def test_a_note_that_came_another_way_is_not_taken_back(proxy):
    play(proxy, ["a"], "named")
    proxy.memory.add("note", session="named")
    assert play(proxy, ["a|ok|b"], "named") == ["a|ok|note|b|ok"]


@pytest.mark.parametrize("session", [None, "named"])
@pytest.mark.parametrize("what", ["message", "fact", "session"])
def test_what_was_forgotten_does_not_come_back_with_the_history(proxy, what, session):
    history = "Hello|ok|My locker is number 214. It is by the door."
    play(proxy, ["Hello", history], session)
    memory = proxy.memory
    memory.flush()
    (name,), (fact,) = memory.sessions(), memory.facts(matching="214")
    memory.forget(
        **{
            "message": {"session": name, "message_ids": fact.message_ids},
            "fact": {"fact": fact.id},
            "session": {"session": name},
        }[what]
    )
    (archived,) = play(proxy, [f"{history}|ok|Bye", f"{history}|ok|Bye|ok|Later"], session)
    assert "214" not in archived and archived.endswith("Bye|ok|Later|ok") and archived.count("Bye") == 1


def test_what_was_forgotten_can_be_said_again(proxy):
    play(proxy, ["My locker is number 214."])
    proxy.memory.forget(everything=True)
    assert play(proxy, ["My locker is number 214."]) == ["My locker is number 214.|ok"]


def test_a_turn_with_a_credential_is_known_again(proxy, upstream):
    turn = "Use ghp_" + "a1B2c3" * 6
    (archived,) = play(proxy, [turn, f"{turn}|ok|b"])
    assert archived.count("Use") == 1 and "a1B2c3" not in archived and turn in upstream.requests[-1].prompt


SECRET = "My locker is number 214."


@pytest.mark.parametrize(
    ("before", "forgotten", "after"),
    [
        pytest.param([f"a|x|b|y|{SECRET}"], "everything", f"{SECRET}|ok|Bye", id="in a trimmed history"),
        pytest.param(["Hi|x|a", f"Hi|y|{SECRET}"], "everything", f"Hi|y|{SECRET}|ok|Bye", id="under another name"),
        pytest.param([SECRET], "fact", f"{SECRET}|ok|Bye", id="as the opening"),
        pytest.param(["Hi", f"Hi|ok|{SECRET}"], "fact", f"Hi|ok|{SECRET}", id="with a regenerated reply"),
    ],
)
def test_what_was_forgotten_does_not_come_back(proxy, before, forgotten, after):
    play(proxy, before)
    proxy.memory.forget(**{forgotten: forgotten == "everything" or proxy.memory.facts(matching="214")[0].id})
    assert "214" not in "".join(play(proxy, [after]))


def test_an_edit_that_fits_two_conversations_takes_back_neither(proxy):
    requests = ["Hi", "Hi|ok|cat", "Hi", "Hi|ok|dog", "Hi|ok|dog|ok|Rex", "Hi|ok|bird"]
    assert play(proxy, requests) == ["Hi|ok|cat|ok", "Hi|ok|dog|ok|Rex|ok", "Hi|ok|bird|ok"]


def test_an_edit_far_back_in_a_long_conversation_is_found(proxy):
    long = "a|ok|" + "|".join(map(str, range(401)))
    assert play(proxy, ["a", long, "a|ok|B"]) == ["a|ok|B|ok"]


def test_another_picture_or_system_prompt_is_another_request(proxy, upstream):
    upstream.script(*map(says, "1234"))
    for data in ("AAAA", "BBBB"):
        send(
            proxy,
            [
                user(
                    [{"type": "text", "text": "Read it."}, {"type": "image_url", "image_url": {"url": f"data:,{data}"}}]
                )
            ],
        )
    for language in ("French", "Dutch"):
        send(proxy, [{"role": "system", "content": f"Put it in {language}."}, user("Hello")])
    assert [each[-1] for each in said(proxy.memory)] == list("1234")


@pytest.mark.parametrize("between", [[call("c", "track"), result("c", "[cleared]")], []], ids=["cleared", "left out"])
def test_a_round_of_tool_calls_stays_whatever_the_client_makes_of_it(proxy, between):
    send(proxy, [user("Where?"), call("c", "track"), result("c", "Ghent")])
    send(proxy, [user("Where?"), *between, assistant("ok"), user("Thanks")])
    assert said(proxy.memory) == [["Where?", None, "Ghent", "ok", "Thanks", "ok"]]


def test_reasoning_before_a_reply_is_no_part_of_it(proxy, upstream):
    upstream.script(says("<think>A greeting.</think>\n\nok"))
    assert play(proxy, ["Hi", "Hi|ok|Paris", "Hi|ok|Lyon"]) == ["Hi|ok|Lyon|ok"]


def test_a_turn_that_the_client_dropped_from_the_middle_is_recalled(proxy, upstream):
    play(proxy, [f"Hello|Hi|{SECRET}|y|c", "Hello|Hi|c|ok|Which locker is mine?"])
    assert "214" in upstream.requests[-1].prompt and len(proxy.memory.sessions()) == 1
