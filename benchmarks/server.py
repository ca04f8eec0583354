"""`memengine serve`: what HTTP and the proxy add to a recall, and how it holds up under load from wrk."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

from benchmarks.chat_corpus import ChatCorpus
from benchmarks.common import parser, report, timed
from benchmarks.speed import ingest
from memengine import Memory
from memengine.server.keys import Keys

_QUESTIONS, _WARM_UP = 100, 10
_CLIENTS, _NAMESPACES = 64, 1_000
_OWN = "/v1/namespaces/default"


class Server:
    def __init__(self, store: Path, *flags: str) -> None:
        self.key = Keys(store).create(name="benchmark")[0]
        command = [sys.executable, "-m", "memengine", "serve", "--store", str(store), "--port", "0", *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.url = self.process.stdout.readline().split()[-1]
        self.connection = self.connect()

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self.url.removeprefix("http://"), timeout=300)

    def send(self, connection: HTTPConnection, path: str, body: object = None) -> None:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)  # type: ignore[arg-type]

    def ask(self, path: str, body: object = None) -> Any:
        self.send(self.connection, path, body)
        response = self.connection.getresponse()
        assert response.status == 200, response.read()
        return json.loads(response.read())

    def first_token(self, connection: HTTPConnection, messages: list[Any]) -> float:
        start = time.perf_counter()
        self.send(connection, "/v1/chat/completions", {"messages": messages, "stream": True})
        (response := connection.getresponse()).readline()
        seconds = time.perf_counter() - start
        assert response.read() and "error" not in response.getheader("x-memengine-recall", "")
        return seconds

    @property
    def megabytes(self) -> int:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) // 1024

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Upstream(BaseHTTPRequestHandler):
    """Answers "Fine." at once."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *given: Any) -> None:
        pass

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        body = b'data: {"choices": [{"delta": {"content": "Fine."}}]}\n\n', b"data: [DONE]\n\n"
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
        self.wfile.write(b"Content-Length: %d\r\n\r\n%b" % (sum(map(len, body)), body[0]))
        time.sleep(0.02)
        self.wfile.write(body[1])


