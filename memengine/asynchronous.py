"""`Memory` for asyncio: the same calls, run on threads."""

import asyncio
import contextvars
import copy
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from memengine.concurrency import generation
from memengine.config import Settings
from memengine.errors import StoreError
from memengine.locations import default_store
from memengine.memory import Memory
from memengine.model import arguments
from memengine.window.mailbox import Mailbox

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

_THREADS = 16


class _Opener:
    """One `Memory`, opened by the first thread that needs it. A forked child gets a lock and threads of its own."""

    def __init__(self, folder: Path, keywords: dict[str, Any]) -> None:
        self.folder = folder
        self._keywords = keywords
        self._locks: dict[int, threading.Lock] = {}
        self._threads: dict[int, ThreadPoolExecutor] = {}
        self._memory: Memory | None = None
        self._is_closed = False

    @property
    def _lock(self) -> threading.Lock:
        return self._locks.setdefault(generation(), threading.Lock())

    def threads(self) -> ThreadPoolExecutor:
        """Not the loop's: long flushes must not use up those, on which it resolves host names."""
        if generation() not in self._threads:
            self._threads.setdefault(generation(), ThreadPoolExecutor(_THREADS, "memengine-async"))
        return self._threads[generation()]

    def open(self) -> Memory:
        with self._lock:
            if self._is_closed:
                raise StoreError(f"The memory at {self.folder} is closed. Open a new AsyncMemory.")
            self._memory = self._memory or Memory(self.folder, **self._keywords)
            return self._memory

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._memory:
            self._memory.close()


class _Threaded(Generic[T]):
    def __init__(self, target: Callable[[], T], threads: Callable[[], ThreadPoolExecutor]) -> None:
        self._target, self._threads = target, threads

    async def _run(self, work: Callable[[T], R]) -> R:
        call = partial(contextvars.copy_context().run, lambda: work(self._target()))
        return await asyncio.get_running_loop().run_in_executor(self._threads(), call)


def _twin(method: Callable[Concatenate[T, P], R]) -> Callable[Concatenate[_Threaded[T], P], Coroutine[Any, Any, R]]:
    """A coroutine method with the arguments, the result and the docstring of `method`."""

    @wraps(method)
    async def twin(self: _Threaded[T], /, *given: P.args, **keywords: P.kwargs) -> R:
        return await self._run(lambda target: method(target, *given, **keywords))

    return twin


class AsyncMailbox(_Threaded[Mailbox]):
    """From `AsyncMemory.mailbox`."""

    status = _twin(Mailbox.status)
    read = _twin(Mailbox.read)
    mark_read = _twin(Mailbox.mark_read)


class AsyncMemory(_Threaded[Memory]):
    """A `Memory` whose calls are awaited. The store is opened by `async with`, or else by the first call.

    Cancelling a call stops the wait. Work that has begun goes on to its end.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        namespace: str = "default",
        config: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self._namespace, self._is_view = arguments.name("namespace", namespace), False
        folder = arguments.path("The store", default_store() if path is None else path).absolute()
        self._opener = _Opener(folder, {"namespace": namespace, "config": config, **settings})
        super().__init__(self._opener.open, self._opener.threads)

    add = _twin(Memory.add)
    remember = _twin(Memory.remember)
    facts = _twin(Memory.facts)
    edit = _twin(Memory.edit)
    mirror = _twin(Memory.mirror)
    rewind = _twin(Memory.rewind)
    history = _twin(Memory.history)
    pending = _twin(Memory.pending)
    ingest = _twin(Memory.ingest)
    export = _twin(Memory.export)
    flush = _twin(Memory.flush)
    recall = _twin(Memory.recall)
    ask = _twin(Memory.ask)
    search = _twin(Memory.search)
    context = _twin(Memory.context)
    briefing = _twin(Memory.briefing)
    fork = _twin(Memory.fork)
    sessions = _twin(Memory.sessions)
    messages = _twin(Memory.messages)
    summaries = _twin(Memory.summaries)
    namespaces = _twin(Memory.namespaces)
    session = _twin(Memory.session)
    message = _twin(Memory.message)
    locate = _twin(Memory.locate)
    summary = _twin(Memory.summary)
    window = _twin(Memory.window)
    llm = _twin(Memory.llm)
    expand = _twin(Memory.expand)
    stats = _twin(Memory.stats)
    forget = _twin(Memory.forget)
    purge = _twin(Memory.purge)
    reindex = _twin(Memory.reindex)
    doctor = _twin(Memory.doctor)
    backup = _twin(Memory.backup)

    @property
    def path(self) -> Path:
        return self._opener.folder.resolve()

    exists = staticmethod(Memory.exists)

    @property
    def settings(self) -> Settings:
        return self.sync.settings

    @property
    def namespace(self) -> str:
        return self._namespace

    @property
    def sync(self) -> Memory:
        """The `Memory` underneath, for code that takes one. Outside `async with`, this may have to open it."""
        return self._target()

    def scoped(self, namespace: str) -> Self:
        """A view of another namespace that shares the model, connections and threads. Closing it closes nothing."""
        view = copy.copy(self)
        view._namespace, view._is_view = arguments.name("namespace", namespace), True
        view._target = lambda: self._opener.open().scoped(namespace)
        return view

    def mailbox(self, session: str) -> AsyncMailbox:
        """The tombstones of all that has left a session's windows."""
        arguments.name("session", session)
        return AsyncMailbox(lambda: self._target().mailbox(session), self._threads)

    async def close(self) -> None:
        """Let go of the store. Work that is still pending is taken up by the next opener."""
        if not self._is_view:
            # Not on our own threads, which may all be waiting for the work that closing ends.
            await asyncio.shield(asyncio.to_thread(self._opener.close))

    async def __aenter__(self) -> Self:
        await self._run(lambda memory: None)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncMemory({str(self._opener.folder)!r}, namespace={self._namespace!r})"
