"""Writing a namespace as JSON Lines that `ingest` restores."""

import gzip
import os
import re
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO

from memengine.errors import InvalidInputError, StoreError
from memengine.ingest.formats import native
from memengine.ingest.sources import STANDARD_STREAM
from memengine.store import Snapshot, Store, sync_folder

_EXPORT_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"memengine"\s*:\s*\d+\s*,\s*"session"\s*:')
_START_BYTES = 4_096


def export(store: Store, namespace: str, path: Path, *, overwrite: bool) -> int:
    """One moment of the namespace, a message at a time. Returns how many there were."""
    target = Path(os.path.realpath(path))
    if store.owns(target):
        raise InvalidInputError(f"{path} is the store's own database. Export to another file.")
    try:
        if path != STANDARD_STREAM and path.is_file():
            with store.read() as db:
                _require_replaceable(db, namespace, path, overwrite)
        # The read ends first: on a read-only store, that is when it can turn out to be unsound.
        with _destination(path, target) as file, _packed(file, path) as stream:
            return export_to(store, namespace, stream)
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to, with room for it."
        ) from error


def export_to(store: Store, namespace: str, stream: IO[bytes] | gzip.GzipFile) -> int:
    written = 0
    with store.read() as db:
        for line in _lines(db, namespace):
            stream.write(line.encode())
            written += 1
    return written


def _require_replaceable(db: Snapshot, namespace: str, path: Path, overwrite: bool) -> None:
    if not db.archive.count_messages(namespace):
        if _start(path):
            raise InvalidInputError(
                f"Namespace {namespace!r} holds no messages, so {path} was left as it is. Check the namespace and "
                "the store, or delete the file."
            )
    elif not overwrite and (start := _start(path)) and not _EXPORT_START.match(start):
        raise InvalidInputError(
            f"{path} exists and is not a memengine export. Name another file, or replace it with `overwrite=True` "
            "(--overwrite)."
        )


def _start(path: Path) -> bytes:
    """A file's first bytes, unpacked if it is a gzip."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    unpacker = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        unpacked = unpacker.decompress(start, _START_BYTES)
    except zlib.error:
        return start
    return unpacked if unpacked or (unpacker.eof and not unpacker.unused_data) else start


def _lines(db: Snapshot, namespace: str) -> Iterator[str]:
    for session in db.archive.sessions(namespace):
        source = db.archive.source_of(session)
        for number, stored in enumerate(db.archive.messages(session)):
            yield native.line(session.name, stored.message, None if number else source)


@contextmanager
def _destination(path: Path, target: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        # A pipe or a device must be written to, not replaced.
        with path.open("wb") if path.exists() and not path.is_file() else _replacing(target) as file:
            yield file


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that takes the place of `target` once it is whole."""
    prefix = f"memengine-export-{zlib.crc32(os.fsencode(target.name)):08x}-"
    for left in target.parent.glob(f"{prefix}*.unfinished"):  # by an export to this target that was killed
        left.unlink(missing_ok=True)
    draft = target.with_name(f"{prefix}{uuid.uuid4().hex[:8]}.unfinished")
    nameless = _nameless_file(target.parent)
    try:
        with open(nameless or draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:
                # Only with a descriptor does Python call `linkat`, which can follow this link. Its value is unused.
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def _nameless_file(folder: Path) -> int | None:
    """The descriptor of a file that vanishes with its process, where the system and the disk can make one."""
    if sys.platform != "linux" or not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    except OSError:  # if the folder is at fault, making a named file will say so
        return None


def _packed(file: IO[bytes], path: Path) -> "gzip.GzipFile | nullcontext[IO[bytes]]":
    return gzip.GzipFile("", "wb", compresslevel=6, fileobj=file) if path.suffix == ".gz" else nullcontext(file)
