"""Naming the formats that no reader takes, so that such a file is not called malformed or taken for a document."""

import re

from memengine.errors import FormatError
from memengine.ingest.sources import Source

_AS_JSON = "If it holds messages, save them as JSON, JSON Lines or CSV."
_AS_TEXT = "Save its text as a .txt or .md file."
_UNPACK = "Unpack it, and ingest the result."
_TRANSCRIBE = "Ingest a transcript or a description of it."

_BY_START = (
    (rb"SQLite format 3\0", "an SQLite database", "Export the chats with the program that made it."),
    (rb"\xd0\xcf\x11\xe0", "an office document of the older, binary kind", "Save it as DOCX, CSV or plain text."),
    (rb"\{\\rtf", "an RTF document", _AS_TEXT),
    (rb"PAR1\x15|ARROW1\0", "a Parquet or Arrow table", _AS_JSON),
    (
        rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|.{257}ustar[ \0]",
        "an archive other than zip or gzip",
        _UNPACK,
    ),
    (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....(?:WEBP|WAVE|AVI )|OggS\0|ID3[\2-\4]|\0...ftyp",
        "a picture or a recording",
        _TRANSCRIBE,
    ),
    (rb"(?:\xef\xbb\xbf)?\s*\d+\r?\n\d\d:\d\d:\d\d,\d+ --> ", "a SubRip subtitle file", "Convert it to WebVTT."),
)
_BY_SUFFIX = (
    (".xml .plist .opml", "XML", _AS_JSON),
    (".yaml .yml", "YAML", _AS_JSON),
    (".toml", "TOML", _AS_JSON),
    (".srt .sbv .ass .ssa .ttml", "a subtitle file", "Convert it to WebVTT."),
    (".eml .mbox", "e-mail", _AS_TEXT),
    (".ipynb", "a Jupyter notebook", _AS_TEXT),
)


def refuse(source: Source) -> None:
    """Raise if its first bytes or its suffix show such a format."""
    with source.open() as stream:
        start = stream.read(512)
    known = [(kind, advice) for pattern, kind, advice in _BY_START if re.match(pattern, start, re.DOTALL)]
    known += [(kind, advice) for suffixes, kind, advice in _BY_SUFFIX if source.suffix in suffixes.split()]
    if known:
        raise FormatError(f"it is {known[0][0]}, a format that memengine does not read. {known[0][1]}")
