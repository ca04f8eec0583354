"""Workers: other processes for the work that needs no store, so that the process which has it only reads and writes."""

import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from pickle import PicklingError
from typing import Protocol, TypeVar

from memengine.concurrency import at_fork, in_thread

K = TypeVar("K")
R = TypeVar("R")

MIN_MESSAGES = 2_000
"""Fewer are not worth starting processes for."""

_IDLE_SECONDS = 10  # after which a process ends
_AHEAD = 3  # tasks for each worker, so that none is idle while results are written
_SAFE_PATH = "PYTHONSAFEPATH"  # without it, a `random.py` in the current folder would be run
_ENVIRONMENT = dict.fromkeys((_SAFE_PATH, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_log = logging.getLogger(__name__)

to_finish = threading.Lock()
"""A worker that holds it goes on until it lets go, even if its parent has died."""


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
                with _deaf_to_ctrl_c():  # a process that starts now inherits that
                    future = self._executor.submit(task)
        except (RuntimeError, OSError, AssertionError) as error:  # Python is ending, or a daemon may have no children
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
        from multiprocessing import resource_tracker

        from joblib.externals.loky import ProcessPoolExecutor

        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)  # it starts another
        with _safe_path():
            if os.name == "posix":
                resource_tracker.ensure_running()
            executor: Executor = ProcessPoolExecutor(
                self.count, timeout=_IDLE_SECONDS, initializer=_follow, initargs=(os.getpid(),), env=_ENVIRONMENT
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
    from joblib.externals.loky import process_executor

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        with to_finish:
            os._exit(1)

    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize  # loky would take Chroma's growing graph for a leak
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        in_thread(watch)


@contextmanager
def _safe_path() -> Iterator[None]:
    """For the helpers that come with a pool, which cannot be given an environment."""
    is_set = _SAFE_PATH in os.environ
    os.environ.setdefault(_SAFE_PATH, "1")
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop(_SAFE_PATH, None)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT}) if os.name == "posix" else None
    try:
        yield
    finally:
        if before is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _disown() -> None:
    """At its exit, a forked child would try to wait for its parent's workers."""
    if process := sys.modules.get("multiprocessing.process"):
        process._children.clear()


at_fork(in_child=_disown)