@contextmanager
def upstream() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def overheads(corpus: ChatCorpus, original: Path, scratch: Path) -> dict[str, float]:
    """Each question is asked both ways, in turn. The figures are medians of the differences."""
    with Memory(original, background=False) as memory:
        store = memory.backup(scratch / "copy")  # the proxy adds to it
    with Memory(store, background=False) as memory, upstream() as port:
        memory.flush()
        (recipe := scratch / "proxy.toml").write_text(f'llm_base_url = "http://127.0.0.1:{port}/v1"')
        questions, direct = iter(dict.fromkeys(corpus.questions)), HTTPConnection("127.0.0.1", port)
        with closing(Server(store, "--config", str(recipe))) as server:
            pairs = [
                (timed(partial(memory.recall, each)), timed(partial(server.ask, f"{_OWN}/recall", {"query": each})))
                for each in (next(questions) for _ in range(_WARM_UP + _QUESTIONS))
            ][_WARM_UP:]
            found = {
                "recall in process, ms": median(own for own, _ in pairs),
                "more over HTTP, ms": median(b - a for a, b in pairs),
            }
            said = [turn["content"][::-1] for each in corpus.sessions(2_000) for turn in each]
            for name, turns in (("10 turns", 10), ("200 turns", 200), ("2,000 turns, over the budget", 2_000)):
                history = [
                    {"role": ("user", "assistant")[at % 2], "content": f"{turns} {text}"}
                    for at, text in enumerate(said[:turns])
                ]
                added = []
                for number in range(_WARM_UP // 2 + _QUESTIONS // 4):
                    history.append({"role": "user", "content": (question := next(questions))})
                    recall, plain = timed(partial(memory.recall, question)), server.first_token(direct, history)
                    added.append(server.first_token(server.connection, history) - plain - recall)
                    history.append({"role": "assistant", "content": "Fine."})
                    while not number and memory.pending().embedding:
                        time.sleep(0.5)
                    time.sleep(0.6)  # a person reads the reply, and the server embeds it
                found[f"the proxy beyond a recall, {name}, ms"] = median(added[_WARM_UP // 2 :])
    return {name: round(1000 * seconds, 1) for name, seconds in found.items()}


def inspector(store: Path) -> dict[str, int]:
    """The calls behind its views, each the second time."""
    with closing(Server(store)) as server:
        fact = server.ask(f"{_OWN}/facts?newest_first=true&limit=1")["items"][0]
        stamp = server.ask(f"{_OWN}/summaries?limit=1&session={fact['session']}")["items"][0]["stamp"]
        calls: dict[str, dict[str, object]] = {
            "stats": {},
            "briefing": {},
            "facts": {"newest_first": True, "limit": 30},
            "facts of a word": {"newest_first": True, "limit": 30, "matching": "painting"},
            "facts of a kind": {"newest_first": True, "limit": 30, "kind": "decision"},
            "history": {"fact": fact["id"]},
            "sessions": {"newest_first": True, "limit": 50},
            "comparison": {"stamp": stamp},
        }
        asking = {
            name: partial(server.ask, f"{_OWN}/{name.split()[0]}?{urlencode(given)}") for name, given in calls.items()
        }
        return {f"{name}, ms": round(1000 * [timed(ask), timed(ask)][1]) for name, ask in asking.items()}


def under_load(corpus: ChatCorpus, scratch: Path, seconds: int) -> dict[str, Any]:
    """One load for its errors and memory, which SIGTERM follows; and a second that ends in `kill -9`."""
    said = [turn["content"] for each in corpus.sessions(20_000) for turn in each]
    for name, texts in (("said", said), ("asked", corpus.questions)):
        (scratch / name).write_text("".join(f"{json.dumps(text)}\n" for text in texts))

    def load(server: Server, seconds: int) -> subprocess.Popen[str]:
        flags = [
            "-t1",
            f"-c{_CLIENTS}",
            f"-d{seconds}s",
            "--timeout",
            "120s",
            "--latency",
            "-s",
            str(Path(__file__).with_name("server_load.lua")),
        ]
        command = ["wrk", *flags, server.url, "--", server.key, str(_NAMESPACES), str(server.process.pid)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=scratch)

    with closing(Server(store := scratch / "crowd")) as server:
        wrk, sizes = load(server, seconds), []
        for _ in range(10):
            time.sleep(seconds / 10)
            sizes.append(server.megabytes)
        printed = wrk.communicate()[0]
        found = {
            "memory at each tenth, MB": sizes,
            "wrk": [
                line.strip() for line in printed.splitlines() if re.search(r"%  |requests in|/sec|errors|Non-2xx", line)
            ],
        }
        connections = [server.connect() for _ in range(_CLIENTS)]
        for number, connection in enumerate(connections):
            server.send(connection, f"/v1/namespaces/{number}/recall", {"query": corpus.questions[number]})
        server.ask("/health")  # all have been read
        server.process.send_signal(signal.SIGTERM)
        with ThreadPoolExecutor(_CLIENTS) as pool:
            statuses = list(pool.map(lambda each: each.getresponse().status, connections))
        found[f"answered of {_CLIENTS} in flight at SIGTERM, and the exit status"] = [
            statuses.count(200),
            server.process.wait(),
        ]
    with closing(Server(store)) as server:
        wrk = load(server, 25)
        time.sleep(20)
        server.process.kill()
        wrk.communicate()
    acknowledged = set((scratch / "acknowledged").read_text().split())
    with Memory(store, background=False) as memory:
        held = {message.id for name in memory.namespaces() for message in memory.scoped(name).messages("s")}
    return found | {"acknowledged adds, and those lost": [len(acknowledged), len(acknowledged - held)]}


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--seconds", type=int, default=300, help="of load")
    options.add_argument("--only", choices=["overheads", "inspector", "load"], nargs="+")
    arguments = options.parse_args()
    corpus, figures = ChatCorpus(arguments.data), {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)

        def store(turns: int) -> Path:
            ingest(corpus, turns, own := (arguments.store or scratch) / str(turns))
            return Path(own, "store")

        parts = {
            "overheads": lambda: overheads(corpus, store(10_000), scratch),
            "inspector": lambda: inspector(store(100_000)),
            "load": lambda: under_load(corpus, scratch, arguments.seconds),
        }
        for name in arguments.only or parts:
            figures[name] = parts[name]()  # type: ignore[no-untyped-call]
    report(figures)


if __name__ == "__main__":
    main()
