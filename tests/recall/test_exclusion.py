import pytest

from memengine import InvalidInputError, NotFoundError
from tests.support import user


@pytest.mark.parametrize("mode", ["archive", "summaries"])
def test_turns_in_the_readers_context_are_not_shown(open_memory, mode):
    memory = open_memory(summary_ratio=1)
    memory.add(user("The kettle is in the attic."), session="old")
    memory.add([user("The kettle has a dent.", id="1"), user("The kettle cost 40 euros.", id="2")], session="now")
    memory.flush()

    def shown(**excluded):
        text = memory.recall("kettle", mode=mode, **excluded).text
        return [word for word in ("attic", "dent", "euros") if word in text]

    assert shown() == shown(exclude_session="new") == ["attic", "dent", "euros"]
    assert shown(exclude_session="now") == ["attic"]
    assert shown(exclude_session="now", exclude_from="2") == ["attic", "dent"]


def test_a_correction_in_the_context_still_outdates(quick):
    quick.add(user("My locker is number 214."), session="old")
    quick.flush()
    quick.remember("My locker is number 96.", replaces=quick.facts()[0].id)
    (hit,) = quick.recall("Which locker is mine?", exclude_session="remembered", mode="archive").hits
    assert "214" in hit.text and hit.outdated


def test_a_start_needs_its_session(quick):
    quick.add("Hello", session="now")
    with pytest.raises(InvalidInputError, match="exclude_session"):
        quick.recall("hello", exclude_from="1")
    with pytest.raises(NotFoundError, match="exclude_from"):
        quick.recall("hello", exclude_session="now", exclude_from="1")
