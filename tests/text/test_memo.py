from collections import Counter

from memengine.text import memo
from memengine.text.memo import Memo


def test_it_is_bounded_but_for_the_passes_over_one_text(monkeypatch):
    monkeypatch.setattr(memo, "_MOST_CHARACTERS", 50)
    worked, words = Counter(), [f"word{n}" for n in range(50)]
    upper = Memo(lambda word: worked.update([word]) or word.upper())
    with upper.unbounded():
        assert list(upper.each(words * 3)) == [word.upper() for word in words * 3]
    assert set(worked.values()) == {1} and len(upper) <= 10
    assert list(upper.each(words))[-1] == "WORD49" and len(upper) <= 10


def test_a_long_run_is_not_kept():
    lengths = Memo(len)
    assert lengths["x" * 1_000] == 1_000 and not lengths
