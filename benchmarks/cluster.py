"""A Ray head, two nodes and a Chroma server, each in a network namespace of its own. It needs root and iproute2.

An ingest there is compared with one in a single process, once undisturbed and once with a node killed midway.
"""

import json
import os
import secrets
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.chat_corpus import ChatCorpus
from benchmarks.common import parser, report
from benchmarks.ingest import write_turns
from memengine.store import decode

_ADDRESSES = {"head": "10.77.0.1", "node1": "10.77.0.2", "node2": "10.77.0.3", "chroma": "10.77.0.4"}
_RAY, _CHROMA = f"{_ADDRESSES['head']}:6379", f"http://{_ADDRESSES['chroma']}:8000"
_BIN = Path(sys.executable).parent
_ROWS = {
    "messages": "SELECT id, content FROM messages",
    "summaries": "SELECT text, tokens, dropped FROM summaries",
    "keywords": "SELECT terms FROM keywords",
    "facts": "SELECT text, kind, terms FROM facts",
    "chunks": "SELECT digest FROM chunks",
}
_COUNT = """
import chromadb, sys
client = chromadb.HttpClient(sys.argv[1], settings=chromadb.Settings(anonymized_telemetry=False))
print(sum(each.count() for each in client.list_collections()))
"""


def name_of(host: str) -> str:
    return f"memengine-{os.getpid()}-{host}"


def on(host: str, *command: object) -> list[str]:
    return ["ip", "netns", "exec", name_of(host), "env", "HF_HUB_OFFLINE=1", *map(str, command)]


def ip(host: str, command: str) -> None:
    subprocess.run(["ip", "-n", name_of(host), *command.split()], check=True)


def kill(host: str) -> None:
    while processes := subprocess.check_output(["ip", "netns", "pids", name_of(host)]).split():
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(int(process), signal.SIGKILL)


@contextmanager
def network() -> Iterator[None]:
    """The bridge is in the head, so the machine's own network stays as it is, and is out of their reach."""
    with ExitStack() as stack:
        for host, address in _ADDRESSES.items():
            subprocess.run(["ip", "netns", "add", name_of(host)], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name_of(host)])
            stack.callback(kill, host)
            if host == "head":
                ip(host, "link add lan type bridge")
            else:
                ip("head", f"link add {host} master lan up type veth peer name lan netns {name_of(host)}")
            for command in (f"address add {address}/24 dev lan", "link set lan up", "link set lo up"):
                ip(host, command)
        yield


def start_services(scratch: Path) -> None:
    """The head has no cores to give, so all work crosses the network."""
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(), RAY_USAGE_STATS_ENABLED="0")
    server = on("chroma", _BIN / "chroma", "run", "--host", _ADDRESSES["chroma"], "--path", scratch / "chroma")
    subprocess.Popen(server, stdout=subprocess.DEVNULL)
    head = ["--head", "--num-cpus=0", "--include-dashboard=false", "--disable-usage-stats", f"--temp-dir={scratch}/ray"]
    for host in ("head", "node1", "node2"):
        flags = [f"--node-ip-address={_ADDRESSES[host]}", f"--object-store-memory={2**28}"]
        flags += head if host == "head" else [f"--address={_RAY}", "--num-cpus=1"]
        subprocess.run(on(host, _BIN / "ray", "start", *flags), check=True, stdout=subprocess.DEVNULL)


def select(store: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(store / "memory.sqlite3")) as db:
        return sorted(db.execute(query))


def sent_bytes(host: str) -> int:
    (link,) = json.loads(subprocess.check_output(["ip", "-n", name_of(host), "-j", "-s", "link", "show", "lan"]))
    return int(link["stats64"]["tx"]["bytes"])


def on_the_cluster(file: Path, store: Path, alone: Path, *, killing: str | None = None) -> dict[str, Any]:
    def in_chroma() -> int:
        return int(subprocess.check_output(on("head", sys.executable, "-c", _COUNT, _CHROMA)))

    before, sent = in_chroma(), {node: sent_bytes(node) for node in ("node1", "node2")}
    command = [sys.executable, "-m", "memengine", "ingest", file, "--store", store, "--ray", _RAY]
    figures: dict[str, Any] = {}
    start = time.perf_counter()
    with subprocess.Popen(on("head", f"MEMENGINE_CHROMA_URL={_CHROMA}", *command), stdout=subprocess.DEVNULL) as ingest:
        if killing:
            while sent_bytes(killing) - sent[killing] < 2_000_000 and ingest.poll() is None:  # it has returned work
                time.sleep(0.1)
            ip(killing, "link set lan down")
            kill(killing)
            figures["entries with no vector at the kill"] = select(store, "SELECT total(NOT embedded) FROM entries")[0][
                0
            ]
    ours, theirs = (
        decode([row[1] for row in select(each, "SELECT digest, vector FROM chunks")]) for each in (store, alone)
    )
    return figures | {
        "seconds": round(time.perf_counter() - start),
        "exit status": ingest.returncode,
        "the same as in one process": {
            name: select(store, rows) == select(alone, rows) for name, rows in _ROWS.items()
        },
        "least cosine of a vector to its own": round(float(np.vecdot(ours, theirs).min()), 3),
        "vectors, and those in Chroma": [len(ours), in_chroma() - before],
        "MB sent by each node": [round((sent_bytes(node) - earlier) / 1e6, 1) for node, earlier in sent.items()],
    }


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--turns", type=int, default=2_000)
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder, network():
        scratch = Path(folder)
        file, alone = (
            write_turns(ChatCorpus(arguments.data), arguments.turns, scratch / "turns.jsonl"),
            scratch / "alone",
        )
        command = [sys.executable, "-m", "memengine", "ingest", str(file), "--store", str(alone), "--workers", "1"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        start_services(scratch)
        report(
            {
                "undisturbed": on_the_cluster(file, scratch / "whole", alone),
                "with a node killed": on_the_cluster(file, scratch / "killed", alone, killing="node2"),
            }
        )


if __name__ == "__main__":
    main()
