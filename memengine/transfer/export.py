"""Writing a namespace as JSON Lines that `ingest` restores."""

import gzip
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from memengine.errors import InvalidInputError, StoreError
from memengine.formats import native
from memengine.formats.sources import STANDARD_STREAM
from memengine.store import archive
from memengine.store.database import FILE_NAME, Connection, Database


def export(database: Database, namespace: str, path: Path) -> int:
    """One moment of the namespace, a message at a time. Returns how many there were."""
    target = Path(os.path.realpath(path))
    if target.parent == database.folder and target.name.startswith(FILE_NAME):
        raise InvalidInputError(f"{path} is the store's own database. Export to another file.")
    written = 0
    try:
        with database.read() as db, _destination(path, target) as file, _packed(file, path) as stream:
            for line in _lines(db, namespace):
                stream.write(line.encode())
                written += 1
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to, with room for it."
        ) from error
    return written


def _lines(db: Connection, namespace: str) -> Iterator[str]:
    for session in archive.sessions(db, namespace):
        source = archive.source_of(db, session)
        for number, stored in enumerate(archive.messages(db, session)):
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
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".memengine-export-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _packed(file: IO[bytes], path: Path) -> "gzip.GzipFile | nullcontext[IO[bytes]]":
    return gzip.GzipFile("", "wb", compresslevel=6, fileobj=file) if path.suffix == ".gz" else nullcontext(file)
