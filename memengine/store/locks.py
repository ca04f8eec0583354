"""Locks that every thread and process of a store share. The system releases them when their holder dies."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from memengine.errors import StoreError

_POLL_SECONDS = 0.01
_FRONT_POLL_SECONDS = 0.001
_EAGER_SECONDS = 0.05  # after this, the one at the front asks as seldom as the rest
_QUIET_SECONDS = 30
_log = logging.getLogger(__name__)


class BusyError(StoreError):
    """A caller with little time did not get its turn."""


def lock(folder: Path, name: str) -> FileLock:
    return FileLock(folder / f"{name}.lock", mode=0o600)


class Turns:
    """A lock that starves nobody.

    A file lock goes to whoever asks first after its release, which is the one who released it.
    Passing through a second lock lets the others in.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._queue, self._lock = lock(folder, f"{name}-queue"), lock(folder, name)

    @contextmanager
    def take(self, patience: float | None = None) -> Iterator[None]:
        """Waits for as long as it takes, or raises `BusyError` after `patience` seconds."""
        deadline = None if patience is None else time.monotonic() + patience
        with ExitStack() as held:
            with self._holding(self._queue, _POLL_SECONDS, deadline):
                held.enter_context(self._holding(self._lock, _FRONT_POLL_SECONDS, deadline))
            yield

    @contextmanager
    def _holding(self, wanted: FileLock, poll: float, deadline: float | None) -> Iterator[None]:
        try:
            self._acquire(wanted, poll, deadline)
        except OSError as error:
            raise StoreError(
                f"Cannot lock {wanted.lock_file}: {error.strerror}. Check the disk's free space and the "
                "folder's permissions."
            ) from error
        try:
            yield
        finally:
            wanted.release()

    def _acquire(self, wanted: FileLock, poll: float, deadline: float | None) -> None:
        if _gets(wanted, _EAGER_SECONDS, poll):
            return
        if _gets(wanted, _QUIET_SECONDS if deadline is None else max(0, deadline - time.monotonic()), _POLL_SECONDS):
            return
        if deadline is not None:
            raise BusyError(f"Another caller holds {self._lock.lock_file}. Try again when it is done.")
        _log.warning("Still waiting for the thread or process that holds %s.", self._lock.lock_file)
        wanted.acquire(poll_interval=_POLL_SECONDS)


def _gets(wanted: FileLock, seconds: float, poll: float) -> bool:
    try:
        wanted.acquire(seconds, poll)
    except Timeout:
        return False
    return True
