"""Locks that every thread and process of a store share. The system releases them when their holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from memengine.concurrency import at_fork, no_fork
from memengine.errors import StoreError
from memengine.store.sql import UnwritableError, is_unwritable

_POLL_SECONDS = 0.005


class BusyError(StoreError):
    """A caller with little time did not get its turn."""


class FairFileLock:
    """A lock that starves nobody.

    A file lock goes to whoever asks first after its release, which is the one who released it.
    Passing through a second lock lets the others in.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._queue, self._lock = folder / f"{name}-queue.lock", folder / f"{name}.lock"

    @contextmanager
    def take(self, timeout: float | None = None) -> Iterator[None]:
        """Waits for as long as it takes, or raises `BusyError` after `timeout` seconds."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with ExitStack() as held:
            try:
                with _holding(self._queue, deadline):
                    held.enter_context(_holding(self._lock, deadline))
            except (TimeoutError, BlockingIOError):
                raise BusyError(f"Another caller holds {self._lock}. Try again when it is done.") from None
            except OSError as error:
                raise (UnwritableError if is_unwritable(error) else StoreError)(
                    f"Cannot lock {self._lock}: {error.strerror}. Check the disk's free space and the "
                    "folder's permissions."
                ) from error
            yield


if sys.platform == "win32":
    from filelock import FileLock

    @contextmanager
    def _holding(path: Path, deadline: float | None) -> Iterator[None]:
        seconds = -1 if deadline is None else max(0, deadline - time.monotonic())
        with FileLock(path).acquire(seconds, _POLL_SECONDS):
            yield

else:
    import fcntl

    _descriptors: set[int] = set()

    @contextmanager
    def _holding(path: Path, deadline: float | None) -> Iterator[None]:
        # `FileLock` polls, and a crowd of pollers takes the processor from the one that they are waiting for.
        with no_fork():
            _descriptors.add(descriptor := os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        process = os.getpid()
        try:
            if os.fstat(descriptor).st_mode & 0o077:
                os.fchmod(descriptor, 0o600)
            _acquire(descriptor, deadline)
            yield
        finally:
            if process == os.getpid():
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child that was just forked may not have closed its copy yet
                _descriptors.remove(descriptor)
                os.close(descriptor)

    def _close_inherited() -> None:
        """A lock lasts while any copy of its descriptor is open, so a child's would outlive a killed parent."""
        while _descriptors:
            os.close(_descriptors.pop())

    at_fork(in_child=_close_inherited)

    def _acquire(descriptor: int, deadline: float | None) -> None:
        while deadline is not None and time.monotonic() < deadline:
            try:
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(_POLL_SECONDS)
        return fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if deadline is None else fcntl.LOCK_NB))
