"""MCP over streamable HTTP. It keeps no sessions, so each request is held to its own key."""

from collections.abc import Awaitable, Callable

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from memengine.integrations.mcp_tools import Access, OnMemory, tool_server
from memengine.memory import Memory
from memengine.server import limits
from memengine.server.service import Service, chosen_namespace, key_of

_NOTES = "notes"


class Mcp:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.transport = StreamableHTTPSessionManager(
            tool_server(self._access), json_response=True, stateless=True, max_request_body_size=limits.BODY_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        request.state.namespace = chosen_namespace(request, self._service.memory.namespace)
        await self.transport.handle_request(scope, receive, send)

    def _access(self, request: Request) -> Access:
        def run(call: Callable[[Memory], str], writes: bool) -> Awaitable[str]:
            return self._service.run("writes" if writes else "reads", request.state.namespace, call)

        return OnMemory(key_of(request).read_only, run, _NOTES, is_local=False)
