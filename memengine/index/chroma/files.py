"""The files of an embedded Chroma: scrubbed, private, and sealed with their checksums whenever it has written.

Chroma checks none of them. Given damaged ones, its core may crash the process or return wrong neighbours.
"""

import json
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from memengine.model.results import Model
from memengine.store import checksum_of

_SEAL = "seal.json"
_DATABASE = "chroma.sqlite3"
_HEADER = struct.Struct("<I4Q")  # format, offset, capacity, vectors, bytes a vector
_CLOCK_NANOSECONDS = 2 * 10**9  # the coarsest that file systems keep


class _File(Model):
    size: int
    modified: int
    checksum: int


class _Seal(Model):
    chroma: str
    mark: str
    files: dict[str, _File]
    loading: bool = False
    """Chroma is opening the folder, which commits to its database and nothing else. A kill then does no harm."""


class Files:
    """Hold the store's Chroma lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def fault(self, mark: str, *, thorough: bool) -> str | None:
        """Why they are not as the write with this mark left them. Unless `thorough`, an untouched file is not read."""
        try:
            seal = self._seal()
            if seal is None or seal.mark != mark:
                return "is missing, or is not the one that was last written"
            if seal.chroma != _chroma_version():
                return f"was written by Chroma {seal.chroma}, not {_chroma_version()}"
            return self._altered(seal, thorough)
        except OSError as error:
            return f"cannot be read ({error.strerror})"

    @contextmanager
    def changing(self, mark: str, *, only_loading: bool) -> Iterator[None]:
        old, began = self._seal(), time.time_ns() - _CLOCK_NANOSECONDS
        if old and only_loading:
            self._save(old.model_copy(update={"loading": True}))
        try:
            yield
        finally:
            self._scrub()
        known = {name: file for name, file in old.files.items() if file.modified < began} if old else {}
        files = {name: self._measured(name, status, known.get(name)) for name, status in self._listing().items()}
        self._save(_Seal(chroma=_chroma_version(), mark=mark, files=files))

    def _altered(self, seal: _Seal, thorough: bool) -> str | None:
        found = self._listing()
        for name in sorted(found.keys() | seal.files.keys()):
            if seal.loading and name in (_DATABASE, f"{_DATABASE}-journal") and _DATABASE in found:
                continue
            if name not in found or name not in seal.files:
                return f"has {'gained' if name in found else 'lost'} {name}"
            sealed = seal.files[name]
            now = self._measured(name, found[name], None if thorough else sealed)
            if (now.size, now.checksum) != (sealed.size, sealed.checksum):
                return f"has a damaged {name}"
        return None

    def _listing(self, inner: str = "") -> dict[str, os.stat_result]:
        found: dict[str, os.stat_result] = {}
        with os.scandir(self._folder / inner) as entries:
            for entry in entries:
                if entry.is_dir():
                    found |= self._listing(f"{inner}{entry.name}/")
                elif not entry.name.startswith((".", _SEAL)):  # a file manager leaves hidden files behind
                    found[inner + entry.name] = entry.stat()
        return found

    def _measured(self, name: str, status: os.stat_result, known: _File | None) -> _File:
        if known and (known.size, known.modified) == (status.st_size, status.st_mtime_ns):
            return known
        return _File(size=status.st_size, modified=status.st_mtime_ns, checksum=checksum_of(self._folder / name))

    def _scrub(self) -> None:
        """A new graph is written with its unused room, which holds whatever our process had in that memory."""
        for header in self._folder.glob("*/header.bin"):
            *_, vectors, size = _HEADER.unpack_from(header.read_bytes())
            _blank(header.with_name("data_level0.bin"), vectors * size)
            _blank(header.with_name("length.bin"), vectors * 4)
        for path in self._folder.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)

    def _seal(self) -> _Seal | None:
        try:
            return _Seal.model_validate_json((self._folder / _SEAL).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _save(self, seal: _Seal) -> None:
        draft = self._folder / f"{_SEAL}.new"
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(seal.model_dump()))
        draft.replace(self._folder / _SEAL)


def _blank(path: Path, start: int) -> None:
    """Overwritten, not cut off: the bytes would stay in the blocks that were freed."""
    with path.open("r+b") as file:
        file.seek(start)
        if (rest := file.read()).strip(b"\0"):
            file.seek(start)
            file.write(bytes(len(rest)))


@cache
def _chroma_version() -> str:
    return version("chromadb")
