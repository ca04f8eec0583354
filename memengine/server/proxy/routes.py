"""The proxy's routes: what memory does before a request goes upstream, and after its reply."""

import asyncio
import json
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request, Response

from memengine.errors import BudgetTooSmallError, InvalidInputError
from memengine.memory import Memory
from memengine.server import limits
from memengine.server.errors import log_failure
from memengine.server.proxy.conversation import Conversation
from memengine.server.proxy.prompt import Budgets, Counter, Prompt
from memengine.server.proxy.reply import Reply
from memengine.server.proxy.turns import Chat, Turn, turns_of
from memengine.server.proxy.upstream import Upstream
from memengine.server.service import Service, chosen_namespace, header_name, key_of

T = TypeVar("T")

SESSION_HEADER, RECALL_HEADER = "X-Memengine-Session", "X-Memengine-Recall"
_LOCKS = 256


@dataclass(frozen=True)
class _Prepared:
    conversation: Conversation
    body: bytes | None
    """None if the client's own goes as it is."""
    recalled: str


class Proxy:
    def __init__(self, service: Service, budgets: Budgets) -> None:
        self._service, self._budgets = service, budgets
        self._upstream = Upstream(service.memory.settings)
        self.client = self._upstream.client
        self._count = Counter(service.memory.settings.token_counter)
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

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
        headers = {RECALL_HEADER: prepared.recalled if prepared else "error; tokens=0"}
        if not prepared or not writes:
            return self._upstream.relay(request, "chat/completions", (prepared and prepared.body) or body, headers)
        headers[SESSION_HEADER] = quote(prepared.conversation.session)
        watch = partial(_Recorder, partial(self._archive, namespace, prepared.conversation), self._failed)
        return self._upstream.relay(request, "chat/completions", prepared.body or body, headers, watch)

    def _prepare(self, memory: Memory, *, raw: bytes, session: str | None, writes: bool) -> _Prepared:
        body = _chat_request(raw)
        turns = turns_of(body["messages"])
        prompt = Prompt(body, turns, self._budgets, self._count)
        with self._lock(memory):
            conversation = Conversation.find(memory, turns, session)
            start = conversation.first_id
            if writes:
                conversation.take_back()
            if writes and not prompt.fits:
                conversation.archive()
                try:
                    start = prompt.shorten(conversation)
                except BudgetTooSmallError as error:
                    self._failed("A request goes on whole, as no window of it fits --max-tokens", error)
                    start = conversation.first_id
            try:
                found = prompt.recall(conversation, start)  # first, as it would wait for new turns to be embedded
            finally:
                if writes and prompt.fits:
                    conversation.archive()
        changed = (
            None if prompt.messages is body["messages"] else json.dumps(body | {"messages": prompt.messages}).encode()
        )
        return _Prepared(
            conversation, changed, f"{found.status}; tokens={found.tokens}" if found else "skipped; tokens=0"
        )

    async def _archive(self, namespace: str, conversation: Conversation, reply: Turn) -> None:
        def archive(memory: Memory) -> None:
            with self._lock(memory):
                conversation.archive_reply(reply)

        await self._try(namespace, archive)

    async def _try(self, namespace: str, call: Callable[[Memory], T]) -> T | None:
        """What is left undone is made up for by the client's next request, which has the same turns."""
        try:
            return await asyncio.wait_for(self._service.run("proxy", namespace, call), limits.MEMORY_SECONDS)
        except Exception as error:  # noqa: BLE001 - logged; the client's request must go through
            self._failed("Memory failed, and a request goes on without it", error)
            return None

    def _failed(self, what: str, error: Exception) -> None:
        self._service.metrics.memory_failures.inc()
        log_failure(what, error)

    def _lock(self, memory: Memory) -> threading.Lock:
        return self._locks[hash(memory.namespace) % _LOCKS]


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
