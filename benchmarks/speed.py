"""Ingest, warm recall and a cold start beside the plain stack, and how they grow with ten times the data."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import memengine
from benchmarks.chat_corpus import ChatCorpus, as_text
from benchmarks.common import parser, report, timed
from benchmarks.ingest import write_turns
from benchmarks.plain_stack import PlainStack
from memengine import Memory
from memengine.store import Store

_QUESTIONS, _WARM_UP, _COLD_STARTS, _TURNS = 150, 10, 5, 200
PLAIN = "import sys; from benchmarks.plain_stack import PlainStack; stack = PlainStack(sys.argv[1])"
_PLAIN_INGEST = f"{PLAIN}; import json; stack.ingest(json.load(open(sys.argv[2])))"


def run(*arguments: object) -> tuple[float, float]:
    """A Python process's seconds, and its peak memory in MB, without that of any workers."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def ingest(corpus: ChatCorpus, turns: int, folder: Path) -> dict[str, float]:
    if folder.exists():
        return {}  # kept by an earlier run
    folder.mkdir(parents=True)
    write_turns(corpus, turns, folder / "turns.jsonl")
    seconds, peak = run("-m", "memengine", "ingest", folder / "turns.jsonl", "--store", folder / "store")
    return {"ingest, s": seconds, "peak memory, MB": peak}


def plain_ingest(corpus: ChatCorpus, turns: int, folder: Path) -> dict[str, float]:
    if (folder / "plain").exists():
        return {}
    (folder / "texts.json").write_text(json.dumps([as_text(turn) for each in corpus.sessions(turns) for turn in each]))
    return {"plain ingest, s": run("-c", _PLAIN_INGEST, folder / "plain", folder / "texts.json")[0]}


def cold_starts(corpus: ChatCorpus, folder: Path) -> dict[str, float]:
    """The two take turns, so that drift in the machine hits both."""
    ours, plain = [], []
    for question in corpus.questions[:_COLD_STARTS]:
        ours.append(run("-m", "memengine", "recall", question, "--store", folder / "store")[0])
        plain.append(run("-c", PLAIN, folder / "plain")[0])
    return {"cold recall, s": median(ours), "plain import and load, s": median(plain)}


def warm_recall(corpus: ChatCorpus, turns: int, folder: Path) -> dict[str, float]:
    """No question is asked twice. The ways take turns, ten questions each, so that drift in the machine hits both."""
    with (
        Memory(folder / "store", background=False) as memory,
        Memory(folder / "store", background=False, reranker="none") as unranked,
        tempfile.TemporaryDirectory() as scratch,
    ):
        plain = PlainStack(Path(scratch))
        with closing(Store(memory.path)) as store, store.read() as db:  # which text has which vector is no matter
            vectors = db.chunks.read(range(1, turns + 1))
        plain.ingest([as_text(turn) for each in corpus.sessions(turns) for turn in each], vectors)
        ways: dict[str, Callable[[str], object]] = {
            "recall without the cross-encoder, ms": unranked.recall,
            "plain recall, ms": plain.recall,
            "recall, ms": memory.recall,
            "plain recall with the cross-encoder, ms": plain.reranked,
        }
        seconds: dict[str, list[float]] = {name: [] for name in ways}
        asked = list(dict.fromkeys(corpus.questions))[: _WARM_UP + _QUESTIONS]
        for start in range(0, len(asked), 10):
            for name, recall in ways.items():
                seconds[name] += [timed(partial(recall, question)) for question in asked[start : start + 10]]
    return {name: 1000 * median(each[_WARM_UP:]) for name, each in seconds.items()}


def running_sessions(corpus: ChatCorpus, lengths: Sequence[int], folder: Path) -> dict[str, float]:
    """`add` and `context` at the end of a session of each length, in a store of its own. The sessions take turns."""
    said = [turn for each in corpus.sessions(max(lengths) + _TURNS) for turn in each]
    milliseconds: dict[str, float] = defaultdict(float)
    with ExitStack() as stack:
        memories = {turns: stack.enter_context(Memory(folder / str(turns), background=False)) for turns in lengths}
        for turns, memory in memories.items():
            memory.add(said[:turns], session="long")
            memory.context("long", max_tokens=4_000)
        for turn, (turns, memory) in product(said[-_TURNS:], memories.items()):
            add, context = partial(memory.add, turn, session="long"), partial(memory.context, "long", max_tokens=4_000)
            for name, call in (("add", add), ("context", context)):
                milliseconds[f"{name} after {turns} turns, ms"] += 1000 * timed(call) / _TURNS
    return {name: round(mean, 2) for name, mean in milliseconds.items()}


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--turns", type=int, nargs="+", default=[10_000, 100_000], help="the sizes, smallest first")
    arguments = options.parse_args()
    corpus = ChatCorpus(arguments.data)
    os.environ["MEMENGINE_DEVICE"] = "cpu"
    figures: dict[str, Any] = {}
    run("-m", "compileall", "-q", Path(memengine.__file__).parent)  # as pip does, and has done for the plain stack
    run("-m", "memengine", "demo")  # downloads and prepares the models
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {turns: (arguments.store or Path(scratch)) / str(turns) for turns in arguments.turns}
        # A child's peak memory starts from its parent's, so the ingests come before this process grows.
        found = {turns: ingest(corpus, turns, folder) for turns, folder in sizes.items()}
        found[min(sizes)] |= plain_ingest(corpus, min(sizes), sizes[min(sizes)])
        for turns, folder in sizes.items():
            found[turns] |= cold_starts(corpus, folder) | warm_recall(corpus, turns, folder)
            print(turns, found[turns], file=sys.stderr)
            figures[f"{turns} turns"] = {name: round(value, 2) for name, value in found[turns].items()}
        figures["one session"] = running_sessions(corpus, [turns // 5 for turns in sizes], Path(scratch, "sessions"))
    report(figures)


if __name__ == "__main__":
    main()
