"""A vector as it is stored: a scale, and a signed byte for each dimension. Rounding moves a cosine by about 0.0004."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memengine.store.sql import reporting_corruption

Vectors = NDArray[np.float32]

_SCALE = np.dtype("<f4")
_LARGEST, _TINY = 127, np.float32(1e-30)


def encode(vectors: Vectors) -> list[bytes]:
    """Each keeps its length."""
    steps = np.rint(vectors / np.abs(vectors).max(axis=1, keepdims=True, initial=_TINY) * _LARGEST)
    rows = np.empty(len(vectors), _layout(vectors.shape[1]))
    rows["scale"] = np.sqrt(np.vecdot(vectors, vectors) / np.maximum(np.vecdot(steps, steps), 1))
    rows["steps"] = steps
    return [row.tobytes() for row in rows]


def decode(blobs: Sequence[bytes]) -> Vectors:
    if not blobs:
        return np.empty((0, 0), dtype=np.float32)
    with reporting_corruption("A vector"):
        rows = np.frombuffer(b"".join(blobs), _layout(len(blobs[0]) - _SCALE.itemsize)).reshape(len(blobs))
        return np.asarray(rows["steps"] * rows["scale"][:, None], dtype=np.float32)


def stored_size(width: int) -> int:
    return _layout(width).itemsize


def int8_of_float16(blob: bytes) -> bytes:
    """For migration 8. A vector with a number that is none gets such a scale, so `doctor` still finds it."""
    with np.errstate(invalid="ignore"):
        return encode(np.frombuffer(blob, "<f2").astype(np.float32)[None])[0]


def _layout(width: int) -> np.dtype[np.void]:
    return np.dtype([("scale", _SCALE), ("steps", np.int8, (width,))])
