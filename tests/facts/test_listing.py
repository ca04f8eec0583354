import pytest

from memengine import NotFoundError
from tests.support import notes, user


def texts(facts):
    return [fact.text for fact in facts]


@pytest.fixture
def stocked(quick):
    quick.add(notes(150), session="move")
    for text in ["I keep two beehives.", "Goal: sell honey at the market.", "My beehive is painted yellow."]:
        quick.remember(text)
    quick.scoped("other").remember("I keep nine beehives.")
    quick.flush()
    return quick


def test_matching_finds_any_form_of_all_the_words(stocked):
    assert texts(stocked.facts(matching="Beehive")) == ["I keep two beehives.", "My beehive is painted yellow."]
    assert texts(stocked.facts(matching="yellow beehives")) == ["My beehive is painted yellow."]
    assert stocked.facts(matching='wasp "OR" beehive*') == []
    assert stocked.facts(matching="beehive", session="move") == []


@pytest.mark.parametrize("only", [{}, {"matching": "garage"}, {"kind": "fact"}, {"kind": "goal"}, {"session": "move"}])
@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_of_a_selection_are_the_whole_list_filtered(stocked, only, newest_first):
    wanted = [
        fact
        for fact in stocked.facts(limit=None)[:: -1 if newest_first else 1]
        if only.get("matching", "") in fact.text
        and (fact.kind, fact.session) == (only.get("kind", fact.kind), only.get("session", fact.session))
    ]
    paged = []
    while page := stocked.facts(**only, limit=7, after=paged[-1].id if paged else None, newest_first=newest_first):
        paged += page
    assert paged == wanted != []


def test_history_is_the_same_from_each_of_its_facts(quick):
    first = quick.remember("My locker is number 214.")
    quick.remember("My bicycle is blue.")
    second = quick.remember("My locker is number 96.", replaces=first.id)
    third = quick.remember("I have given up the locker.", replaces=second.id)
    for fact in (first, second, third):
        assert [(each.id, each.outdated) for each in quick.history(fact.id)] == [
            (first.id, True),
            (second.id, True),
            (third.id, False),
        ]
    with pytest.raises(NotFoundError):
        quick.scoped("other").history(first.id)


def test_history_holds_a_change_that_was_only_said(memory):
    memory.add(user("I live in Porto.", timestamp="2026-01-05T10:00"), session="a")
    memory.add(user("I have moved, and I live in Ghent now.", timestamp="2026-06-05T10:00"), session="b")
    memory.flush()
    (current,) = memory.facts(matching="Ghent")
    assert texts(memory.history(current.id)) == ["I live in Porto.", current.text]


def test_forgetting_a_pinned_fact_takes_the_statement_that_was_pinned_too(quick):
    quick.add(user("My locker is number 214. It is by the door."), session="gym")
    quick.flush()
    (fact,) = quick.facts(matching="214")
    pinned = quick.remember(fact.text, replaces=fact.id, pinned=True)
    assert quick.forget(fact=pinned.id) == 2
    assert [each.content for name in quick.sessions() for each in quick.messages(name)] == ["It is by the door."]
