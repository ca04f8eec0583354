"""Embedding beside other work: while one lane is at the model, the other reads, cuts and writes."""

from collections.abc import Callable, Iterator
from concurrent.futures import wait
from functools import partial
from typing import Self

from memengine.threads import in_thread

_REPORT_SECONDS = 0.2


class Lanes:
    """Threads that take `step` again and again until it returns 0. Leaving the block stops them after their step."""

    def __init__(self, step: Callable[[], int], count: int) -> None:
        self._step = step
        self._stopped = False
        self._done = [0] * count
        self._lanes = [in_thread(partial(self._run, lane)) for lane in range(count)]

    @property
    def done(self) -> int:
        return sum(self._done)

    def finish(self) -> Iterator[None]:
        """Pauses now and then until they have ended. Raises what one of them did."""
        while wait(self._lanes, _REPORT_SECONDS).not_done:
            yield
        for lane in self._lanes:
            lane.result()

    def _run(self, lane: int) -> None:
        try:
            while not self._stopped and (taken := self._step()):
                self._done[lane] += taken
        except BaseException:
            self._stopped = True
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped = True
