"""Writers and readers in processes of their own, on one store, with Chroma forced on and background work running."""

import argparse
import logging
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import report
from benchmarks.fault_parts import FORK, Journal, finds, open_store, parcel, start
from memengine import Block, Item, Memory

_A_WRITER = 100_000  # serial numbers


class Noting(logging.Handler):
    """A summariser and a log handler that both tell the journal."""

    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self._journal = journal

    def summarize(self, block: Block) -> Sequence[Item]:
        self._journal.note("summarised", block.messages[0].content)
        return []

    def emit(self, record: logging.LogRecord) -> None:
        self._journal.note("warning", record.getMessage())


class Crowd:
    def __init__(self, folder: Path, writers: int, messages: int) -> None:
        self.store, self.journal, self.messages = folder / "store", Journal(folder / "journal"), messages
        self.acknowledged: Any = FORK.RawArray("i", writers)
        self.is_over: Any = FORK.RawValue("b", False)

    def opened(self, *, background: bool = True) -> Memory:
        noting = Noting(self.journal)
        logging.getLogger("memengine").addHandler(noting)
        return open_store(self.store, summarizer=noting, background=background)

    def write(self, writer: int) -> None:
        with self.opened() as memory:
            for n in range(self.messages):
                began = time.perf_counter()
                memory.add(parcel((writer + 1) * _A_WRITER + n), session=f"writer-{writer}")
                self.acknowledged[writer] = n + 1
                self.journal.note("add", time.perf_counter() - began)
            memory.flush()

    def read(self, seed: int) -> None:
        """Looks for some writer's latest message, again and again."""
        chance = random.Random(seed)
        with self.opened() as memory:
            while not self.is_over.value:
                writer = chance.randrange(len(self.acknowledged))
                if count := self.acknowledged[writer]:
                    began, serial = time.perf_counter(), (writer + 1) * _A_WRITER + count - 1
                    if not finds(memory, serial, by_vector=False):
                        self.journal.note("fault", f"not seen at once: {serial}")
                    self.journal.note("search", time.perf_counter() - began)
                time.sleep(0.05)

    def witness(self, every: int) -> None:
        """Stays open throughout, and then looks for what was acknowledged."""
        with self.opened(background=False) as memory:
            memory.add(parcel(0), session="witness")
            finds(memory, 0, by_vector=True)
            self.journal.note("ready", True)
            while not self.is_over.value:
                time.sleep(0.05)
            for writer, count in enumerate(self.acknowledged):
                serials = range((writer + 1) * _A_WRITER, (writer + 1) * _A_WRITER + count)
                held = [message.content for message in memory.messages(f"writer-{writer}")]
                if held[:count] != list(map(parcel, serials)) or len(held) > count + 1:
                    self.journal.note("fault", f"writer {writer}'s messages differ")
                for serial in serials[::every]:
                    if not all(finds(memory, serial, by_vector=each) for each in (False, True)):
                        self.journal.note("fault", f"not found: {serial}")
            for finding in memory.doctor().damage:
                self.journal.note("fault", finding)


def milliseconds(seconds: list[str]) -> dict[str, int]:
    shares = np.percentile(np.array(seconds or ["0"], dtype=float) * 1_000, [50, 99, 100])
    return {"count": len(seconds), **dict(zip(("median_ms", "p99_ms", "most_ms"), map(round, shares), strict=True))}


def run(crowd: Crowd, readers: int, kill: bool, every: int) -> dict[str, Any]:
    others = [start(crowd.witness, every)]
    while not crowd.journal.all("ready") and others[0].is_alive():
        time.sleep(0.05)
    others += [start(crowd.read, seed) for seed in range(readers)]
    began = time.perf_counter()
    writers = [start(crowd.write, writer) for writer in range(len(crowd.acknowledged))]
    if kill:
        while crowd.acknowledged[0] < crowd.messages // 2 and writers[0].is_alive():
            time.sleep(0.005)
        writers[0].kill()
    for process in writers:
        process.join()
    seconds, crowd.is_over.value = time.perf_counter() - began, True
    for process in others:
        process.join()
    failed = [f"a process ended with status {each.exitcode}" for each in writers[kill:] + others if each.exitcode]
    blocks = Counter(crowd.journal.all("summarised"))
    return {
        "acknowledged": list(crowd.acknowledged),
        "seconds_until_all_flushed": round(seconds, 1),
        "add": milliseconds(crowd.journal.all("add")),
        "search": milliseconds(crowd.journal.all("search")),
        "blocks": len(blocks),
        "summarised_again": blocks.total() - len(blocks),
        "warnings": Counter(crowd.journal.all("warning")),
        "faults": failed + crowd.journal.all("fault"),
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--writers", type=int, default=8)
    options.add_argument("--readers", type=int, default=8)
    options.add_argument("--messages", type=int, default=300, help="that each writer adds, one at a time")
    options.add_argument("--kill", action="store_true", help="kill one writer halfway")
    options.add_argument("--every", type=int, default=1, help="at the end, search for only one message in so many")
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = run(Crowd(Path(scratch), given.writers, given.messages), given.readers, given.kill, given.every)
    report(figures)
    sys.exit(bool(figures["faults"]))


if __name__ == "__main__":
    main()
