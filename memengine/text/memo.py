"""Remembering what was worked out for a word, as most words come again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_MOST_WORDS = 1 << 16
_LONGEST_WORD = 200  # a longer run without spaces will not come again


class Memo(dict[str, T]):
    """`memo[word]` is `work(word)`. It starts afresh when it is full. Any thread may use it."""

    def __init__(self, work: Callable[[str], T]) -> None:
        self._work = work
        self._holders: list[None] = []

    def __missing__(self, word: str) -> T:
        found = self._work(word)
        if len(word) <= _LONGEST_WORD:
            self._make_room()
            self[word] = found
        return found

    def each(self, words: list[str]) -> Iterator[T]:
        return map(self.__getitem__, words)

    @contextmanager
    def unbounded(self) -> Iterator[None]:
        """For several passes over a text that may have more words than fit, each of which would find none."""
        self._holders.append(None)
        try:
            yield
        finally:
            self._holders.pop()
            self._make_room()

    def _make_room(self) -> None:
        if len(self) >= _MOST_WORDS and not self._holders:
            self.clear()
