"""Files of arrays beside the database, which a process maps into its memory in place of reading many rows.

A file counts only while the database names it for its namespace's present revision. So a store may lose any of them.
"""

import logging
import mmap
import os
import time
import uuid
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memengine.store.database import Store
from memengine.store.locks import FairFileLock
from memengine.store.rows import Version
from memengine.store.snapshot import Snapshot

Arrays = dict[str, NDArray[Any]]

_FOLDER, _KEY, _ALIGNMENT = "arrays", "arrays:", 64
_log = logging.getLogger(__name__)


def arrays_of(db: Snapshot, namespace: int) -> dict[str, Any]:
    """What was saved last, whether or not it still counts."""
    return dict(db.meta.get(f"{_KEY}{namespace}", {}))


def load_arrays(folder: Path, db: Snapshot, version: Version, layout: int) -> Arrays | None:
    """They are read-only. `layout` is the caller's version of what they mean."""
    about = arrays_of(db, version.key)
    if (about.get("revision"), about.get("layout")) != (version.revision, layout):
        return None
    try:
        with (folder / _FOLDER / about["file"]).open("rb") as file:
            mapped = mmap.mmap(file.fileno(), about["size"], access=mmap.ACCESS_READ)
    except (OSError, ValueError) as error:
        _log.info("The saved arrays cannot be used, so rows are read in their place: %s", error)
        return None
    return {name: np.ndarray(shape, kind, mapped, offset) for name, (kind, shape, offset) in about["arrays"].items()}


def save_arrays(store: Store, version: Version, layout: int, arrays: Mapping[str, Sequence[NDArray[Any]]]) -> None:
    """Each array is given in parts. Hold `saving_lock` from before they were read, so that a purge waits for this."""
    (folder := store.folder / _FOLDER).mkdir(mode=0o700, exist_ok=True)
    path, places, checksum = folder / f"{version.key}-{uuid.uuid4().hex}", {}, 0
    try:
        path.touch(mode=0o600)
        with path.open("wb") as file:
            for name, parts in arrays.items():
                places[name] = parts[0].dtype.str, [sum(map(len, parts)), *parts[0].shape[1:]], file.tell()
                padding = np.zeros(_ALIGNMENT - sum(part.nbytes for part in parts) % _ALIGNMENT, np.uint8)
                for data in (np.ascontiguousarray(part).reshape(-1).view(np.uint8).data for part in (*parts, padding)):
                    file.write(data)
                    checksum = zlib.crc32(data, checksum)
            file.flush()
            os.fsync(file.fileno())
        about = {"file": path.name, "size": path.stat().st_size, "checksum": checksum, "arrays": places}
        about |= {"revision": version.revision, "additions": version.additions, "layout": layout, "time": time.time()}
        with store.write() as db:
            db.meta.put(f"{_KEY}{version.key}", about)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    for older in set(folder.glob(f"{version.key}-*")) - {path}:
        older.unlink()


def saving_lock(store: Store) -> FairFileLock:
    return store.lock(_FOLDER)


def damaged_arrays(store: Store) -> list[str]:
    """It reads them all. One that is missing or cut short is never used, and so is no damage."""
    with store.read() as db:
        saved = {store.folder / _FOLDER / (about := db.meta.get(key))["file"]: about for key in db.meta.keys(_KEY)}
    whole = (path for path, about in saved.items() if path.is_file() and path.stat().st_size >= about["size"])
    return [
        f"The saved arrays in {path} are damaged." for path in whole if checksum_of(path) != saved[path]["checksum"]
    ]


def discard_arrays(store: Store) -> None:
    with saving_lock(store).take():
        with store.write() as db:
            for key in db.meta.keys(_KEY):
                db.meta.remove(key)
        for path in (store.folder / _FOLDER).glob("*"):
            path.unlink()


def checksum_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(2**20):
            checksum = zlib.crc32(data, checksum)
    return checksum
