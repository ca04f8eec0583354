"""Replies that take long: progress while a call runs, and bytes on their way to or from its thread."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, suppress
from typing import Any

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from memengine.memory import Memory
from memengine.model.results import Progress
from memengine.server import limits
from memengine.server.errors import described
from memengine.server.service import Service

JSON_LINES = "application/x-ndjson"
PROGRESS_RESPONSE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": f'With `Accept: {JSON_LINES}`, lines of {{"stage", "done", "total"}}, and then one with '
        '"result" or "error".',
        "content": {JSON_LINES: {"schema": {"type": "string"}}},
    }
}
_REPORT_SECONDS = 0.25


def reply(result: BaseModel | None) -> Response:
    return Response(result.model_dump_json(), media_type="application/json") if result else Response(status_code=204)


class Job:
    """One long call. It goes on to its end if the client leaves."""

    def __init__(self, service: Service, namespace: str | None, *, is_transfer: bool) -> None:
        self._service, self._namespace, self._is_transfer = service, namespace, is_transfer
        self._stages: dict[str, tuple[int, int]] = {}

    def start(self, call: Callable[[Memory], Any]) -> asyncio.Future[Any]:
        held = ExitStack()
        if self._is_transfer:
            held.enter_context(self._service.transfer())
        running = self._service.run("waits", self._namespace, call)
        running.add_done_callback(lambda _: held.close())
        return running

    async def respond(
        self, request: Request, call: Callable[[Memory, Progress], BaseModel | None], upload: "Upload | None" = None
    ) -> Response:
        running = self.start(lambda memory: call(memory, self._note))
        if upload:  # until it is whole, a fault can still get its own status
            await asyncio.wait([running, upload.ended], return_when=asyncio.FIRST_COMPLETED)
        if JSON_LINES in request.headers.get("accept", "") and not (running.done() and running.exception()):
            return StreamingResponse(self._lines(running), media_type=JSON_LINES)
        return reply(await asyncio.shield(running))

    def _note(self, stage: str, done: int, total: int) -> None:
        self._stages[stage] = done, total

    async def _lines(self, running: asyncio.Future[BaseModel | None]) -> AsyncIterator[str]:
        told: dict[str, tuple[int, int]] = {}
        while True:
            is_done = bool((await asyncio.wait([running], timeout=_REPORT_SECONDS))[0])
            stages = dict(self._stages)
            for stage, (done, total) in stages.items():
                if told.get(stage) != (done, total):
                    yield json.dumps({"stage": stage, "done": done, "total": total}) + "\n"
            told = stages
            if is_done:
                break
        if isinstance(error := running.exception(), Exception):
            yield described(error)[1].model_dump_json() + "\n"
        else:
            yield f'{{"result":{result.model_dump_json() if (result := running.result()) else "null"}}}\n'


class Upload(io.RawIOBase):
    """A request's body as a file, for another thread to read."""

    def __init__(self, request: Request, name: str) -> None:
        self.name = name
        self._loop, self._chunks, self._left = asyncio.get_running_loop(), request.stream(), memoryview(b"")
        self.ended: asyncio.Future[None] = self._loop.create_future()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left and not self.ended.done():
            self._left = memoryview(asyncio.run_coroutine_threadsafe(self._next(), self._loop).result())
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size

    async def _next(self) -> bytes:
        if not (chunk := await anext(self._chunks)):
            self.ended.set_result(None)
        return chunk


class Download(io.RawIOBase):
    """A file that another thread writes, and a reply's body. The writer waits for the client."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue(maxsize=4)
        self._is_abandoned = False

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self._is_abandoned:
            raise ClientDisconnect
        try:
            asyncio.run_coroutine_threadsafe(self._chunks.put(bytes(data)), self._loop).result(2 * limits.IDLE_SECONDS)
        except TimeoutError:
            raise ClientDisconnect from None
        return len(data)

    async def body(self, writing: asyncio.Future[Any]) -> AsyncIterator[bytes]:
        """Raises what the writer did, so that a client never takes a part for the whole."""
        try:
            while not (writing.done() and self._chunks.empty()):
                chunk = asyncio.ensure_future(self._chunks.get())
                await asyncio.wait([chunk, writing], return_when=asyncio.FIRST_COMPLETED)
                if not chunk.cancel():
                    yield chunk.result()
            writing.result()
        finally:
            self._is_abandoned = True
            writing.add_done_callback(_collect)
            with suppress(asyncio.QueueEmpty):
                self._chunks.get_nowait()  # frees a writer that waits for room


def _collect(ended: asyncio.Future[Any]) -> None:
    """Its error was raised in the reply, or is that the client has left."""
    if not ended.cancelled():
        ended.exception()
