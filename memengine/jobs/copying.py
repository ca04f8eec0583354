"""Filling Chroma as a stage of its own, beside the others and behind a purge."""

import logging
import os
import threading
from concurrent.futures import Future, wait
from functools import cache, partial
from pathlib import Path

from memengine.errors import StoreError
from memengine.index.chroma.mirror import ChromaMirror
from memengine.jobs.scheduler import Scheduler, Steps
from memengine.model.results import Progress, no_progress
from memengine.store import Store
from memengine.workers import Processes

_MUCH = 10_000  # vectors
_REPORT_SECONDS = 0.2
_log = logging.getLogger(__name__)


class Copier:
    def __init__(self, store: Store, chroma: ChromaMirror, scheduler: Scheduler, *, in_own_process: bool) -> None:
        """An embedded Chroma holds the interpreter's lock while it writes, and its whole graph in memory."""
        self._store, self._chroma, self._scheduler = store, chroma, scheduler
        self._process = Processes(1 if in_own_process else 0)
        self._job: Future[None] | None = None
        self._lock = threading.Lock()
        self._has_failed = False

    @property
    def has_much(self) -> bool:
        return self._chroma.progress().waiting >= _MUCH

    def keep_up(self) -> None:
        """It returns at once. A process has to load what was copied before, so the more that is, the more may wait."""
        if not self._is_running and not self._has_failed:
            copied, waiting = self._chroma.progress()
            if waiting >= max(_MUCH, copied // 4):
                self.start()

    def start(self) -> Future[None]:
        with self._lock:
            if self._job is None or self._job.done():
                self._job = self._scheduler.submit(self._copy())
            return self._job

    def catch_up(self, progress: Progress, *, insist: bool) -> Steps:
        """Unless it is to `insist`, much is left to the stage."""
        total = self._chroma.progress().waiting
        if total >= _MUCH:
            self.start()
        if self._is_running and not insist:
            return
        if job := self._job:
            yield from self._wait(job, progress, total)
            if insist and self._chroma.progress().waiting:  # what came after it began
                yield from self._wait(self.start(), progress, total)
        yield from self._chroma.sync(no_progress if job else progress, insist=insist)
        self._has_failed = False
        if job and total:
            progress("Indexing", total, total)

    def close(self) -> None:
        self._process.close()

    def _wait(self, job: Future[None], progress: Progress, total: int) -> Steps:
        while wait([job], _REPORT_SECONDS).not_done:
            progress("Indexing", max(0, total - self._chroma.progress().waiting), total)
            yield
        with self._lock:
            self._job = None if self._job is job else self._job
        job.result()

    @property
    def _is_running(self) -> bool:
        return (job := self._job) is not None and not job.done()

    def _copy(self) -> Steps:
        """A Chroma that fails holds up no other stage. `catch_up` tries again, and raises."""
        step = partial(_take_a_step, self._store.folder, os.getpid())
        try:
            while self._process.count and self._process.start(step)():
                yield
            if not self._process.count:
                yield from self._chroma.sync(no_progress, insist=False)
        except StoreError as error:
            _log.info("Chroma waits until the other work is done. %s", error)
            self._has_failed = True


def _take_a_step(folder: Path, parent: int) -> bool:
    """Whether there is another. Where no process could be started, the caller has a mirror of its own."""
    return os.getpid() != parent and any(True for _ in _mirror(folder).sync(no_progress, in_bulk=True))


@cache
def _mirror(folder: Path) -> ChromaMirror:
    """It lasts as long as the worker, which ends when it has been idle."""
    return ChromaMirror(Store(folder), None, on_behind=lambda: None)
