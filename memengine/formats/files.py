"""Finding files, and reading them as text and as JSON however they were saved."""

import codecs
import gzip
import json
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from memengine.errors import FormatError

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


@dataclass(frozen=True)
class Record:
    """One JSON value of a file."""

    place: str
    value: object


def walk(path: Path, *, skip: Path) -> Iterator[Path]:
    """`path`, or the files under it in name order, without hidden ones and the folder `skip`."""
    if not os.path.isdir(path) or not os.access(path, os.R_OK | os.X_OK):  # noqa: PTH112 - it never raises
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith(".") and not (child.is_dir() and (child.is_symlink() or child.samefile(skip))):
            yield from walk(child, skip=skip)


def read_records(path: Path) -> tuple[list[Record], list[str]]:
    """The values of a JSON or JSON Lines file, with a top-level array unpacked, and what was wrong with it."""
    text = _read_text(path).rstrip("\x1a\0")
    decoder = json.JSONDecoder(strict=False)
    records: list[Record] = []
    at, line = 0, 1
    while (start := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except RecursionError:
            raise FormatError(f"line {line} is nested too deeply to be a transcript. Flatten it.") from None
        except ValueError as error:
            cause = (
                f"line {error.lineno} is not valid JSON ({error.msg}, column {error.colno})"
                if isinstance(error, json.JSONDecodeError)
                else f"line {line}: {error}"
            )
            if records and "\n" not in text[start:].strip():
                return records, [f"{cause}. If it is still being written, ingest the file again later."]
            raise FormatError(f"{cause}. Mend it, or save the messages as JSON or JSON Lines.") from None
        records.append(Record(f"line {line}", value))
        line += text.count("\n", start, at)
    if len(records) == 1 and isinstance(records[0].value, list):
        records = [Record(f"entry {number}", value) for number, value in enumerate(records[0].value, start=1)]
    return records, []


def _read_text(path: Path) -> str:
    try:
        if path.exists() and not (path.is_file() or path.is_fifo() or path.is_dir()):
            raise FormatError("it is not a regular file. Name a transcript or a folder of them.")
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"it is a damaged gzip file ({error}). Fetch or pack it again.") from error
    except OSError as error:
        raise FormatError(f"it cannot be read ({error.strerror}). Check the path and its permissions.") from error
    if data.startswith(b"PK\x03\x04"):
        raise FormatError("it is a zip archive. Unpack it, and ingest the folder.")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None) or json.detect_encoding(data)
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        return _not_unicode(data, error)


def _not_unicode(data: bytes, error: UnicodeDecodeError) -> str:
    if error.end == len(data):  # the writer is in the middle of its last character
        return data[: error.start].decode(error.encoding).removeprefix("\ufeff")
    # Text that holds any valid multi-byte UTF-8 is damaged UTF-8, which Windows-1252 would garble.
    if error.encoding == "utf-8" and data.decode(errors="ignore").isascii() and b"\0" not in data:
        text = data.decode("cp1252", errors="replace")
        if "\ufffd" not in text:
            return text
    raise FormatError(f"byte {error.start} is not valid {error.encoding} text. Save the file as UTF-8.")
