"""The calls that hooks make, on `memengine serve`. It follows no redirect, so the key goes nowhere else."""

import json
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from memengine.errors import HookError, NotFoundError
from memengine.facts.briefing import Briefing
from memengine.hooks.place import Place
from memengine.model.message import Message
from memengine.model.results import Recall

_TIMEOUT_SECONDS = 120


class RemoteMemory:
    def __init__(self, place: Place) -> None:
        self._url, self._key, self._wanted = urlsplit(place.url or ""), place.key, place.namespace
        if self._url.scheme not in ("http", "https") or not self._url.hostname or "@" in self._url.netloc:
            raise HookError("--url is not the address of a server. Give one such as https://memory.example.com.")
        if not self._key or not (self._key.isascii() and self._key.isprintable()):
            raise HookError("--url needs a key. Give --key, or set MEMENGINE_KEY; `memengine keys create` makes one.")

    @cached_property
    def rights(self) -> dict[str, Any]:
        return dict(self._request("GET", "/v1/key"))

    @property
    def namespace(self) -> str:
        """A key that is held to one overrules the project."""
        return str(self.rights["namespace"] or self._wanted)

    def briefing(self, **given: Any) -> Briefing:
        return Briefing(**self._call("GET", "briefing", given))

    def recall(self, query: str, **given: Any) -> Recall:
        return Recall(**self._call("POST", "recall", {"query": query, **given}))

    def messages(self, session: str, **given: Any) -> list[Message]:
        return [Message(**each) for each in self._call("GET", "messages", {"session": session, **given})["items"]]

    def mirror(self, messages: Iterable[Message], **given: Any) -> None:
        if not self.rights["read_only"]:
            self._call("POST", "mirror", {"messages": [each.model_dump(mode="json") for each in messages], **given})

    def flush(self, *, finish: bool) -> None:
        """The server does the rest by itself."""
        if finish and not self.rights["read_only"]:
            self._call("POST", "flush", {})

    def call_tool(self, name: str, arguments: object) -> tuple[str, bool]:
        """An MCP tool's text, and whether it is an error."""
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        headers = {"Accept": "application/json, text/event-stream", "X-Memengine-Namespace": quote(self.namespace)}
        if not (result := self._request("POST", "/mcp", call, headers).get("result")):
            raise HookError("The server failed. Its log says where.")
        return result["content"][0]["text"], bool(result.get("isError"))

    def close(self) -> None:
        """No connection is kept."""

    def _call(self, method: str, name: str, given: dict[str, Any]) -> Any:
        path = f"/v1/namespaces/{quote(self.namespace, safe='')}/{name}"
        return (
            self._request(method, path, given)
            if method == "POST"
            else self._request(method, f"{path}?{urlencode(given)}")
        )

    def _request(self, method: str, path: str, body: object = None, more: Mapping[str, str] | None = None) -> Any:
        kind, server = HTTPSConnection if self._url.scheme == "https" else HTTPConnection, self._url.netloc
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json", **(more or {})}
        try:
            with closing(kind(server, timeout=_TIMEOUT_SECONDS)) as connection:
                connection.request(
                    method, self._url.path.rstrip("/") + path, None if body is None else json.dumps(body), headers
                )
                response = connection.getresponse()
                answer = json.loads(response.read() or "{}")
        except (OSError, HTTPException, ValueError) as error:
            raise HookError(f"{server} cannot be used ({error}). Check that `memengine serve` runs there.") from error
        if response.status < 300:
            return answer
        if response.status == 404 and path != "/v1/key":
            raise NotFoundError(answer["error"]["message"])
        advice = "Check the key" if response.status in (401, 403) else "Check --url, and the server's log"
        raise HookError(f"{server} answered {response.status} {response.reason}. {advice}.")
