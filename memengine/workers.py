"""Workers: other processes for the work that needs no store, so that the process which has it only reads and writes."""

import logging
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from pickle import PicklingError
from typing import Protocol, TypeVar

from memengine.concurrency import in_thread

K = TypeVar("K")
R = TypeVar("R")

MIN_MESSAGES = 2_000
"""Fewer are not worth starting processes for."""

_IDLE_SECONDS = 10  # after which a process ends
_AHEAD = 3  # tasks for each worker, so that none is idle while results are written
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_log = logging.getLogger(__name__)


class Workers(Protocol):
    @property
    def count(self) -> int: ...

    def start(self, task: Callable[[], R]) -> Callable[[], R]:
        """Returns a call that waits for the task's result."""


class Here:
    """A task runs when its result is asked for."""

    count = 0

    def start(self, task: Callable[[], R]) -> Callable[[], R]:
        return task


class Threads:
    """For tasks that wait, as for a server."""

    def __init__(self, count: int) -> None:
        self.count = count

    def start(self, task: Callable[[], R]) -> Callable[[], R]:
        return in_thread(task).result


class Processes:
    """They start with the first task. Unlike multiprocessing's, loky's do not import the caller's script again."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._executor: Executor | None = None
        self._lock = threading.Lock()

    def start(self, task: Callable[[], R]) -> Callable[[], R]:
        try:
            with self._lock:
                if not self.count:
                    return task
                self._executor = self._executor or self._new_executor()
                future = self._executor.submit(task)
        except (BrokenExecutor, OSError, AssertionError) as error:  # the last, in a daemon, which may have no children
            self._give_up(error)
            return task

        def result() -> R:
            try:
                return future.result()
            except (BrokenExecutor, PicklingError) as error:
                self._give_up(error)
            return task()

        return result

    def close(self) -> None:
        with self._lock:
            self.count, executor, self._executor = 0, self._executor, None
        if executor:
            executor.shutdown()

    def _new_executor(self) -> Executor:
        from joblib.externals.loky import ProcessPoolExecutor

        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)  # it starts another
        executor: Executor = ProcessPoolExecutor(
            self.count, timeout=_IDLE_SECONDS, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        return executor

    def _give_up(self, error: Exception) -> None:
        if self.count:
            _log.warning("The work goes on in one process, as the others failed: %r. Set workers=1.", error)
        self.count = 0


HERE = Here()


def in_order(workers: Workers, tasks: Iterable[tuple[K, Callable[[], R]]]) -> Iterator[tuple[K, R]]:
    """Each task's label with its result. Only a few tasks are taken ahead of the results."""
    started: deque[tuple[K, Callable[[], R]]] = deque()
    for label, task in tasks:
        started.append((label, workers.start(task)))
        if len(started) > _AHEAD * workers.count:
            label, result = started.popleft()
            yield label, result()
    for label, result in started:
        yield label, result()


def _follow(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        in_thread(watch)
