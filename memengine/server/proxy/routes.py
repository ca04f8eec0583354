"""The proxy's routes: what memory does before a request goes upstream, and after its reply."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from urllib.parse import quote, unquote
from weakref import WeakValueDictionary

from fastapi import APIRouter, Request, Response

from memengine.errors import BudgetTooSmallError, ConflictError, InvalidInputError
from memengine.memory import Memory
from memengine.server import limits
from memengine.server.errors import log_failure
from memengine.server.proxy.conversation import Conversation
from memengine.server.proxy.prompt import Budgets, Counter, Prompt
from memengine.server.proxy.reply import Reply
from memengine.server.proxy.turns import Chat, Turn, instructions_of, turns_of
from memengine.server.proxy.upstream import Upstream
from memengine.server.service import Service, chosen_namespace, header_name, key_of

T = TypeVar("T")

SESSION_HEADER, RECALL_HEADER, WINDOW_HEADER = "X-Memengine-Session", "X-Memengine-Recall", "X-Memengine-Window"


@dataclass(frozen=True)
class _Prepared:
    conversation: Conversation
    body: bytes
    headers: dict[str, str]
    """For the reply."""
    is_archived: bool


class Proxy:
    def __init__(self, service: Service, budgets: Budgets) -> None:
        self._service, self._budgets = service, budgets
        self._upstream = Upstream(service.memory.settings)
        self.client = self._upstream.client
        self._count = Counter(service.memory.settings.token_counter)
        self._archiving: set[asyncio.Task[None]] = set()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def routes(self) -> APIRouter:
        """They are not in the OpenAPI document: their shape is the upstream's."""
        router = APIRouter(include_in_schema=False)
        router.add_api_route("/v1/chat/completions", self._complete, methods=["POST"])
        router.add_api_route("/v1/models", self._models)
        router.add_api_route("/v1/models/{model:path}", self._models)
        return router

    async def _models(self, request: Request) -> Response:
        parts = unquote(request.path_params.get("model", "")).split("/")
        if {".", ".."}.intersection(parts):
            raise InvalidInputError("A model's name has no part '.' or '..'. /v1/models lists the names.")
        return self._upstream.relay(request, "/".join(["models", *(quote(part, ":@") for part in parts if part)]))

    async def _complete(self, request: Request) -> Response:
        self._upstream.require()
        namespace, session = (
            chosen_namespace(request, self._service.memory.namespace),
            header_name(request, SESSION_HEADER),
        )
        body, writes = await request.body(), not key_of(request).read_only
        prepared = await self._try(namespace, partial(self._prepare, raw=body, session=session, writes=writes))
        if not prepared:
            return self._upstream.relay(request, "chat/completions", body, {RECALL_HEADER: "error; tokens=0"})
        if writes and not prepared.is_archived:  # while the upstream thinks; a recall would wait for their vectors
            self._archiving.add(
                task := asyncio.create_task(self._try(namespace, lambda _: prepared.conversation.archive()))
            )
            task.add_done_callback(self._archiving.discard)
        named = {SESSION_HEADER: quote(prepared.conversation.session)} if writes else {}
        watch = (
            partial(_Recorder, partial(self._archive, namespace, prepared.conversation), self._failed)
            if writes
            else None
        )
        return self._upstream.relay(request, "chat/completions", prepared.body, prepared.headers | named, watch)

    def _prepare(self, memory: Memory, *, raw: bytes, session: str | None, writes: bool) -> _Prepared:
        body = _chat_request(raw)
        turns = turns_of(body["messages"])
        prompt = Prompt(body, turns, self._budgets, self._count)
        conversation = Conversation.find(memory, turns, instructions_of(body["messages"]), session)
        if writes:
            conversation.take_back()
        start = conversation.start() if prompt.fits else self._shorten(prompt, conversation, writes)
        try:
            found = prompt.recall(conversation, start)
        except Exception:
            if writes and prompt.fits:
                conversation.archive()
            raise
        is_changed = prompt.messages is not body["messages"]
        recalled = f"{found.status}; tokens={found.tokens}" if found else "skipped; tokens=0"
        headers = {RECALL_HEADER: recalled, WINDOW_HEADER: prompt.window}
        return _Prepared(
            conversation,
            json.dumps(body | {"messages": prompt.messages}).encode() if is_changed else raw,
            headers,
            not prompt.fits,
        )

    def _shorten(self, prompt: Prompt, conversation: Conversation, writes: bool) -> str | None:
        if writes:
            conversation.archive()
            try:
                return prompt.shorten(conversation)
            except (BudgetTooSmallError, ConflictError) as error:
                self._failed("A request has no window within --max-tokens, and goes on without its oldest turns", error)
        return prompt.drop_oldest(conversation)

    async def _archive(self, namespace: str, conversation: Conversation, reply: Turn) -> None:
        await self._try(namespace, lambda memory: conversation.archive_reply(reply))

    async def _try(self, namespace: str, call: Callable[[Memory], T]) -> T | None:
        """A namespace's calls take turns. What is left undone is made up for by the client's next request."""
        lock = self._locks.setdefault(namespace, asyncio.Lock())

        def release(ended: asyncio.Future[T]) -> None:
            lock.release()
            if is_abandoned and not ended.cancelled() and isinstance(error := ended.exception(), Exception):
                log_failure("Memory failed after its request had gone on", error)

        is_abandoned = False
        try:
            async with asyncio.timeout(limits.MEMORY_SECONDS):
                await lock.acquire()
                (running := self._service.run("proxy", namespace, call)).add_done_callback(release)
                return await asyncio.shield(running)
        except Exception as error:  # noqa: BLE001 - logged; the client's request must go through
            is_abandoned = True
            self._failed("Memory failed, and a request goes on without it", error)
            return None

    def _failed(self, what: str, error: Exception) -> None:
        self._service.metrics.memory_failures.inc()
        log_failure(what, error)


class _Recorder:
    """Archives a reply before its last bytes go out, so that the client's next request finds it."""

    def __init__(
        self, archive: Callable[[Turn], Awaitable[None]], failed: Callable[[str, Exception], None], is_stream: bool
    ) -> None:
        self._archive, self._failed = archive, failed
        self._reply: Reply | None = Reply(is_stream=is_stream)

    async def __call__(self, chunk: bytes) -> None:
        try:
            turn = self._reply and self._reply.feed(chunk)
            is_said = bool(turn and (turn.text or turn.calls))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            self._reply = None
            self._failed("A reply is not in OpenAI's shape, and is not archived", error)
        else:
            if turn and is_said:
                await self._archive(turn)


def _chat_request(raw: bytes) -> Chat:
    body = json.loads(raw)
    messages = body.get("messages") if isinstance(body, dict) else None
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages) or not turns_of(messages):
        raise InvalidInputError("The request has no turns.")
    return dict(body)
