"""Finding what there is to read: files, those in folders, and standard input."""

import glob
import gzip
import hashlib
import json
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from memengine.errors import FormatError
from memengine.ingest import limits, side_files
from memengine.model.fields import fields_of, first
from memengine.model.message import fix_surrogates

STANDARD_STREAM = Path("-")


@dataclass(frozen=True)
class Source:
    """Bytes that can be read more than once, by one reader at a time."""

    label: str
    """What the user would call it."""
    origin: str | None
    """Its absolute path, which goes on inside an archive. An open file's name, and None for standard input."""
    name: str
    opener: Callable[[], AbstractContextManager[IO[bytes]]]
    is_companion: bool = False
    """Whether it is one of the pictures, account files and saved results that come with transcripts."""
    is_optional: bool = False
    """Whether it lies among a product's files, where it may well hold no transcript."""
    outputs: Mapping[str, "Source"] = field(default_factory=dict)
    """The tool results that Claude Code saved beside this log, by their names."""
    is_document: bool = False
    """Whether an earlier version was one."""
    is_stream: bool = False
    """Whether it can be read only once, from where it stands."""
    undone_from: int | None = None
    """The ordinal from which a later file of the same Codex thread takes the place of this one."""
    directory: "Directory | None" = None
    """The names of the Slack export that it lies in."""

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
        """It changes with the bytes, and with what other files add to them."""
        digest = hashlib.sha256()
        if self.outputs or self.undone_from is not None:
            digest.update(repr([sorted(self.outputs), self.undone_from]).encode())
        if self.directory:
            digest.update(repr([file.name for file in self.directory.files]).encode())
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()


@dataclass
class Directory:
    """A Slack export's lists of people and channels, which are read once for all of its files."""

    files: list[Source]

    @cached_property
    def names(self) -> dict[str, str]:
        """By id."""
        names = {}
        for file in self.files:
            try:
                with file.open() as stream:
                    listed = json.loads(stream.read(limits.RECORD_CHARACTERS))
            except (FormatError, ValueError, RecursionError) as error:
                raise FormatError(f"{file.label} cannot be read ({error}). Fetch the export again.") from None
            for entry in map(fields_of, listed if isinstance(listed, list) else ()):
                known = fields_of(entry.get("profile")) | {key: value for key, value in entry.items() if value}
                if name := first(known, ["real_name", "display_name", "name"]):
                    names[str(entry.get("id"))] = name
        return names


def find(path: Path, *, skip: Path) -> list[Source]:
    """`path`, or the files under it in name order, without hidden ones, linked folders and the folder `skip`."""
    if path == STANDARD_STREAM:
        return [Source("standard input", None, "stdin", lambda: nullcontext(sys.stdin.buffer), is_stream=True)]
    files = {PurePosixPath(os.path.abspath(file)): file for file in _walk(path, skip)}  # noqa: PTH100 - links stay
    unnamed = {place: Path(place) for place in _relatives(files) if place not in files}
    found = related({place: _file_source(file, is_named=file == path) for place, file in (files | unnamed).items()})
    for place, file in files.items():
        if file == path:
            found[place] = replace(found[place], is_companion=False, is_optional=False)
    # A thread's other files are read with it, and in order: one holds the turns that another undoes.
    threads = [place for place in unnamed if side_files.thread_of(place)]
    return [found[place] for place in (sorted([*files, *threads]) if threads else files)]


def of_stream(stream: IO[bytes]) -> Source:
    """An open file. Its name is only a name: it is never taken for a path on this machine."""
    label = fix_surrogates(name if isinstance(name := getattr(stream, "name", None), str) and name else "stream")
    place = PurePosixPath(label.replace("\\", "/"))
    return Source(label, str(place).lstrip("/"), place.name or "stream", lambda: nullcontext(stream), is_stream=True)


class Gauge:
    """How much of a source its reader has taken."""

    def __init__(self, source: Source) -> None:
        self._unwatched, self._size = source, 0
        self._stream: IO[bytes] | None = None
        self.source = replace(source, opener=self._open)

    @property
    def share(self) -> float:
        return min(1, max(self._stream.tell(), 1) / max(self._size, 1)) if self._stream else 1

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        """A reader has checked all of the text before it takes any."""
        with self._unwatched.opener() as stream:
            self._stream = stream
            try:
                yield stream
                self._size = max(self._size, stream.tell())
            finally:
                self._stream = None


def related(sources: Mapping[PurePosixPath, Source]) -> dict[PurePosixPath, Source]:
    """The files of a folder or an archive, each with what the others say about it."""
    layout = side_files.Layout(sources)
    outputs = {
        folder: {sources[path].name: sources[path] for path in paths} for folder, paths in layout.outputs.items()
    }
    headers = {path: header for path, source in sources.items() if (header := _header(path, source))}
    undone_from = side_files.undone_from(headers)
    directories = {folder: Directory([sources[path] for path in paths]) for folder, paths in layout.slack.items()}
    return {
        path: replace(
            source,
            is_companion=layout.is_companion(path),
            is_optional=layout.is_optional(path),
            outputs=outputs.get(side_files.session_folder(path), {}) if side_files.is_json_lines(path) else {},
            undone_from=undone_from.get(path),
            directory=directories.get(path.parent.parent) if side_files.SLACK_DAY.fullmatch(path.name) else None,
        )
        for path, source in sources.items()
    }


def _header(path: PurePosixPath, source: Source) -> side_files.RolloutHeader | None:
    # A pipe can be read only once.
    if path.suffix != ".jsonl" or (source.origin and _is_pipe(source.origin)):
        return None
    try:
        with source.open() as stream:
            return side_files.rollout_header(path, stream.readline(side_files.HEADER_BYTES))
    except FormatError:
        return None  # reading the file reports it


def _is_pipe(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113 - they never raise


def _relatives(files: Collection[PurePosixPath]) -> Iterator[PurePosixPath]:
    """The files that belong to these logs, whether or not they were named."""
    for folder in {side_files.session_folder(file) for file in files if side_files.is_json_lines(file)}:
        yield from _glob(folder / side_files.OUTPUTS, "*")
    for folder in {file.parent.parent for file in files if side_files.SLACK_DAY.fullmatch(file.name)}:
        yield from (file for name in side_files.SLACK_LISTS for file in _glob(folder, name))
    threads = {file: thread for file in files if (thread := side_files.thread_of(file))}
    wanted = set(threads.values())
    for folder, pattern in set(map(side_files.search_of, threads)):
        yield from (file for file in _glob(folder, pattern) if side_files.thread_of(file) in wanted)


def _glob(folder: PurePosixPath, pattern: str) -> Iterator[PurePosixPath]:
    return (folder / name for name in glob.iglob(pattern, root_dir=folder))  # noqa: PTH207 - it never raises


def _file_source(file: Path, *, is_named: bool) -> Source:
    opener = partial(_open_file, file, may_be_pipe=is_named)
    return Source(fix_surrogates(str(file)), fix_surrogates(os.path.realpath(file)), fix_surrogates(file.name), opener)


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
