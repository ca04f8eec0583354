from tests.support import notes, user


def test_rewound_turns_are_gone_but_may_come_back(quick):
    turns = [user("We meet in Ghent.", id="1"), user("The hotel is the Zephyr.", id="2"), user("Room 9.", id="3")]
    quick.add(turns, session="trip")
    copy = quick.fork("trip", until="3")
    quick.flush()
    assert quick.rewind("trip", start="2") == 2
    assert not quick.recall("Zephyr hotel", session="trip").hits
    assert len(quick.messages(copy)) == 3
    assert quick.mirror(turns, session="trip").added == 2
    assert quick.rewind("trip", start="1") == 3 and quick.sessions() == [copy]
    assert quick.doctor().ok


def test_pending_counts_all_namespaces(quick):
    quick.add(notes(3), session="s")
    quick.scoped("other").add(notes(4), session="s")
    assert (quick.pending().summary, quick.pending().embedding) == (7, 7)
    quick.flush()
    assert (quick.pending().summary, quick.pending().embedding) == (0, 0)
