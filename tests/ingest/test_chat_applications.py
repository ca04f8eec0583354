"""Open WebUI, LibreChat, {"role", "message"}, and mem0's memories."""

import pytest

from memengine import FormatError
from tests.ingest.samples import T, said, text, write

CALLED = [("user", "Weather?"), ("assistant", None, ("sky", '{"at": 1}')), ("tool", "Rain"), ("assistant", "Wet.")]
FOLDED = (
    '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hm.\n</details>\n'
    '<details type="tool_calls" id="c" name="sky" arguments="&quot;{\\&quot;at\\&quot;: 1}&quot;" '
    'result="&quot;Rain&quot;">\n<summary>Tool Executed</summary>\n</details>\nWet.'
)
ITEMS = [
    {"type": "reasoning", "content": [text("Hm.", "output_text")]},
    {"type": "function_call", "call_id": "c", "name": "sky", "arguments": '{"at": 1}'},
    {"type": "function_call_output", "call_id": "c", "output": [text("Rain", "input_text")]},
    {"type": "message", "content": [text("Wet.", "output_text")]},
]


@pytest.mark.parametrize("reply", [{"content": FOLDED}, {"content": "", "output": ITEMS}])
def test_open_webui_gives_the_current_branch(quick, tmp_path, reply):
    tree = {
        "a": {"parentId": "q", "role": "assistant", "timestamp": T[1], **reply},
        "q": {"parentId": None, "role": "user", "content": "Weather?", "timestamp": T[0]},
        "b": {"parentId": "q", "role": "assistant", "content": "Dry.", "timestamp": T[2]},
    }
    for current, expected in [("a", CALLED), ("b", [("user", "Weather?"), ("assistant", "Dry.")])]:
        chat = {"id": "s", "chat": {"history": {"currentId": current, "messages": tree}}}
        assert quick.ingest(write(tmp_path, "chats.json", [chat])).problems == []
        assert said(quick.messages("s")) == expected


@pytest.mark.parametrize("is_tree", [False, True])
def test_librechat_gives_the_newest_branch(quick, tmp_path, is_tree):
    def turn(number, parent, **more):
        return {"messageId": f"m{number}", "parentMessageId": parent, "createdAt": T[number], **more}

    call = {"type": "tool_call", "tool_call": {"id": "c", "name": "sky", "args": '{"at": 1}', "output": "Rain"}}
    parts = [
        {"type": "think", "think": "Hm."},
        call,
        text("Wet. \\ue202turn0search1"),
        {"type": "steer", "steer": "Stop."},
    ]
    replies = [turn(2, "m0", isCreatedByUser=False, text="", content=parts), turn(1, "m0", text="Dry.")]
    asked = turn(0, "00000000-0000-0000-0000-000000000000", isCreatedByUser=True, text="Weather?")
    listed = {"messagesTree": [asked | {"children": replies}]} if is_tree else {"messages": [asked, *replies]}
    quick.ingest(write(tmp_path, "chat.json", {"conversationId": "s", **listed}))
    assert said(quick.messages("s")) == [*CALLED, ("user", "Stop.")]


@pytest.mark.parametrize("key", [None, "chat_history"])
@pytest.mark.parametrize(("label", "name"), [("CHATBOT", None), ("Grok", "Grok")])
def test_beside_a_user_any_other_role_is_an_assistant(quick, tmp_path, key, label, name):
    turns = [{"role": "USER", "message": "Hi"}, {"role": label, "message": "Yes?"}]
    quick.ingest(write(tmp_path, "chat.json", {key: turns} if key else turns))
    assert [(m.role, m.name, m.content) for m in quick.messages("chat")] == [
        ("user", None, "Hi"),
        ("assistant", name, "Yes?"),
    ]


MEMORIES = [
    {"id": "1", "memory": "Likes green tea", "user_id": "ana", "created_at": T[0], "updated_at": None},
    {
        "id": "2",
        "memory": "Lives in Oslo",
        "user_id": "ben",
        "created_at": T[1],
        "metadata": {"memengine": {"pinned": True}},
    },
    {"id": "3", "memory": "Deploys on Fridays", "agent_id": "ops", "created_at": T[2]},
]


@pytest.mark.parametrize("through_view", [False, True])
def test_mem0_memories_are_facts_in_their_user_s_namespace(quick, tmp_path, through_view):
    memory = quick.scoped("own") if through_view else quick
    report = memory.ingest(write(tmp_path, "all.json", {"results": MEMORIES, "relations": []}))
    memory.flush()
    assert report.namespaces == ["ana", "ben", memory.namespace]
    for namespace, given in zip(report.namespaces, MEMORIES, strict=True):
        stats = quick.scoped(namespace).stats()
        assert (stats.pending_embedding, stats.pending_summary) == (0, 0)
        assert [(fact.text, fact.pinned) for fact in quick.scoped(namespace).facts()] == [(given["memory"], False)]


def test_mem0_update_replaces_its_memory_and_a_forgotten_one_stays_out(quick, tmp_path):
    quick.ingest(write(tmp_path, "old.json", MEMORIES))
    quick.scoped("ben").forget(session="mem0")
    quick.ingest(write(tmp_path, "new.json", [MEMORIES[0] | {"memory": "Likes coffee", "updated_at": T[5]}]))
    assert quick.ingest(tmp_path / "old.json").added == 0
    assert [said(quick.scoped(name).messages("mem0")) for name in ("ana", "ben")] == [[("user", "Likes coffee")], []]


def test_without_other_namespaces_nothing_is_written_elsewhere(quick, tmp_path):
    path = write(tmp_path, "all.json", MEMORIES)
    report = quick.scoped("ana").ingest(path, other_namespaces=False)
    assert (report.added, report.namespaces, quick.namespaces()) == (2, ["ana"], ["ana"])
    assert ["'ben'" in each.message and "other_namespaces" in each.message for each in report.problems] == [True]
    with pytest.raises(FormatError, match="may write only to 'default'"):
        quick.ingest(write(tmp_path, "others.json", MEMORIES[:2]), other_namespaces=False)
    assert quick.scoped("ana").ingest(path).namespaces == ["ana", "ben"]
