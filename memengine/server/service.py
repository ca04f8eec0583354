"""What all routes share: the memory, the threads that call it, and who may do what."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, TypeVar
from urllib.parse import unquote

from starlette.requests import Request

from memengine.errors import InvalidInputError
from memengine.memory import Memory
from memengine.server import limits
from memengine.server.errors import BusyError, ForbiddenError
from memengine.server.keys import Key, Keys
from memengine.server.metrics import MeteredMemory, Metrics

T = TypeVar("T")

Pool = Literal["reads", "writes", "proxy", "waits"]
"""Apart, so that writers who wait for a purge, or callers who wait for a flush or an LLM, hold up no recall."""
_THREADS: dict[Pool, int] = {"reads": 4, "writes": 2, "proxy": 8, "waits": 16}
NAMESPACE_HEADER = "X-Memengine-Namespace"


class Service:
    def __init__(self, memory: MeteredMemory) -> None:
        self.memory, self.keys, self.metrics = memory, Keys(memory.path), Metrics()
        memory.on_recall = self.metrics.count
        self._pools = {name: ThreadPoolExecutor(count, f"memengine-{name}") for name, count in _THREADS.items()}
        self._transfers = 0

    def run(self, pool: Pool, namespace: str | None, call: Callable[[Memory], T]) -> asyncio.Future[T]:
        """With no namespace, on the whole store. Cancelling stops only a call that has not begun."""

        def in_thread() -> T:
            return call(self.memory if namespace is None else self.memory.scoped(namespace))

        return asyncio.get_running_loop().run_in_executor(self._pools[pool], in_thread)

    @contextmanager
    def transfer(self) -> Iterator[None]:
        if self._transfers >= limits.TRANSFERS:
            raise BusyError(f"{limits.TRANSFERS} imports, exports or repairs are under way. Try again when one ends.")
        self._transfers += 1
        try:
            yield
        finally:
            self._transfers -= 1

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(wait=False, cancel_futures=True)


def key_of(request: Request) -> Key:
    key: Key = request.state.key
    return key


def permit(request: Request, namespace: str | None, *, writes: bool) -> None:
    """With no namespace, for the whole store."""
    key = key_of(request)
    if key.namespace not in (None, namespace):
        raise ForbiddenError(f"This key reaches only the namespace {key.namespace!r}. Name that, or use another key.")
    if writes and key.read_only:
        raise ForbiddenError("This key is read-only. `memengine keys create` makes one that may write.")


def chosen_namespace(request: Request, default: str) -> str:
    """For the routes that have none in their path: the header's, or else the key's."""
    namespace = header_name(request, NAMESPACE_HEADER) or key_of(request).namespace or default
    permit(request, namespace, writes=False)
    return namespace


def header_name(request: Request, header: str) -> str | None:
    if (given := request.headers.get(header)) == "":  # users whose id is missing must not share one memory
        raise InvalidInputError(f"{header} is empty. Give a name, or leave the header out.")
    return given and decoded_name(header, given)


def decoded_name(what: str, given: str) -> str:
    """From a path or a header, where it is percent-encoded or plain UTF-8."""
    try:
        name = unquote(given.encode("latin-1").decode(), errors="strict")
    except UnicodeError:
        raise InvalidInputError(f"{what} is not UTF-8. Percent-encode it, as encodeURIComponent does.") from None
    if len(name) > limits.NAME_LENGTH:
        raise InvalidInputError(f"{what} has over {limits.NAME_LENGTH} characters. Give a shorter name.")
    return name
