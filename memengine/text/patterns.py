"""Patterns that are compiled when they are first used. A hook or a command needs few of our hundreds."""

import re
from collections.abc import Callable
from typing import Any, cast

import regex


class _Lazy:
    def __init__(self, compile: Callable[[str, int], Any], pattern: str, flags: int) -> None:
        self._compile, self.pattern, self._flags = compile, pattern, flags

    def __getattr__(self, name: str) -> Any:
        """It is called once for each method, which is then an attribute."""
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, found := getattr(self._compile(self.pattern, self._flags), name))
        return found


def lazy_re(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Lazy(re.compile, pattern, flags))


def lazy_regex(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    return cast(regex.Pattern[str], _Lazy(regex.compile, pattern, flags))
