"""Threads for the slow work: `add` does not wait for it, `flush` can time out, and no namespace holds up another."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from memengine.concurrency import in_thread
from memengine.errors import closed_early

Steps = Iterator[None]
"""Work that pauses after each small step, so that it can be set aside or dropped."""

_DELAY_SECONDS = 0.25  # a burst of adds becomes one batch, and a short script never loads the model
_TURN_SECONDS = 1.0  # how long a background job goes on while others wait
_REPORT_SECONDS = 0.2
_log = logging.getLogger(__name__)


def awaiting(futures: Collection[Future[Any]]) -> Steps:
    """Pauses now and then, for a report of progress, until they are done."""
    while wait(futures, _REPORT_SECONDS).not_done:
        yield


@dataclass(eq=False)
class Queue:
    """One kind of background job, and the namespaces that wait for it."""

    job: Callable[[list[str]], Steps]
    max_threads: int
    batch: int | None
    """How many namespaces a job takes. None: all that are due."""
    due: dict[str, float] = field(default_factory=dict)
    """When each may start."""
    running: set[str] = field(default_factory=set)
    threads: int = 0


class Scheduler:
    """A thread lasts only while there is work for it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._threads: set[int] = set()
        self._active = 0
        self._flushing: Counter[str] = Counter()
        self._stopping = False
        self._last_failure = ""

    def schedule(self, queue: Queue, namespace: str) -> None:
        """Do a namespace's background job soon."""
        with self._changed:
            queue.due.setdefault(namespace, time.monotonic() + _DELAY_SECONDS)
            if not self._stopping and queue.threads < min(queue.max_threads, len(queue.running | queue.due.keys())):
                queue.threads += 1
                self._start(lambda: self._serve(queue))

    def submit(self, steps: Steps, namespaces: Iterable[str] = ()) -> Future[None]:
        """Do `steps` now, in a thread of their own. Background jobs leave `namespaces` alone meanwhile."""
        held = Counter(namespaces)

        def run() -> None:
            try:
                for _ in steps:
                    if self._stopping:
                        raise closed_early()
            finally:
                if isinstance(steps, Generator):
                    steps.close()  # the future's traceback would keep it, with all that it holds
                with self._changed:
                    self._flushing -= held

        with self._changed:
            if self._stopping:
                raise closed_early()
            self._flushing += held
            return self._start(run)

    def stop(self, interrupt: Callable[[], None] | None = None) -> None:
        """Return once the steps in hand have ended, which `interrupt` may hasten.

        The rest stays pending in the store.
        """
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        if interrupt:
            interrupt()
        with self._changed:
            self._changed.wait_for(lambda: self._active <= (threading.get_ident() in self._threads))

    def _start(self, work: Callable[[], None]) -> Future[None]:
        def run() -> None:
            self._threads.add(threading.get_ident())
            try:
                work()
            finally:
                with self._changed:
                    self._threads.remove(threading.get_ident())
                    self._active -= 1
                    self._changed.notify_all()

        self._active += 1
        return in_thread(run)

    def _serve(self, queue: Queue) -> None:
        while namespaces := self._take(queue):
            is_done = self._run(queue, namespaces)
            with self._changed:
                queue.running.difference_update(namespaces)
                for namespace in () if is_done else namespaces:
                    queue.due[namespace] = queue.due.pop(namespace, time.monotonic())

    def _take(self, queue: Queue) -> list[str]:
        """The next namespaces, once they are due. With none, the calling thread is to end."""
        with self._changed:
            while not self._stopping and queue.due.keys() - queue.running:
                waiting = self._waiting(queue)
                delay = min((queue.due[each] - time.monotonic() for each in waiting), default=_DELAY_SECONDS)
                if delay <= 0:
                    taken = list(islice(waiting, queue.batch))
                    queue.running.update(taken)
                    for namespace in taken:
                        del queue.due[namespace]
                    return taken
                self._changed.wait(delay)
            queue.threads -= 1
            return []

    def _waiting(self, queue: Queue) -> list[str]:
        return [each for each in queue.due if each not in queue.running and each not in self._flushing]

    def _run(self, queue: Queue, namespaces: list[str]) -> bool:
        """False if the job gave way before its end."""
        deadline = time.monotonic() + _TURN_SECONDS
        try:
            for _ in queue.job(namespaces):
                with self._changed:
                    is_flushed = any(each in self._flushing for each in namespaces)
                    if self._stopping or is_flushed or (time.monotonic() > deadline and self._waiting(queue)):
                        return False
        except BaseException as error:  # noqa: BLE001 - nobody waits here; `flush` tries again and raises
            if len(namespaces) > 1 and not self._stopping:  # it may be the fault of one
                return all([self._run(queue, [each]) for each in namespaces])  # noqa: C419 - each gets its turn
            if str(error) != self._last_failure and not self._stopping:
                _log.warning("Background work failed, and stays pending: %s", error)
            self._last_failure = str(error)
        return True
