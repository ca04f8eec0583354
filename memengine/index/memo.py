"""What is worked out from a table that never changes is kept with it."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Self, TypeVar, TypeVarTuple, cast

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Memo:
    def once(self, work: Callable[[Self, *Arguments], T], *arguments: *Arguments) -> T:
        """What `work` makes of the table. It is known by its identity, so it must not be a lambda."""
        if (key := (work, *arguments)) not in self._kept:
            self._kept[key] = work(self, *arguments)
        return cast(T, self._kept[key])

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}
