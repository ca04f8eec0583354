"""A run of a namespace's facts, as arrays. It never changes, so what is worked out from it outlasts an addition."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from memengine.index.candidates import TERM_SLOTS
from memengine.index.columns import PackedTexts
from memengine.index.memo import Memo
from memengine.model.results import Kind
from memengine.store import Arrays, Origin, Reading
from memengine.tagging import labels
from memengine.tagging.labels import LABELS, Odds

KINDS: tuple[Kind, ...] = get_args(Kind)

_PLAIN = {"entry": "i8", "session": "i8", "message": "i8", "time": "f8", "is_users": "?", "quotes": "?", "pinned": "?"}
_ROW_BYTES = 220  # what is worked out for a fact and kept, here and in its table
_MIN_APART, _MIN_RATIO = 4_000, 8  # a segment of so many rows, and so many times the next one's, is left alone


@dataclass(frozen=True, eq=False)
class FactSegment(Memo):
    """Its columns are the fields of `Origin` and `Reading`. An unknown time is NaN."""

    columns: dict[str, Any]
    corrects: dict[int, str]
    """That field, for the few rows that have it."""
    _saved_index: tuple[NDArray[np.int32], NDArray[np.uint16], NDArray[np.int64]] | None = None

    @classmethod
    def of(cls, facts: Sequence[tuple[Origin, Reading]], keys: Sequence[int] = ()) -> Self:
        """Facts that are not stored have the key 0."""
        fields = [*Origin._fields, *Reading._fields]
        rows = [origin + found for origin, found in facts]
        raw = dict(zip(fields, zip(*rows, strict=True), strict=True)) if rows else dict.fromkeys(fields, ())
        width = max((len(vector) for vector in raw["vector"] if vector), default=0)
        columns = {name: np.array(raw[name], dtype=kind) for name, kind in _PLAIN.items()} | {
            "key": np.array(keys or [0] * len(rows), dtype=np.int64),
            "is_item": np.array([item is not None for item in raw["item"]], dtype=bool),
            "speaker": np.array(list(map(speaker_code, raw["speaker"])), dtype=np.uint32),
            "kind": np.array(list(map(KINDS.index, raw["kind"])), dtype=np.int8),
            "odds": np.asfortranarray(_matrix(raw["odds"], "u1", len(LABELS))),
            "terms": _matrix(raw["terms"], "<u2", TERM_SLOTS),
            "vector": _matrix([vector or bytes(width) for vector in raw["vector"]], "i1", width),
            "text": PackedTexts.of(raw["text"]),
        }
        return cls(columns, {row: claims for row, claims in enumerate(raw["corrects"]) if claims})

    @classmethod
    def merged(cls, segments: Sequence[Self], without: str = "") -> Self:
        """The odds lie label by label, as much is asked of one label for all facts."""
        columns: dict[str, Any] = {
            name: np.concatenate(parts_of(segments, name))
            for name in segments[0].columns
            if name not in ("text", "odds", without)
        }
        columns["text"] = PackedTexts.joined(parts_of(segments, "text"))
        columns["odds"] = np.concatenate([part.T for part in parts_of(segments, "odds")], axis=1).T
        return cls(columns, corrects_of(segments))

    @classmethod
    def restored(cls, saved: Arrays) -> Self:
        columns: dict[str, Any] = dict(saved)
        columns |= {"text": PackedTexts(saved["text"], columns.pop("text starts")), "odds": saved["odds"].T}
        index = columns.pop("holders"), columns.pop("vocabulary"), columns.pop("holder starts")
        return cls(columns, dict(json.loads(columns.pop("corrects").tobytes())), index)

    def __len__(self) -> int:
        return len(self.columns["entry"])

    @property
    def nbytes(self) -> int:
        return _ROW_BYTES * len(self) + sum(int(column.nbytes) for column in self.columns.values())

    def chance(self, head: str, names: tuple[str, ...]) -> Odds:
        """For every row. A stored byte is the root of a probability."""
        total = np.zeros(len(self), dtype=np.float32)
        for label in labels.indexes(head, names):
            total += np.square(self.columns["odds"][:, label], dtype=np.uint16)
        return total / np.float32(255**2)

    def holders(self, term: int) -> NDArray[np.int32]:
        """The rising rows that have a hashed term among their own."""
        rows, vocabulary, starts = self._index
        wanted = np.uint16(term)
        return rows[starts[vocabulary.searchsorted(wanted)] : starts[vocabulary.searchsorted(wanted, side="right")]]

    @cached_property
    def _index(self) -> tuple[NDArray[np.int32], NDArray[np.uint16], NDArray[np.int64]]:
        """The holders of each term in turn, those terms, and where each one's holders start."""
        if self._saved_index:
            return self._saved_index
        places = np.flatnonzero((terms := self.columns["terms"].ravel()) != 0)
        rows = (places // TERM_SLOTS).astype(np.int32)[np.argsort(terms[places], kind="stable")]
        vocabulary, counts = np.unique(terms[places], return_counts=True)
        return rows, vocabulary, np.insert(counts.cumsum(), 0, 0)


def to_save(segments: Sequence[FactSegment]) -> dict[str, Sequence[NDArray[Any]]]:
    """The parts of each array that `restored` takes. The vectors are most of them, and are not copied."""
    whole = FactSegment.merged(segments, without="vector")
    texts, (holders, vocabulary, starts) = whole.columns["text"], whole._index
    arrays = whole.columns | {
        "text": texts.data,
        "text starts": texts.starts,
        "odds": whole.columns["odds"].T,
        "corrects": np.frombuffer(json.dumps(list(whole.corrects.items())).encode(), np.uint8),
        "holders": holders,
        "vocabulary": vocabulary,
        "holder starts": starts,
    }
    return {name: [array] for name, array in arrays.items()} | {"vector": parts_of(segments, "vector")}


def extended(segments: Sequence[FactSegment], more: Sequence[FactSegment]) -> list[FactSegment]:
    """Few segments of falling sizes, so that a small addition copies little."""
    kept, last = list(segments), [each for each in more if len(each)]
    if not last:
        return kept
    while kept and len(kept[-1]) < max(_MIN_APART, _MIN_RATIO * sum(map(len, last))):
        last.insert(0, kept.pop())
    return [*kept, FactSegment.merged(last)]


def parts_of(segments: Sequence[FactSegment], column: str) -> list[Any]:
    """With zeros for the vectors of a segment that has none."""
    parts = [each.columns[column] for each in segments]
    shape = max(part.shape[1:] for part in parts)
    return [part if part.shape[1:] == shape else np.broadcast_to(np.int8(0), (len(part), *shape)) for part in parts]


def placed(segments: Sequence[FactSegment]) -> Iterator[tuple[FactSegment, int]]:
    """Each with the row at which it starts."""
    return zip(segments, accumulate(map(len, segments), initial=0), strict=False)


def corrects_of(segments: Sequence[FactSegment]) -> dict[int, str]:
    return {start + row: claims for each, start in placed(segments) for row, claims in each.corrects.items()}


def speaker_code(name: str) -> int:
    return zlib.crc32(name.encode())


def _matrix(blobs: Sequence[bytes], kind: str, width: int) -> NDArray[Any]:
    return np.frombuffer(b"".join(blobs), dtype=kind).reshape(len(blobs), width)
