"""Finding what there is to read: files, those in folders, and standard input."""

import gzip
import hashlib
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from memengine.errors import FormatError
from memengine.message import mend

STANDARD_STREAM = Path("-")

_EXPORT = re.compile(r"conversations(-\d+)?\.json")
_BESIDE_EXPORT = re.compile(
    r"(?i)chat\.html|(users?|user_settings|message_feedback|model_comparisons|shared_conversations|export_manifest"
    r"|group_chats|shopping|sora|projects|memories)\.json|file[-_].*\.(pdf|dat|docx|xlsx|pptx)"
    r"|.*\.(png|jpe?g|gif|webp|heic|wav|mp3|m4a|mp4)"
)
_BESIDE_LOGS = re.compile(r"agent-\w+\.meta\.json|sessions-index\.json")


@dataclass(frozen=True)
class Source:
    """Bytes that can be read more than once, by one reader at a time."""

    label: str
    """What the user would call it."""
    origin: str | None
    """Its absolute path, which goes on inside an archive. None for standard input."""
    name: str
    opener: Callable[[], AbstractContextManager[IO[bytes]]]
    is_companion: bool = False
    """Whether it is one of the pictures and account files that come with an export."""

    @property
    def stem(self) -> str:
        return Path(self.name.removesuffix(".gz")).stem or self.name

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _explained(), self.opener() as stream:
            yield stream

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(partial(stream.read, 2**18), b"")

    def digest(self) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()


def find(path: Path, *, skip: Path) -> list[Source]:
    """`path`, or the files under it in name order, without hidden ones, linked folders and the folder `skip`."""
    if path == STANDARD_STREAM:
        return [Source("standard input", None, "stdin", lambda: nullcontext(sys.stdin.buffer))]
    files = list(_walk(path, skip))
    companions = companions_among(file.as_posix() for file in files if file != path)
    return [
        Source(
            mend(str(file)),
            mend(os.path.realpath(file)),
            mend(file.name),
            partial(_open_file, file, may_be_pipe=file == path),
            file.as_posix() in companions,
        )
        for file in files
    ]


def _walk(path: Path, skip: Path) -> Iterator[Path]:
    if not os.path.isdir(path) or not os.access(path, os.R_OK | os.X_OK):  # noqa: PTH112 - it never raises
        yield path
        return
    for child in sorted(path.iterdir()):
        is_folder = os.path.isdir(child)  # noqa: PTH112 - it never raises
        if not is_hidden(child.name) and not (is_folder and (child.is_symlink() or child.samefile(skip))):
            yield from _walk(child, skip)


def is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")


def companions_among(names: Iterable[str]) -> set[str]:
    paths = {name: PurePosixPath(name) for name in names}
    exports = {path.parent for path in paths.values() if _EXPORT.fullmatch(path.name)}
    return {
        name
        for name, path in paths.items()
        if _BESIDE_LOGS.fullmatch(path.name) or (_BESIDE_EXPORT.fullmatch(path.name) and exports & {*path.parents})
    }


def _open_file(path: Path, *, may_be_pipe: bool) -> IO[bytes]:
    """Opening a pipe waits for its writer, which one that merely lies in a folder may never get."""
    if path.exists() and not (path.is_file() or path.is_dir() or (may_be_pipe and path.is_fifo())):
        raise FormatError("it is not a regular file. Name a transcript or a folder of them.")
    return path.open("rb")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except gzip.BadGzipFile as error:
        raise FormatError(f"it is a damaged gzip file ({error}). Fetch or pack it again.") from error
    except (zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise FormatError(f"it is a damaged gzip or zip file ({error}). Fetch or pack it again.") from error
    except OSError as error:
        raise FormatError(
            f"it cannot be read ({error.strerror or error}). Check the path and its permissions."
        ) from error
