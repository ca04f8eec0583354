"""Passing a request to the server that `llm_base_url` names, and its reply back as it comes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from memengine.config import Settings
from memengine.errors import NoLLMError
from memengine.llm.server import Endpoint
from memengine.server import limits
from memengine.server.errors import UpstreamError

Watcher = Callable[[bytes], Awaitable[None]]
"""Is shown each piece of a successful reply before the client gets it, and at the end no bytes."""

# All others stay here: the client's key and cookies, and whatever could choose another account or server.
_SENT = ("accept", "user-agent", "openai-beta", "idempotency-key", "x-request-id", "traceparent", "x-title")
_NOT_RETURNED = (
    *("connection", "keep-alive", "transfer-encoding", "upgrade", "trailer", "content-length", "content-encoding"),
    *("date", "server", "set-cookie", "location", "alt-svc", "strict-transport-security", "content-security-policy"),
)
_CONNECT_SECONDS, _READ_SECONDS = 10, 600  # OpenAI's own clients wait as long


class Upstream:
    def __init__(self, settings: Settings) -> None:
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
        self._endpoint = (
            Endpoint("", settings.llm_base_url, key, from_environment=False) if settings.llm_base_url else None
        )
        self.client = httpx.AsyncClient(
            timeout=httpx.Timeout(max(_READ_SECONDS, settings.llm_timeout), connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=limits.REQUESTS),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # all clients share it
        )

    def require(self) -> Endpoint:
        if self._endpoint is None:
            raise NoLLMError(
                "The proxy has no upstream. Start the server with MEMENGINE_LLM_BASE_URL, such as "
                "https://api.openai.com/v1, and that server's key in MEMENGINE_LLM_API_KEY."
            )
        return self._endpoint

    def relay(
        self,
        request: Request,
        path: str,
        body: bytes | None = None,
        added: Mapping[str, str] | None = None,
        watch: Callable[[bool], Watcher] | None = None,
    ) -> Response:
        """`added` are headers for the reply. `watch` is told whether the reply is a stream of events."""
        endpoint = self.require()
        headers = {name: value for name in _SENT if (value := request.headers.get(name, "")) and value.isascii()}
        if body is not None:
            headers["content-type"] = "application/json"
        if endpoint.key:
            headers |= {"api-key": endpoint.key} if endpoint.is_azure else {"authorization": f"Bearer {endpoint.key}"}
        url = f"{endpoint.base_url}/{path}"
        outgoing = self.client.build_request(request.method, url, params=endpoint.query, content=body, headers=headers)
        return _Relay(self.client, endpoint, outgoing, added or {}, watch)


class _Relay(Response):
    def __init__(
        self,
        client: httpx.AsyncClient,
        endpoint: Endpoint,
        outgoing: httpx.Request,
        added: Mapping[str, str],
        watch: Callable[[bool], Watcher] | None,
    ) -> None:
        self._client, self._endpoint, self._outgoing, self._added, self._watch = (
            client,
            endpoint,
            outgoing,
            added,
            watch,
        )
        self.background = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A client that leaves cancels the request, whether or not its reply has begun."""
        passing, leaving = asyncio.ensure_future(self._pass(send)), asyncio.ensure_future(_left(receive))
        try:
            await asyncio.wait([passing, leaving], return_when=asyncio.FIRST_COMPLETED)
            if passing.done():
                passing.result()
        except httpx.HTTPError as error:
            cause = self._endpoint.scrub(str(error)) or type(error).__name__
            raise UpstreamError(f"The upstream server failed: {cause}. Check it, and llm_base_url.") from None
        finally:
            leaving.cancel()
            passing.cancel()

    async def _pass(self, send: Send) -> None:
        reply = await self._client.send(self._outgoing, stream=True)
        try:
            if reply.is_redirect:
                raise UpstreamError(f"The upstream server redirects ({reply.status_code}). Correct llm_base_url.")
            is_stream = reply.headers.get("content-type", "").startswith("text/event-stream")
            watcher = self._watch(is_stream) if self._watch and reply.is_success else _unwatched
            await (self._stream if is_stream and reply.is_success else self._whole)(reply, watcher, send)
        finally:
            await reply.aclose()

    async def _stream(self, reply: httpx.Response, watcher: Watcher, send: Send) -> None:
        await self._start(reply, {"X-Accel-Buffering": "no"}, send)
        async for chunk in reply.aiter_bytes():
            await watcher(chunk)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await watcher(b"")
        await send({"type": "http.response.body"})

    async def _whole(self, reply: httpx.Response, watcher: Watcher, send: Send) -> None:
        body = await reply.aread()
        if not reply.is_success:  # some servers quote the key that they refuse
            body = self._endpoint.without_secrets(body.decode("latin-1")).encode("latin-1")
        for chunk in (body, b"") if body else ():
            await watcher(chunk)
        await self._start(reply, {"Content-Length": str(len(body))}, send)
        await send({"type": "http.response.body", "body": body})

    async def _start(self, reply: httpx.Response, more: Mapping[str, str], send: Send) -> None:
        headers = [(name.lower(), value) for name, value in reply.headers.raw if _is_returned(name.decode().lower())]
        headers += [(name.lower().encode(), value.encode()) for name, value in {**self._added, **more}.items()]
        await send({"type": "http.response.start", "status": reply.status_code, "headers": headers})


def _is_returned(name: str) -> bool:
    return name not in _NOT_RETURNED and not name.startswith(("access-control-", "x-memengine-", "x-accel-"))


async def _unwatched(chunk: bytes) -> None:
    pass


async def _left(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
