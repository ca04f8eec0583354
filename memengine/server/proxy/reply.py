"""The assistant's turn in an upstream's reply, put together while its bytes pass through."""

import json
import re
from typing import Any

from memengine.model.fields import fields_of
from memengine.server import limits
from memengine.server.proxy.turns import Chat, Turn

_LINE_END = re.compile(rb"\r\n|\r|\n")


class Reply:
    """Of several choices, the first. If the client takes another, its next request shows that."""

    def __init__(self, *, is_stream: bool) -> None:
        self._is_stream = is_stream
        self._pending = bytearray()
        self._size = 0
        self._texts: list[str] = []
        self._calls: dict[Any, Chat] = {}
        self._has_finished = False

    def feed(self, chunk: bytes) -> Turn | None:
        """The turn, when these bytes have completed it. No bytes are the reply's end."""
        self._size += len(chunk)
        if self._size > limits.HELD_BYTES or self._has_finished:
            return None
        self._pending += chunk
        if not self._is_stream:
            return None if chunk else Turn(_first_choice(self._pending).get("message") or {"role": "assistant"})
        if not chunk or _LINE_END.search(chunk):
            *lines, rest = _LINE_END.split(self._pending + (b"" if chunk else b"\n"))
            self._pending = bytearray(rest)
            for data in (line[5:].strip() for line in lines if line.startswith(b"data:")):
                self._take(data)
        if not self._has_finished:
            return None
        return Turn({"role": "assistant", "content": "".join(self._texts), "tool_calls": list(self._calls.values())})

    def _take(self, data: bytes) -> None:
        choice = _first_choice(data) if data.startswith(b"{") else {}
        delta = fields_of(choice.get("delta"))
        self._texts += [delta[name] for name in ("content", "refusal") if isinstance(delta.get(name), str)]
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for part in map(fields_of, delta.get("tool_calls") or legacy):
            # Some servers give no index, and a new id begins a new call.
            index = part.get("index", part.get("id") or next(reversed(self._calls), 0))
            call = self._calls.setdefault(
                index, {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            )
            function = fields_of(part.get("function"))
            call["id"] = part.get("id") or call["id"]
            call["function"]["name"] = function.get("name") or call["function"]["name"]
            call["function"]["arguments"] += function.get("arguments") or ""
        self._has_finished |= data == b"[DONE]" or bool(choice.get("finish_reason"))


def _first_choice(data: bytes | bytearray) -> Chat:
    choices = map(fields_of, fields_of(json.loads(data)).get("choices") or [])
    return next((choice for choice in choices if not choice.get("index")), {})
