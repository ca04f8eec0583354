"""What every request passes before its route: Host, Origin, the key, and the limits on size and number."""

import asyncio
import logging
import re
import time
from collections.abc import Collection
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memengine.server import inspector, limits
from memengine.server.errors import BusyError, ForbiddenError, TooLargeError, UnauthorizedError, error_response
from memengine.server.service import Service

_AUTHORITY = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[\w.-]+?)\.?)(?::\d+)?")
_UPLOAD = re.compile(r"/v1/namespaces/[^/]+/ingest")
_ALWAYS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_log = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Sites:
    """The names that the server answers to, and the web pages that may call it."""

    def __init__(self, bound: str, hosts: Collection[str] = (), origins: Collection[str] = ()) -> None:
        self._takes_addresses = not is_loopback(bound)
        self._hosts = {_host_of(each) or each for each in (bound, *hosts)}
        self.origins = [each.lower().removesuffix("/") for each in origins]

    def check(self, headers: Headers) -> None:
        authority, origin = headers.get("host", "").lower(), headers.get("origin")
        host = _host_of(authority)
        # A page can point its own name at this machine (DNS rebinding), but cannot pose as an address.
        if not (host in self._hosts or is_loopback(host) or (self._takes_addresses and _is_address(host))):
            raise ForbiddenError(f"This server does not answer to the host {host!r:.80}. Name it with --allow-host.")
        if origin is not None and origin.lower() not in (f"http://{authority}", f"https://{authority}", *self.origins):
            raise ForbiddenError(f"Pages of {origin!r:.80} may not call this server. Name it with --allow-origin.")


def _host_of(authority: str) -> str:
    found = _AUTHORITY.fullmatch(authority.lower())
    return (found["address"] or found["name"]) if found else ""


def _is_address(host: str) -> bool:
    return re.fullmatch(r"\d+(?:\.\d+){3}|[0-9a-f.]*:[0-9a-f:.]+", host) is not None


class Guard:
    def __init__(self, app: ASGIApp, service: Service, sites: Sites) -> None:
        self._app, self._service, self._sites = app, service, sites
        self.requests = self.held_bytes = 0
        service.metrics.in_flight.set_function(lambda: self.requests)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope["path"] = scope["raw_path"].decode("latin-1")  # a name in it may hold an encoded slash
        exchange = _Exchange(self, scope, receive, send)
        self.requests += 1
        try:
            await self._admitted(scope, exchange)(scope, exchange.receive, exchange.send)
        except ClientDisconnect:
            _log.info("A client left before its request was done.")
        except Exception as error:  # noqa: BLE001 - logged and answered here, as uvicorn would log its message
            response = error_response(error)
            if not exchange.status:  # else the connection is cut, which tells the client that the reply is not whole
                await response(scope, exchange.receive, exchange.send)
        finally:
            self.requests -= 1
            self.held_bytes -= exchange.held_bytes
            self._record(scope, exchange)

    def _admitted(self, scope: Scope, exchange: "_Exchange") -> ASGIApp:
        headers = Headers(scope=scope)
        self._sites.check(headers)
        if scope["path"] == "/health":
            return self._app
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        key = self._service.keys.find(secret.strip()) if scheme.lower() == "bearer" else None
        if key is None and (scope["method"], scope["path"]) == ("GET", "/"):
            return inspector.page(is_signed_in=False)
        if key is None:
            cause = "This key is unknown or revoked" if secret else "Send a key, as Authorization: Bearer KEY"
            raise UnauthorizedError(f"{cause}. `memengine keys create` makes one.")
        scope.setdefault("state", {})["key"] = key
        if self.requests > limits.REQUESTS:
            raise BusyError(f"{limits.REQUESTS} requests are in flight, which is the most. Try again in a moment.")
        exchange.require_room(int(headers.get("content-length", 0)))
        return self._app

    def _record(self, scope: Scope, exchange: "_Exchange") -> None:
        """By its route's pattern: a path or a query may hold a user's words."""
        route, metrics = (
            getattr(scope.get("route"), "path", "/mcp" if scope["path"] == "/mcp" else "none"),
            self._service.metrics,
        )
        metrics.requests.labels(route, exchange.status).inc()
        if exchange.status:
            metrics.seconds.labels(route).observe(exchange.seconds)
        key = scope.get("state", {}).get("key")
        _log.info(
            "%s %s %d %.0f ms, key %s", scope["method"], route, exchange.status, 1000 * exchange.seconds, key and key.id
        )


class _Exchange:
    """One request's two channels, measured and bounded."""

    def __init__(self, guard: Guard, scope: Scope, receive: Receive, send: Send) -> None:
        self._guard, self._receive, self._send = guard, receive, send
        self._is_upload = _UPLOAD.fullmatch(scope["path"]) is not None
        self._began, self._received, self._has_body = time.perf_counter(), 0, False
        self.status, self.seconds, self.held_bytes = 0, 0.0, 0

    def require_room(self, size: int) -> None:
        """For a body of this size, as it is announced or has come so far."""
        if size > (most := limits.UPLOAD_BYTES if self._is_upload else limits.BODY_BYTES):
            way_out = "Compress or split the file" if self._is_upload else "Send less at a time, or upload it as a file"
            raise TooLargeError(f"The body has over {most // limits.MEGABYTE} MB, which is the most. {way_out}.")
        if (more := 0 if self._is_upload else size - self.held_bytes) > 0:
            if self._guard.held_bytes + more > limits.HELD_BYTES:
                raise BusyError("Too many large requests are in flight. Try again in a moment.")
            self._guard.held_bytes += more
            self.held_bytes += more

    async def receive(self) -> Message:
        try:
            async with asyncio.timeout(None if self._has_body else limits.IDLE_SECONDS):
                message = await self._receive()
        except TimeoutError:
            return {"type": "http.disconnect"}
        self._has_body = not message.get("more_body")
        self._received += len(message.get("body", b""))
        self.require_room(self._received)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, self.seconds = message["status"], time.perf_counter() - self._began
            headers = MutableHeaders(scope=message)
            for name, value in _ALWAYS.items():
                headers.setdefault(name, value)
        try:
            async with asyncio.timeout(limits.IDLE_SECONDS):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None
