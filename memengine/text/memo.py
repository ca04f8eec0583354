"""Remembering what was worked out for a word, as most words come again."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_MOST_CHARACTERS = 1 << 19  # of all its words
_LONGEST_WORD = 200  # a longer run without spaces will not come again


class Memo(dict[str, T]):
    """`memo[word]` is `work(word)`. It starts afresh when it is full. Any thread may use it."""

    def __init__(self, work: Callable[[str], T]) -> None:
        self._work = work
        self._characters = 0
        self._holders: list[int] = []  # by their processes, since a fork has none of its parent's threads

    def __missing__(self, word: str) -> T:
        found = self._work(word)
        if len(word) <= _LONGEST_WORD:
            self._make_room()
            self[word] = found
            self._characters += len(word)
        return found

    def each(self, words: list[str]) -> Iterator[T]:
        return map(self.__getitem__, words)

    @contextmanager
    def unbounded(self) -> Iterator[None]:
        """For several passes over a text that may have more words than fit, each of which would find none."""
        self._holders.append(os.getpid())
        try:
            yield
        finally:
            self._holders.pop()
            self._make_room()

    def _make_room(self) -> None:
        if self._characters >= _MOST_CHARACTERS and os.getpid() not in self._holders:
            self.clear()
            self._characters = 0
