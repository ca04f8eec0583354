"""How time and memory grow with one message or query: `python -m benchmarks.growth [SHAPE…]`.

Each run is a process of its own. Times are processor time. The embedder is a constant, so that they are memengine's.
"""

import random
import resource
import string
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory

import numpy as np

from memengine import Memory
from memengine.embed import Vectors


def _line(size: int) -> str:
    """Like base64: no space, and a mark now and then."""
    alphabet = (string.ascii_letters + string.digits + "+/").encode()
    return random.Random(0).randbytes(size).translate(alphabet * 4).decode()


def _prose(size: int) -> str:
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(20_000)]
    return "".join(" ".join(chance.choices(words, k=12)).capitalize() + ".\n" for _ in range(size // 70))[:size]


def _near_keys(size: int) -> str:
    """The beginnings of credentials, which make each pattern start and none match."""
    starts = "sk-or-sk-ant-eyJ-ghp_AKIA -----BEGIN PRIVATE" + " KEY----- "
    return (starts * (size // len(starts) + 1))[:size]


SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "prose": (_prose, 200_000),
    "line": (_line, 2_000_000),
    "letter": (lambda size: "x" * size, 2_000_000),
    "near-keys": (_near_keys, 200_000),
    "query": (_prose, 10_000),
}
STEPS = ("add", "flush", "recall", "context", "forget", "purge")


class _Constant:
    name = "constant"

    def embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        return np.ones((len(texts), 8), dtype=np.float32)


def measure(shape: str, size: int) -> str:
    text = SHAPES[shape][0](size)
    message, query = (_prose(200_000), text) if shape == "query" else (text, "Where is the ladder?")
    with TemporaryDirectory() as folder, Memory(folder, embedder=_Constant(), background=False) as memory:
        memory.add("The ladder is in the attic.", session="s")
        memory.flush()  # loads the libraries
        steps: list[Callable[[], object]] = [
            lambda: memory.add(message, session="s"),
            memory.flush,
            lambda: memory.recall(query),
            lambda: memory.context("s", max_tokens=4000),
            lambda: memory.forget(session="s"),
            memory.purge,
        ]
        before = _peak()
        times = [f"{_seconds(step):.2f}" for step in steps]
    return _row(shape, f"{size:,}", *times, f"{_peak() - before:.0f} MB")


def _seconds(step: Callable[[], object]) -> float:
    start = time.process_time()
    step()
    return time.process_time() - start


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main(given: list[str]) -> None:
    if given[:1] == ["--one"]:
        print(measure(given[1], int(given[2])))
        return
    print(_row("Shape", "Characters", *STEPS, "Peak grew by"), flush=True)
    for shape in given or SHAPES:
        for size in (SHAPES[shape][1], 10 * SHAPES[shape][1]):
            subprocess.run([sys.executable, "-m", "benchmarks.growth", "--one", shape, str(size)], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
