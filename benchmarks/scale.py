"""One namespace of up to a million messages: what it takes to fill, to ask, to serve and to purge."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.chat_corpus import SESSION_TURNS, ChatCorpus
from benchmarks.common import parser, report, timed
from benchmarks.free_embedder import FreeEmbedder
from benchmarks.ingest import Job, alone, ours
from benchmarks.speed import run
from memengine import Memory
from memengine.embed import DEFAULT_MODEL

_QUESTIONS, _WARM_UP, _COLD_STARTS = 100, 10, 5
_SERVE = """
import json, sys, memengine
memory = memengine.Memory(sys.argv[1], background=False)
for question in json.load(sys.stdin):
    memory.recall(question)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def fill(corpus: ChatCorpus, stores: dict[int, Path], free: Path) -> dict[int, dict[str, Any]]:
    """Each store begins as a copy of the one before. The figures are of the turns that were added to it."""
    sessions, before = enumerate(corpus.sessions(max(stores))), 0
    for turns, store in stores.items():
        added = islice(sessions, (turns - before) // SESSION_TURNS)
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(json.dumps({"session": str(number), "messages": said}) + "\n" for number, said in added)
            file.flush()
            if not store.with_suffix(".json").exists():
                if before and not store.exists():
                    shutil.copytree(stores[before], store)
                figures = alone(ours, Job(Path(file.name), turns - before, store, free))
                figures["bytes a turn on disk"] = figures["bytes a turn on disk"] * (turns - before) // turns
                Memory(store, embedder=DEFAULT_MODEL, background=False).close()  # it is asked with the real model
                store.with_suffix(".json").write_text(json.dumps(figures))
        before = turns
    return {turns: json.loads(store.with_suffix(".json").read_text()) for turns, store in stores.items()}


def warm(questions: list[str], stores: dict[int, Path]) -> dict[int, float]:
    """Milliseconds, without the cross-encoder. The stores take turns."""
    with ExitStack() as stack:
        opened = [stack.enter_context(Memory(each, background=False, reranker="none")) for each in stores.values()]
        seconds = [[timed(partial(memory.recall, question)) for memory in opened] for question in questions]
    return {turns: 1000 * median(own) for turns, own in zip(stores, zip(*seconds[_WARM_UP:], strict=True), strict=True)}


def live(questions: list[str], store: Path) -> float:
    """The same in a conversation: each question is added before it is asked, so that the caches have to follow."""
    with _copy(store, background=False) as memory:

        def ask(question: str) -> None:
            memory.add(question, session="live")
            memory.recall(question)

        return 1000 * median([timed(partial(ask, question)) for question in questions[: 4 * _WARM_UP]][_WARM_UP:])


def cold(questions: list[str], stores: dict[int, Path]) -> dict[int, float]:
    ask = partial(run, "-m", "memengine", "recall")
    seconds = [[ask(each, "--store", store)[0] for store in stores.values()] for each in questions[:_COLD_STARTS]]
    return dict(zip(stores, map(median, zip(*seconds, strict=True)), strict=True))


def serving(questions: list[str], store: Path) -> float:
    """The peak of a process's resident memory in MB, with the pages of the files that it maps."""
    return (
        int(subprocess.check_output([sys.executable, "-c", _SERVE, store], input=json.dumps(questions), text=True))
        / 1024
    )


def purging(question: str, store: Path) -> dict[str, float]:
    with _copy(store) as memory:
        memory.forget(session="7")
        return {
            "purge, s": timed(memory.purge),
            "the first recall after it, s": timed(partial(memory.recall, question)),
        }


@contextmanager
def _copy(store: Path, **settings: Any) -> Iterator[Memory]:
    with (
        tempfile.TemporaryDirectory(dir=store.parent) as scratch,
        Memory(shutil.copytree(store, Path(scratch, "copy")), reranker="none", **settings) as memory,
    ):
        yield memory


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--turns", type=int, nargs="+", default=[10_000, 100_000, 300_000, 1_000_000])
    options.add_argument("--only", choices=["warm", "live", "cold", "memory", "purge"], nargs="*")
    arguments = options.parse_args()
    corpus = ChatCorpus(arguments.data)
    questions = list(dict.fromkeys(corpus.questions))[: _WARM_UP + _QUESTIONS]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.store or Path(scratch)
        stores = {turns: folder / f"free-{turns}" for turns in sorted(arguments.turns)}
        figures = fill(corpus, stores, FreeEmbedder.prepared(corpus, folder))
        measures = {
            "warm": lambda: {turns: {"warm recall, ms": own} for turns, own in warm(questions, stores).items()},
            "live": lambda: {turns: {"add and recall, ms": live(questions, own)} for turns, own in stores.items()},
            "cold": lambda: {turns: {"cold recall, s": own} for turns, own in cold(questions, stores).items()},
            "memory": lambda: {turns: {"serving, MB": serving(questions, own)} for turns, own in stores.items()},
            "purge": lambda: {turns: purging(questions[0], own) for turns, own in stores.items()},
        }
        for name in measures if arguments.only is None else arguments.only:
            for turns, found in measures[name]().items():  # type: ignore[no-untyped-call]
                figures[turns] |= {measure: round(value, 2) for measure, value in found.items()}
    report({f"{turns:,} turns": own for turns, own in figures.items()})


if __name__ == "__main__":
    main()
