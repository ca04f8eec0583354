"""The MCP server behind `memengine mcp`. It owns its process: standard input and output, and when it ends."""

import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NoReturn, TextIO

from memengine.concurrency import in_thread
from memengine.errors import InvalidInputError, MemengineError, from_extra
from memengine.integrations.mcp_tools import Access, OnMemory, tool_server
from memengine.memory import Memory
from memengine.model.recalled import CLOSING, OPENING
from memengine.tools.call import Call

with from_extra("mcp"):
    import anyio
    from mcp.server import Server
    from mcp.server.stdio import stdio_server

__all__: list[str] = []

_GRACE_SECONDS = 1.5  # clients allow about two before they kill
_log = logging.getLogger(__name__)


class _Opening:
    """The store is opened on a thread, so that neither a migration nor a model holds up the handshake."""

    def __init__(self, open_memory: Callable[[], Memory]) -> None:
        self._open_memory = open_memory
        self._opening: Future[Memory] = in_thread(self._open)

    async def run(self, call: Callable[[Memory], str], writes: bool) -> str:
        if self._opening.done() and self._opening.exception():  # its cause may have been fixed since
            self._opening = in_thread(self._open)
        return await anyio.to_thread.run_sync(lambda: call(self._opening.result()), abandon_on_cancel=True)

    def close(self) -> None:
        if not self._opening.exception():
            self._opening.result().close()

    def _open(self) -> Memory:
        try:
            return self._open_memory()
        except MemengineError as error:
            _log.warning("The memory cannot be opened, so each call will fail. %s", error)
            raise


def serve(open_memory: Callable[[], Memory], *, session: str, read_only: bool) -> NoReturn:
    """Answer on standard input and output until the input ends, and then end the process."""
    wire = _take_stdout()
    opening = _Opening(open_memory)
    anyio.run(_answer, tool_server(lambda request: OnMemory(read_only, opening.run, session, is_local=True)), wire)
    closing = in_thread(opening.close)
    if wait([closing], _GRACE_SECONDS).done:
        closing.result()
    # A model that is loading cannot be interrupted, and an orderly exit would wait for it. All that was acknowledged
    # is on disk, and the next opener takes up the rest.
    sys.stderr.flush()
    os._exit(0)


def relay(call_tool: Callable[[str, object], tuple[str, bool]], *, read_only: bool) -> NoReturn:
    """As `serve`, for tools that a server runs. `call_tool` gives a reply's text, and whether it is an error."""

    class Relayed(Access):
        async def run_tool(self, call: Call) -> str:
            arguments = call.model_dump(exclude_unset=True)
            text, is_error = await anyio.to_thread.run_sync(call_tool, call.name, arguments, abandon_on_cancel=True)
            if is_error:
                raise InvalidInputError(
                    text.removeprefix(OPENING).removesuffix(CLOSING).strip().removeprefix("Error: ")
                )
            return text

    anyio.run(_answer, tool_server(lambda request: Relayed(read_only)), _take_stdout())
    os._exit(0)


async def _answer(server: Server[Any], wire: TextIO) -> None:
    async with stdio_server(stdout=anyio.wrap_file(wire)) as (requests, replies):
        await server.run(requests, replies, server.create_initialization_options())


def _take_stdout() -> TextIO:
    """From here on, whatever else is printed goes to standard error.

    The SDK diverts the descriptor only while it serves, and our threads run before and after that.
    """
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wire
