import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from memengine.model.rendering import MCP_TOOLS
from tests.server.support import bearer


def session(server, headers, *calls, mode="auto"):
    """The names of the tools, and the result of each call."""

    async def talk():
        async with (
            httpx2.AsyncClient(headers=headers) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
        ):
            return [tool.name for tool in (await client.list_tools()).tools], *[
                await client.call_tool(*call) for call in calls
            ]

    return anyio.run(talk)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_remembers_and_recalls(server, mode):
    calls = ("remember", {"text": "The kiln is at 1220 degrees."}), ("recall", {"query": "How hot is the kiln?"})
    names, _, recalled = session(server, bearer(server.key), *calls, mode=mode)
    assert names == list(MCP_TOOLS) and "1220" in recalled.content[0].text
    assert server.memory.namespaces() == ["default"]


def test_the_key_or_a_header_gives_the_namespace(server):
    session(server, server.new_key(namespace="bo"), ("remember", {"text": "Bo has a kiln."}))
    asking = "recall", {"query": "Who has a kiln?"}
    for namespace, is_found in (("bo", True), ("alice", False)):
        _, recalled = session(server, bearer(server.key) | {"X-Memengine-Namespace": namespace}, asking)
        assert ("Bo has a kiln" in recalled.content[0].text) == is_found


def test_a_read_only_key_has_no_tool_that_writes(server):
    names, refused = session(server, server.new_key(read_only=True), ("remember", {"text": "Hello"}))
    assert set(MCP_TOOLS) - set(names) == {"remember", "forget"}
    assert refused.is_error and server.memory.namespaces() == []
