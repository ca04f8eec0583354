"""What the benchmarks share."""

import argparse
import gzip
import json
import math
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from memengine import Memory

Part = Literal["training", "held-out", "all"]
T = TypeVar("T")


def part_of(samples: list[T], part: Part, training: int) -> list[T]:
    """The weights are fitted on a data set's first `training` samples, and on none of the rest."""
    return {"training": samples[:training], "held-out": samples[training:], "all": samples}[part]


def quarter(text: str) -> int:
    """The token counter of every measure, so that figures compare between tools."""
    return math.ceil(len(text) / 4)


def folded(text: str) -> str:
    return " ".join(text.split())


def load_json(path: Path) -> Any:
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)


def parser(description: str | None, *, parts: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the data set's JSON file, gzipped or not")
    options.add_argument("--store", type=Path, help="keep the store here, and use it again if it is there")
    if parts:
        options.add_argument("--part", choices=get_args(Part), default="held-out")
    return options


@contextmanager
def scratch_memory(store: Path | None, **settings: Any) -> Iterator[Memory]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Memory(store or scratch, token_counter=quarter, background=False, **settings) as memory,
    ):
        yield memory


def report(figures: dict[str, Any]) -> None:
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(json.dumps({**figures, "machine": machine}, indent=2))


def percent(values: list[float] | list[bool]) -> float | None:
    return round(100 * sum(values) / len(values), 1) if values else None
