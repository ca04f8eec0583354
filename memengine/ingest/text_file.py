"""A source as text, however it was saved."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import TextIO

import chardet
import regex

from memengine.errors import FormatError
from memengine.ingest import limits
from memengine.ingest.sources import Source

_PADDING = "\x1a\0"
"""What old editors and interrupted writes leave at the end of a file."""

_HEAD = 2**16
_UNMARKED = ("cp1252", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", *_UNMARKED)
_WIDE_SAMPLE = 128  # bytes; UTF-16 with no mark shows by its zeros, which a long run of Chinese would dilute
_ADVICE = "If it is a transcript, save it as UTF-8."
_NOT_TEXT = regex.compile(r"[\p{Co}\p{Cn}\x00-\x07\x0e-\x1a\x1c-\x1f\x7f-\x9f]")
_PRINTABLE_BINARIES = ("%!PS", "{\\rtf")


class TextFile:
    """Its line ends all read as "\\n"."""

    def __init__(self, source: Source) -> None:
        self.suffix = source.suffix
        self.source = source
        self._encoding = _encoding(source)
        _check(source, self._encoding)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        with self.source.open() as stream:
            # All of it has been checked. Only a last character that is half written can be ignored.
            text = io.TextIOWrapper(stream, self._encoding, errors="ignore")
            try:
                yield text
            finally:
                text.detach()

    @cached_property
    def head(self) -> str:
        with self.open() as text:
            return text.read(_HEAD).rstrip(_PADDING)

    @cached_property
    def whole(self) -> str:
        with self.open() as text:
            whole = "".join(text.read(2**20) for _ in range(limits.RECORD_CHARACTERS // 2**20)).rstrip(_PADDING)
            if text.read(1):
                raise FormatError(f"it has more than {limits.RECORD_CHARACTERS:,} characters. Split it.")
        if whole.count("\n") > limits.TEXT_LINES:
            raise FormatError(f"it has more than {limits.TEXT_LINES:,} lines. Split it.")
        self.require_prose(whole)
        return whole

    def lines(self) -> Iterator[str]:
        with self.open() as text:
            while line := text.readline(limits.RECORD_CHARACTERS + 1):
                if len(line) > limits.RECORD_CHARACTERS:
                    raise FormatError(f"it has a line of more than {limits.RECORD_CHARACTERS:,} characters. Split it.")
                yield line.rstrip(_PADDING)

    def require_prose(self, text: str) -> None:
        """Almost any bytes can be decoded somehow, and only JSON has a syntax to show that they were text."""
        is_garbled = self._encoding in _UNMARKED and len(text.encode("ascii", "ignore")) < len(text) * 0.75
        odd = sum(1 for _ in islice(_NOT_TEXT.finditer(text), len(text) // 100 + 1))
        if is_garbled or odd > len(text) / 100 or text.startswith(_PRINTABLE_BINARIES):
            raise FormatError("it is not text. If it holds a transcript, save that as UTF-8 text, CSV or JSON.")


def _encoding(source: Source) -> str:
    # Plain ASCII fits all of them. The chunk after it completes a character that the end of a chunk has cut.
    pairs = pairwise(chain(source.chunks(), [b""]))
    sample = next((chunk + after for chunk, after in pairs if not chunk.isascii() or b"\0" in chunk), b" ")
    size = _WIDE_SAMPLE if b"\0" in sample[:4] else len(sample)
    found = chardet.detect(sample, max_bytes=size, include_encodings=_ENCODINGS)["encoding"]
    return codecs.lookup(found or "utf-8").name


def _check(source: Source, encoding: str) -> None:
    """Refuse a damaged file before any of it is imported."""
    decoder, done = codecs.getincrementaldecoder(encoding)(), 0
    for chunk in source.chunks():
        done += len(chunk)
        try:
            decoder.decode(chunk)
        except UnicodeDecodeError as error:
            at = done - len(error.object) + error.start
            raise FormatError(f"byte {at} is not valid {encoding} text. {_ADVICE}") from None
        if encoding == "cp1252" and not chunk.decode("utf-8", "ignore").isascii():
            raise FormatError(f"it mixes UTF-8 with bytes that are not valid in it. {_ADVICE}")
