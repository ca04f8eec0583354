"""What a file may ask of the reader. docs/formats.md states each of these."""

UNPACKED_BYTES = 256 * 2**20
"""Any archive may unpack to this much."""

UNPACKED_RATIO = 100
"""A larger one may unpack to this many times its own size."""

ARCHIVE_DEPTH = 4
"""Archives within archives."""

RECORD_CHARACTERS = 256 * 2**20
"""One JSON value, one cell of a table, or one text file: what has to be in memory at once."""

BAD_LINES = 100
"""After this many, a file is not read further."""

SPOOL_BYTES = 16 * 2**20
"""What must be read twice and is larger than this waits, encrypted, in a nameless temporary file."""
