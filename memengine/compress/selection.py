"""Choosing items one by one, so that their text together stays within a limit."""

from memengine import transcript
from memengine.models import Item
from memengine.text.budget import TokenCounter

_ROUNDING = 2  # tokens that joining two texts may save
_MOST_TRIES = 30  # items that were measured and did not fit


class Selection:
    """Measuring the whole text for each item would take quadratic time, so it is measured only near the limit."""

    def __init__(self, limit: int, count: TokenCounter) -> None:
        self._limit = limit
        self._count = count
        self._chosen: dict[int, Item] = {}
        self._least = self._most = 0  # bounds on the size of their text
        self._longest_label = self._tries = 0

    def add(self, place: int, item: Item, tokens: int) -> bool:
        """Whether it fitted. `place` orders the items, and `tokens` is the size of its bare text."""
        if self._least + tokens > self._limit + _ROUNDING or self._tries >= _MOST_TRIES:
            return False
        label = transcript.summary_text([item.model_copy(update={"text": ""})])
        self._longest_label = max(self._longest_label, self._count(label) + _ROUNDING)
        most = self._most + tokens + 2 * self._longest_label  # its own, and one more if it parts a speaker's run
        self._chosen[place] = item
        if most <= self._limit:
            self._most = most
        elif (size := self._size()) <= self._limit:
            self._least = self._most = size
        else:
            del self._chosen[place]
            self._tries += 1
        return place in self._chosen

    def items(self) -> list[Item]:
        """In the order of their places."""
        while self._chosen and self._size() > self._limit:  # a counter need not be additive
            self._chosen.popitem()
        return self._in_order()

    def _size(self) -> int:
        return self._count(transcript.summary_text(self._in_order()))

    def _in_order(self) -> list[Item]:
        return [self._chosen[place] for place in sorted(self._chosen)]
