"""An OpenAI-compatible server on loopback that answers from a script and records what it is sent."""

import json
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    connection: socket.socket | None = field(default=None, compare=False)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def prompt(self):
        return "\n".join(str(message.get("content") or "") for message in self.body.get("messages", []))


@dataclass
class Reply:
    message: dict = field(default_factory=dict)
    finish_reason: str = "stop"
    usage: tuple[int, int] | None = None
    """Prompt and completion tokens. By default, a quarter of the characters."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    raw: str | None = None
    """The whole body, in place of a completion."""
    pieces: Iterable[bytes] | None = None
    """Likewise, sent one by one."""

    def body(self, request):
        if self.raw is not None:
            return self.raw
        read, written = self.usage or (len(request.prompt) // 4, len(json.dumps(self.message)) // 4)
        choice = {"index": 0, "message": {"role": "assistant", **self.message}, "finish_reason": self.finish_reason}
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return json.dumps({"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage})


def says(content, *, finish_reason="stop", usage=None, **fields):
    """A dict or a list is sent as JSON text."""
    text = json.dumps(content) if isinstance(content, dict | list) else content
    return Reply({"content": text, **fields}, finish_reason, usage)


def calls(*named_arguments, **fields):
    """Tool calls, each a name and its arguments. Their ids are `call_0`, `call_1` and so on."""
    made = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(named_arguments)
    ]
    return Reply({"content": None, "tool_calls": made, **fields}, "tool_calls")


def streams(reply):
    """A completion as server-sent events, a few characters each, in pieces that end in the middle of one."""

    def cut(text, size=3):
        return [text[at : at + size] for at in range(0, len(text), size)]

    deltas = [{"role": "assistant"}, *({"content": part} for part in cut(reply.message["content"] or ""))]
    for index, call in enumerate(reply.message.get("tool_calls", [])):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": part}}]}
            for part in cut(call["function"]["arguments"])
        ]
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": reply.finish_reason}]
    chunks = [{"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, **each}]} for each in choices]
    events = "".join(
        f"data: {data}\n\n" for data in [*(json.dumps(each, ensure_ascii=False) for each in chunks), "[DONE]"]
    )
    return Reply(pieces=cut(events.encode(), 41), headers={"Content-Type": "text/event-stream"})


def responds(*items, stream=False):
    """A reply of the Responses API, with these output items."""
    response = {"id": "resp_1", "object": "response", "model": "scripted", "status": "completed", "output": items}
    if not stream:
        return Reply(raw=json.dumps(response))
    event = {"type": "response.completed", "sequence_number": 0, "response": response}
    return Reply(raw=f"data: {json.dumps(event)}\n\n", headers={"Content-Type": "text/event-stream"})


def fails(status, complaint="Something went wrong", *, retry_after=0):
    body = json.dumps({"error": {"message": complaint}})
    return Reply(status=status, raw=body, headers={"Retry-After": str(retry_after)})


class ScriptedServer:
    """Use it in a `with`. Each step is a `Reply`, or a function from `Request` to one. The last step repeats."""

    def __init__(self, *steps):
        self.requests = []
        self.most_at_once = 0
        self.stopping = threading.Event()
        """A step that should hang can wait for this."""
        self._steps, self._active, self._lock = list(steps), 0, threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.answer = self._answer
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    @property
    def settings(self):
        """The keywords that point a `Memory` here."""
        return {"llm_base_url": self.url, "llm_model": "scripted"}

    def script(self, *steps):
        with self._lock:
            self._steps = list(steps)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._active += 1
            self.most_at_once = max(self.most_at_once, self._active)
            steps = self._steps or [fails(400, "Nothing is scripted")]
            step = steps.pop(0) if len(steps) > 1 else steps[0]
        try:
            return step(request) if callable(step) else step
        finally:
            with self._lock:
                self._active -= 1


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.path, headers, json.loads(sent or "{}"), self.connection)
        reply = self.server.answer(request)
        pieces = reply.pieces or [reply.body(request).encode()]
        length = {} if reply.pieces else {"Content-Length": len(pieces[0])}
        with suppress(ConnectionError):  # the client may have stopped waiting
            self.send_response(reply.status)
            for name, value in {"Content-Type": "application/json", **length, **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
