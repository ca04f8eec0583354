"""Filling Chroma as a stage of its own, beside the others and behind a purge."""

import logging
import os
import threading
from concurrent.futures import Future
from functools import cache, partial
from logging.handlers import BufferingHandler
from pathlib import Path

from memengine.errors import MemengineError
from memengine.index.chroma.mirror import ChromaMirror
from memengine.jobs.scheduler import Scheduler, Steps, awaiting
from memengine.model.results import Progress, no_progress
from memengine.store import Store
from memengine.workers import Processes, to_finish

_MUCH = 10_000  # vectors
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

    def catch_up(self, progress: Progress, *, insist: bool, is_awaited: bool = True) -> Steps:
        """Background work leaves a large copy to the stage."""
        total = self._chroma.progress().waiting
        if total >= _MUCH:
            self.start()
        if self._is_running and not is_awaited:
            return
        if was_used := is_awaited and self._job is not None:
            for _ in range(2):  # the second time, for what came after the job had begun
                for _ in awaiting([self.start()]):
                    progress("Indexing", max(0, total - self._chroma.progress().waiting), total)
                    yield
        yield from self._chroma.sync(no_progress if was_used else progress, insist=insist)
        with self._lock:
            self._job, self._has_failed = self._job if self._is_running else None, False
        if was_used and total:
            progress("Indexing", total, total)

    def close(self) -> None:
        self._process.close()

    @property
    def _is_running(self) -> bool:
        return (job := self._job) is not None and not job.done()

    def _copy(self) -> Steps:
        """A Chroma that fails holds up no other stage. `catch_up` tries again, and raises."""
        step, has_more = partial(_take_a_step, self._store.folder, os.getpid()), True
        try:
            while has_more and self._process.count:
                has_more, warnings = self._process.start(step)()
                for warning in warnings:
                    _log.warning("%s", warning)
                yield
            if not self._process.count:
                yield from self._chroma.sync(no_progress, insist=False)
        except Exception as error:  # noqa: BLE001 - nobody waits here
            level = logging.INFO if isinstance(error, MemengineError) else logging.WARNING
            _log.log(level, "Chroma waits for the end of a flush. %s", error)
            self._has_failed = True


def _take_a_step(folder: Path, parent: int) -> tuple[bool, list[str]]:
    """Whether there is another, and its warnings. A step that was cut short would cost the whole copy."""
    if os.getpid() == parent:  # no process could be started, and the caller has a mirror of its own
        return False, []
    logging.getLogger("memengine").handlers = [heard := BufferingHandler(1_000)]
    with to_finish:
        has_more = any(True for _ in _mirror(folder).sync(no_progress, in_bulk=True))
    return has_more, [record.getMessage() for record in heard.buffer]


@cache
def _mirror(folder: Path) -> ChromaMirror:
    """It lasts as long as the worker, which ends when it has been idle."""
    return ChromaMirror(Store(folder), None, on_behind=lambda: None)
