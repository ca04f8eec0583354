"""What zip and gzip archives hold, within limits on their size and depth."""

import gzip
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

from memengine.errors import FormatError
from memengine.ingest import limits
from memengine.ingest.sources import Source, is_hidden, related
from memengine.model.message import fix_surrogates

_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_OFFICE_PARTS, _WORD_PART = {"[Content_Types].xml", "mimetype"}, "word/document.xml"


class Spool(SpooledTemporaryFile[bytes]):
    """Bytes that have to wait: in memory, or if they are many in a nameless file that only this user can read."""

    def __init__(self) -> None:
        super().__init__(limits.SPOOL_BYTES)

    def write(self, data: Any) -> int:
        try:
            size = super().write(data)
            self.flush()  # so that a full disk shows here, and not at the next read
        except OSError as error:
            with suppress(OSError):  # it would fail again, at the same unwritten bytes
                self.close()
            raise FormatError(
                f"there is no room for its temporary copy ({error.strerror}). Free some, or set TMPDIR to "
                "another folder."
            ) from error
        return size


@dataclass
class _Allowance:
    """How much an archive may unpack to, with the archives in it."""

    total: int
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self.total:
            raise FormatError(
                f"it unpacks to more than {self.total // 2**20} MB, the limit for an archive of its size. "
                "If you trust it, unpack it yourself and ingest the result."
            )


def unpack(source: Source) -> Iterator[Source]:
    """`source`, or what it holds if it is an archive. One that cannot be read says why when it is opened."""
    if source.is_companion:
        yield source
        return
    try:
        with _seekable(source) as (steady, size):
            yield from _unpack(steady, _Allowance(max(limits.UNPACKED_BYTES, size * limits.UNPACKED_RATIO)), 0)
    except FormatError as error:
        yield _refused(source, error)


def _unpack(source: Source, allowance: _Allowance, depth: int) -> Iterator[Source]:
    try:
        with source.open() as stream:
            magic = stream.read(4)
        if not magic.startswith((_GZIP, *_ZIP)):
            yield source
        elif depth == limits.ARCHIVE_DEPTH:
            raise FormatError(f"it lies more than {depth} archives deep. Unpack it, and ingest the result.")
        elif magic.startswith(_GZIP):
            inner = replace(source, opener=partial(_open_gzip, source))
            for chunk in inner.chunks():
                allowance.spend(len(chunk))
            yield from _unpack(inner, allowance, depth + 1)
        else:
            # Going backwards in a packed stream means unpacking it again from its start.
            with _seekable(source, copy=depth > 0) as (steady, _), steady.open() as stream:
                with _zip_errors():
                    archive = zipfile.ZipFile(stream)
                allowance.spend(sum(each.file_size for each in archive.infolist()))  # zipfile reads no more than that
                if _WORD_PART in archive.namelist():
                    yield steady
                    return
                for member in _members(source, archive):
                    yield from [member] if member.is_companion else _unpack(member, allowance, depth + 1)
    except FormatError as error:
        yield _refused(source, error)


def _members(source: Source, archive: zipfile.ZipFile) -> Iterator[Source]:
    if _OFFICE_PARTS & {*archive.namelist()}:
        raise FormatError("it is an office document. Save it as DOCX, PDF, CSV or plain text.")
    members = [
        member
        for member in sorted(archive.infolist(), key=lambda member: member.filename)
        if not member.filename.endswith("/") and not any(map(is_hidden, PurePosixPath(member.filename).parts))
    ]
    if not members:
        raise FormatError("it is a zip archive with no files. Check that it is the right one.")
    sources = [(PurePosixPath(member.filename), _member_source(source, archive, member)) for member in members]
    found = related(dict(sources))
    # Two members may have one name.
    yield from (replace(found[path], opener=each.opener) for path, each in sources)


def _member_source(source: Source, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Source:
    inside = fix_surrogates(member.filename)
    return Source(
        f"{source.label}/{inside}",
        source.origin and f"{source.origin}/{inside}",
        PurePosixPath(inside).name or "unnamed",
        partial(_open_member, archive, member),
    )


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise FormatError("it is protected by a password. Unpack the archive, and ingest the folder.")
    # zipfile puts no bound on the memory that the other methods take.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FormatError("it is not packed with Deflate. Unpack the archive, and ingest the folder.")
    with _zip_errors():
        return archive.open(member)


@contextmanager
def _open_gzip(source: Source) -> Iterator[IO[bytes]]:
    with source.open() as packed, gzip.GzipFile(fileobj=packed, mode="rb") as stream:
        yield cast(IO[bytes], stream)


@contextmanager
def _seekable(source: Source, *, copy: bool = False) -> Iterator[tuple[Source, int]]:
    """`source` and its size. A pipe, which can be read only once, is copied."""
    with source.open() as stream, Spool() as kept:
        if copy or source.is_stream or not stream.seekable():
            shutil.copyfileobj(stream, kept)
            yield replace(source, opener=partial(_rewound, kept), is_stream=False), kept.tell()
        else:
            yield source, stream.seek(0, os.SEEK_END)


def _rewound(stream: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    stream.seek(0)
    return nullcontext(stream)


def _refused(source: Source, error: FormatError) -> Source:
    def refuse() -> IO[bytes]:
        raise error

    return replace(source, opener=refuse)


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, NotImplementedError, OverflowError) as error:
        raise zipfile.BadZipFile(error) from error
