"""All SQL. The rest of memengine uses only the names below, so another database would be another such folder."""

from memengine.store.arrays import (
    Arrays,
    arrays_of,
    checksum_of,
    damaged_arrays,
    discard_arrays,
    load_arrays,
    save_arrays,
    saving_lock,
)
from memengine.store.database import Store
from memengine.store.entries import LISTED
from memengine.store.facts import Origin, Reading, Unread
from memengine.store.integrity import Check, checks
from memengine.store.locks import BusyError
from memengine.store.quantising import decode, encode
from memengine.store.read_only import ReadOnlyStore
from memengine.store.rewriting import backup, empty_log, scrub, sync_folder
from memengine.store.rows import (
    END,
    Analysis,
    Chunk,
    Departure,
    EntryText,
    Import,
    Session,
    Span,
    Stored,
    Tags,
    Version,
    WindowState,
)
from memengine.store.snapshot import Snapshot
from memengine.store.sql import CorruptError, UnwritableError, reporting_corruption
from memengine.store.vectors import PlacedVector

__all__ = [
    "END",
    "LISTED",
    "Analysis",
    "Arrays",
    "BusyError",
    "Check",
    "Chunk",
    "CorruptError",
    "Departure",
    "EntryText",
    "Import",
    "Origin",
    "PlacedVector",
    "ReadOnlyStore",
    "Reading",
    "Session",
    "Snapshot",
    "Span",
    "Store",
    "Stored",
    "Tags",
    "Unread",
    "UnwritableError",
    "Version",
    "WindowState",
    "arrays_of",
    "backup",
    "checks",
    "checksum_of",
    "damaged_arrays",
    "decode",
    "discard_arrays",
    "empty_log",
    "encode",
    "load_arrays",
    "reporting_corruption",
    "save_arrays",
    "saving_lock",
    "scrub",
    "sync_folder",
]
