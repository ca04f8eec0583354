"""What the fault runs share: numbered messages, a cheap embedder, and forked processes."""

import multiprocessing
import re
import zlib
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import chromadb  # noqa: F401 - imported once, for all forks; the parent never opens a store
import numpy as np

from memengine import Memory
from memengine.embed import Vectors
from memengine.text.rarity import english_stems

FORK = multiprocessing.get_context("fork")
_LETTERS = "bcdfghjkmp"


def parcel(serial: int) -> str:
    return f"Parcel PX{serial} reached the depot in Leeds. The driver asked us to keep it dry until Friday."


def alias(serial: int) -> str:
    """A word that no message holds, with the vector of one: only a vector search can follow it."""
    return "zq" + "".join(_LETTERS[int(digit)] for digit in str(serial))


class SerialEmbedder:
    """A random vector for each serial number. A text with bars is cut at each, to make many vectors cheaply."""

    name = "serial"

    def split(self, text: str) -> list[tuple[int, int]]:
        return [piece.span() for piece in re.finditer(r"[^|]+", text)]

    def embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        return np.array([self._vector(text) for text in texts], dtype=np.float32)

    def _vector(self, text: str) -> Any:
        found = re.search(r"PX(\d+)", text)
        return np.random.default_rng(zlib.crc32((alias(int(found[1])) if found else text).encode())).normal(size=32)


def open_store(store: Path, **settings: Any) -> Memory:
    """Every search goes to Chroma."""
    return Memory(store, **{"embedder": SerialEmbedder(), "exact_below": 0, "background": False, **settings})


def finds(memory: Memory, serial: int, *, by_vector: bool) -> bool:
    return any(f"PX{serial} " in hit.text for hit in memory.search(alias(serial) if by_vector else f"PX{serial}", k=3))


def start(target: Callable[..., object], *arguments: object) -> BaseProcess:
    english_stems()  # loads the word list once, for all forks
    process = FORK.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


class Journal:
    """Lines that survive their writer's death, from any number of processes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch()

    def note(self, kind: str, value: object) -> None:
        with self._path.open("a") as file:
            file.write(f"{kind} {value!s}".replace("\n", " ") + "\n")

    def all(self, kind: str) -> list[str]:
        lines = (line.partition(" ") for line in self._path.read_text().splitlines())
        return [value for own, _, value in lines if own == kind]
