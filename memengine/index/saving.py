"""Saving a large namespace's caches, so that a new process maps them and reads only the rows that came since."""

import logging
import time

from memengine.index.cache import LAYOUT, NamespaceCache
from memengine.store import Store, arrays_of, load_arrays, save_arrays, saving_lock

MIN_ROWS = 2_000
"""Fewer take no time to read."""
_PAUSE_SECONDS = 60  # between two saves in the background
_log = logging.getLogger(__name__)


def save_if_due(store: Store, namespace: str, *, now: bool) -> None:
    if not _is_due(store, namespace, now):
        return
    with saving_lock(store).take():
        if not _is_due(store, namespace, now):
            return
        with store.read() as db:
            version = db.meta.version(namespace)
            arrays = NamespaceCache(store.folder).to_save(db, version)
        try:
            save_arrays(store, version, LAYOUT, arrays)
        except OSError as error:
            _log.warning(
                "A new process will be slow to start, as %s cannot be written to (%s).", store.folder, error.strerror
            )


def _is_due(store: Store, namespace: str, now: bool) -> bool:
    with store.read() as db:
        if not db.entries.has_at_least((version := db.meta.version(namespace)).key, MIN_ROWS):
            return False
        saved, is_usable = arrays_of(db, version.key), load_arrays(store.folder, db, version, LAYOUT) is not None
    is_behind = not is_usable or version.additions - saved["additions"] >= MIN_ROWS
    return is_behind and (now or time.time() - saved.get("time", 0) > _PAUSE_SECONDS)
