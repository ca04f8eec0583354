"""All that there is to measure on a GPU, from its tests to a whole ingest, as one table. It uses no network."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.common import parser
from memengine.embed import DEFAULT_MODEL


def rows(figures: dict[str, Any], within: str) -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from rows(value, f"{within}: {name}")
        else:
            yield f"| {within}: {name} | {value} |"


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--model", default=DEFAULT_MODEL, help="a folder, or a name that is in the cache")
    options.add_argument("--device", default="cuda")
    options.add_argument("--turns", type=int, nargs="+", default=[100_000, 1_000_000])
    options.add_argument("--out", type=Path, default=Path("gpu.md"), help="it is written again after each part")
    arguments = options.parse_args()
    os.environ |= {"HF_HUB_OFFLINE": "1", "MEMENGINE_EMBEDDER": arguments.model}
    given, fewest = [arguments.data, "--model", arguments.model, "--device", arguments.device], min(arguments.turns)
    parts = {
        "Tests": ["pytest", "--quiet", "--noconftest", "tests/embed/test_cuda.py"],
        "Text to vectors": ["benchmarks.embedding", *given, "--texts", fewest],
        **{f"Ingest of {turns:,}": ["benchmarks.ingest", *given, "--turns", turns] for turns in arguments.turns},
    }
    if hasattr(os, "sched_setaffinity"):  # macOS cannot keep a process to some cores
        parts["With a free embedder"] = ["benchmarks.ingest", arguments.data, "--cores", "--turns", min(fewest, 20_000)]
    table, has_failed = ["| Measure | Result |", "|---|---|"], False
    for name, command in parts.items():
        done = subprocess.run([sys.executable, "-m", *map(str, command)], capture_output=True, text=True)
        print(done.stderr, end="", file=sys.stderr)
        if done.returncode or command[0] == "pytest":
            print(done.stdout, file=sys.stderr)
            last = (done.stdout or done.stderr).strip().rpartition("\n")[2]
            table.append(f"| {name} | {'Failed. ' * bool(done.returncode)}{last} |")
        else:
            table += rows(json.loads(done.stdout), name)
        has_failed |= bool(done.returncode)
        arguments.out.write_text("\n".join(table) + "\n")
    print("\n".join(table))
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
