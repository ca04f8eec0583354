"""What a file may ask of the reader. docs/formats.md states each of these."""

from memengine.errors import FormatError

UNPACKED_BYTES = 256 * 2**20
"""Any archive may unpack to this much."""

UNPACKED_RATIO = 100
"""A larger one may unpack to this many times its own size."""

ARCHIVE_DEPTH = 4
"""Archives within archives."""

RECORD_CHARACTERS = 64 * 2**20
"""One JSON value, one row of a table, or one text file: what has to be in memory at once, at up to 4 bytes each."""

RECORD_VALUES = 4_000_000
"""The values within one JSON value, or the cells of one row. Each takes 10 to 100 bytes, however short it is."""

DOCUMENT_BYTES = 100 * 2**20
"""A PDF, HTML or DOCX file, which is converted in memory."""

TEXT_LINES = 1_000_000
"""The lines of a dialogue or a document."""

MESSAGES = 250_000
"""The messages of one conversation, which is in memory at once."""

SESSIONS = 1_000_000
"""The sessions of a file in which they may be interleaved."""

JUNK_RECORDS = 100_000
"""JSON values too short to be a message, or rows that lack a speaker or a text, if they are nine in ten."""

EMPTY_ROWS = 2_000_000
"""Likewise. A spreadsheet may save all of its 1,048,576 rows."""

BAD_LINES = 100
"""After this many, a file is not read further."""

SPOOL_BYTES = 16 * 2**20
"""What must be read twice and is larger than this waits in a nameless temporary file."""


def check_messages(count: int, place: str) -> None:
    if count > MESSAGES:
        raise FormatError(f"{place} has more than {MESSAGES:,} messages. Split it into shorter conversations.")


def is_mostly_junk(junk: int, total: int, allowed: int) -> bool:
    return junk > allowed and junk > total * 0.9
