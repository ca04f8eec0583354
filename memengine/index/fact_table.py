"""A namespace's facts as arrays, kept between searches."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memengine.embed import Vectors
from memengine.index import reading
from memengine.index.candidates import TERM_SLOTS, hashed_terms
from memengine.index.columns import PackedTexts, Stacked, joined
from memengine.index.table import Mask, Rows
from memengine.model.results import Kind
from memengine.store import Arrays, Origin, Reading, Snapshot, reporting_corruption
from memengine.tagging import labels
from memengine.tagging.labels import COLUMNS, LABELS, Odds

_MAX_UNREAD = 2_000  # entries that wait to be read, and whose wording stands in meanwhile
_PAGE = 20_000  # facts that are read at a time
_NEAR = 4  # messages
_ROW_BYTES = 250  # what a fact's text and its look-ups take
_PLAIN = {"entry": "i8", "session": "i8", "message": "i8", "time": "f8", "is_users": "?", "quotes": "?", "pinned": "?"}
_SQUARES = np.square(np.linspace(0, 1, 256), dtype=np.float32)  # a stored byte is the root of a probability
_KINDS: tuple[Kind, ...] = get_args(Kind)
_OBJECTS = ("text", "corrects")


@dataclass(frozen=True, eq=False)
class FactTable:
    """Its columns are the fields of `Origin` and `Reading`. An unknown time is NaN."""

    columns: dict[str, NDArray[Any]]
    verdicts: Mapping[tuple[int, int], bool] = field(default_factory=dict)
    """An LLM's, by the keys of an earlier and a later fact."""
    memo: dict[Any, Any] = field(default_factory=dict)
    """What was worked out from these rows."""

    @classmethod
    def of(cls, facts: Sequence[tuple[Origin, Reading]], keys: Sequence[int] = ()) -> Self:
        """Facts that are not stored have the key 0."""
        fields = [*Origin._fields, *Reading._fields]
        rows = [origin + found for origin, found in facts]
        raw = dict(zip(fields, zip(*rows, strict=True), strict=True)) if rows else dict.fromkeys(fields, ())
        width = max((len(vector) for vector in raw["vector"] if vector), default=0)
        return cls(
            {name: np.array(raw[name], dtype=kind) for name, kind in (_PLAIN | dict.fromkeys(_OBJECTS, "O")).items()}
            | {
                "key": np.array(keys or [0] * len(rows), dtype=np.int64),
                "item": np.array([item or 0 for item in raw["item"]], dtype=np.int64),
                "speaker": np.array(list(map(speaker_code, raw["speaker"])), dtype=np.int64),
                "kind": np.array(list(map(_KINDS.index, raw["kind"])), dtype=np.int8),
                "odds": _matrix(raw["odds"], "u1", len(LABELS)),
                "terms": _matrix(raw["terms"], "<u2", TERM_SLOTS),
                "vector": _matrix([vector or bytes(width) for vector in raw["vector"]], "i1", width),
            }
        )

    def __len__(self) -> int:
        return len(self["entry"])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    def __add__(self, other: Self) -> Self:
        if not len(other) or not len(self):
            return other if len(other) else self
        own, more = _of_one_width([self, other])
        few_at_a_time = {name: joined(own[name], more[name]) for name in ("text", "vector")}
        return type(self)(few_at_a_time | _concatenated([own, more], without=few_at_a_time))

    @classmethod
    def whole(cls, pages: Sequence[Self]) -> Self:
        return cls(_concatenated(_of_one_width(pages)))

    def to_save(self) -> dict[str, Sequence[NDArray[Any]]]:
        texts, vectors, corrected = (
            PackedTexts.of(self["text"].tolist()),
            self["vector"],
            np.flatnonzero(self["corrects"]),
        )
        corrects = json.dumps(list(zip(corrected.tolist(), self["corrects"][corrected], strict=True)))
        return {name: [column] for name, column in self.columns.items()} | {
            "text": [texts.data],
            "text starts": [texts.starts],
            "corrects": [np.frombuffer(corrects.encode(), np.uint8)],
            "odds": [self["odds"].T],
            "vector": [cast(NDArray[Any], vectors.start), vectors.rest] if isinstance(vectors, Stacked) else [vectors],
        }

    @classmethod
    def restored(cls, saved: Arrays) -> Self:
        columns: dict[str, Any] = dict(saved)
        columns["text"] = Stacked(PackedTexts(saved["text"], columns.pop("text starts")))
        columns["corrects"] = np.full(len(saved["key"]), None)
        for row, claims in json.loads(saved["corrects"].tobytes()):
            columns["corrects"][row] = claims
        columns["odds"], columns["vector"] = saved["odds"].T, Stacked(saved["vector"])
        return cls(columns)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values()) + _ROW_BYTES * len(self)

    def odds(self, rows: ArrayLike) -> Odds:
        return _SQUARES.take(self["odds"][np.asarray(rows, dtype=np.int64)])

    def chance(self, head: str, *names: str) -> Odds:
        """For every row."""
        if (head, names) not in self.memo:
            self.memo[head, names] = sum(_SQUARES.take(self["odds"][:, label]) for label in labels.indexes(head, names))
        return np.asarray(self.memo[head, names])

    def vectors(self, rows: ArrayLike) -> Vectors:
        """Of unit length, or NaN."""
        held = self["vector"][np.asarray(rows, dtype=np.int64)]
        return reading.unit(held if held.shape[-1] else np.zeros((*held.shape[:-1], 1)))

    def has_kind(self, *kinds: Kind) -> Mask:
        return np.asarray(np.any([self["kind"] == _KINDS.index(kind) for kind in kinds], axis=0))

    def kind(self, row: int) -> Kind:
        return _KINDS[int(self["kind"][row])]

    def overlap(self, text: str) -> Odds:
        """For every row, the share of the rarest terms of `text` that are among its own."""
        (terms, rows), own = self._by_term, hashed_terms(text)
        shares, total = np.zeros(len(self), dtype=np.float32), max(sum(own.values()), 0.1)
        wanted = np.array(list(own), dtype=terms.dtype)
        ends = terms.searchsorted(wanted).tolist(), terms.searchsorted(wanted, side="right").tolist()
        for weight, first, last in zip(own.values(), *ends, strict=True):
            shares[rows[first:last]] += weight / total
        return shares

    def of_message(self, message: int) -> list[int]:
        first, last = np.searchsorted(self._by_message[0], [message, message + 1])
        return list(self._by_message[1][first:last].tolist())

    def message_before(self, message: int) -> int:
        """The last one before it that has facts, in any session; or 0."""
        index = np.searchsorted(self._by_message[0], message)
        return int(self._by_message[0][index - 1]) if index else 0

    def following(self, row: int) -> list[int]:
        """The facts of the next message that has any, if that comes soon after in the same session."""
        messages, rows = self._by_message
        index = np.searchsorted(messages, self["message"][row], side="right")
        is_near = index < len(rows) and self["session"][rows[index]] == self["session"][row]
        return self.of_message(messages[index]) if is_near and messages[index] - self["message"][row] <= _NEAR else []

    def rough_agreement(self, odds: Odds, rows: Rows) -> Odds:
        """As `pairs.agreement`, from only the three likeliest attributes of `odds`."""
        likeliest = COLUMNS["attribute"].start + np.argsort(-odds[COLUMNS["attribute"]])[:3]
        return np.asarray(sum(self["odds"][:, label][rows] * (np.sqrt(odds[label]) / 255) for label in likeliest))

    def later_than(self, row: int) -> Mask:
        """By their times, since files are imported in any order; within a session or undated, as they arrived."""
        time, is_apart = self["time"], self["session"] != self["session"][row]
        is_after, is_before = is_apart & (time > time[row]), is_apart & (time < time[row])
        return np.asarray(is_after | (~is_before & (self["message"] > self["message"][row])))

    @cached_property
    def newest_first(self) -> Rows:
        """An undated one is as new as all that arrived before it. Those of one message keep their order."""
        messages, rows = self._by_message
        times = np.nan_to_num(
            np.where(np.isnan(self["time"][rows]), np.fmax.accumulate(self["time"][rows]), self["time"][rows])
        )
        return np.asarray(rows[np.lexsort((-messages, -times))])

    @cached_property
    def corrections(self) -> dict[str, list[int]]:
        """The rows with which the user corrected a fact, oldest first, by its `claim`."""
        found: dict[str, list[int]] = {}
        for row in sorted(np.flatnonzero(self["corrects"].astype(bool)).tolist(), key=self["time"].__getitem__):
            for corrected in self["corrects"][row].split():
                found.setdefault(corrected, []).append(row)
        return found

    @cached_property
    def _by_term(self) -> tuple[NDArray[np.uint16], NDArray[np.int32]]:
        places = np.argsort(terms := self["terms"].ravel(), kind="stable")
        return terms[places], (places // TERM_SLOTS).astype(np.int32)

    @cached_property
    def _by_message(self) -> tuple[Rows, Rows]:
        rows = np.argsort(self["message"], kind="stable")
        return self["message"][rows], rows


class FactCache:
    """The stored facts, and for entries that wait to be read, what their wording gives."""

    def __init__(self, namespace: int, saved: Arrays | None = None) -> None:
        self._namespace = namespace
        self._additions, self._newest_verdict = -1, 0
        self._verdicts: dict[tuple[int, int], bool] = {}
        self._stored = self._whole = FactTable.restored(saved) if saved else FactTable.of([])
        self._unread: dict[int, list[tuple[Origin, Reading]]] = {}

    @property
    def nbytes(self) -> int:
        return self._whole.nbytes + (len(self._stored) < len(self._whole)) * self._stored.nbytes

    def stored(self, db: Snapshot) -> FactTable:
        pages = [self._stored]
        with reporting_corruption("A fact"):
            while len(pages) == 1 or len(pages[-1]) == _PAGE:
                keys, added = db.facts.listing(self._namespace, int(pages[-1]["key"][-1:].sum()), _PAGE)
                pages.append(FactTable.of(added, keys))
            self._stored += FactTable.whole(pages[1:])
        return self._stored

    def table(self, db: Snapshot, additions: int) -> FactTable:
        if additions != self._additions:
            self.stored(db)
            self._newest_verdict, verdicts = db.facts.verdicts(self._namespace, self._newest_verdict)
            self._verdicts |= verdicts
            waiting = sorted(db.facts.unread(self._namespace, 1, _MAX_UNREAD))
            new = [entry for entry in waiting if entry not in self._unread]
            self._unread = {entry: self._unread.get(entry, []) for entry in waiting}
            for origin, found in reading.read_by_wording(list(db.facts.sources(new))) if new else ():
                self._unread[origin.entry].append((origin, found))
            whole = self._stored + FactTable.of([fact for own in self._unread.values() for fact in own])
            self._whole = FactTable(whole.columns, self._verdicts)
            self._additions = additions
        return self._whole


def speaker_code(name: str) -> int:
    return zlib.crc32(name.encode())


def claim(text: str, speaker: int) -> str:
    """Names what one speaker said, in any copy of its message and in any store, without repeating it."""
    return f"{reading.digest(text)}-{speaker:x}"


def _of_one_width(tables: Sequence[FactTable]) -> list[dict[str, NDArray[Any]]]:
    """Their columns, with zeros for the vectors of a table that has none."""
    width = max(each["vector"].shape[1] for each in tables)
    return [each.columns | {"vector": _padded(each["vector"], width)} for each in tables]


def _concatenated(parts: Sequence[Mapping[str, Any]], without: Iterable[str] = ()) -> dict[str, NDArray[Any]]:
    """The odds lie label by label, as most is asked of one label for all facts."""
    names = [name for name in parts[0] if name not in (*without, "odds")]
    odds = np.concatenate([np.ascontiguousarray(part["odds"].T) for part in parts], axis=1).T
    return {name: np.concatenate([part[name] for part in parts]) for name in names} | {"odds": odds}


def _matrix(blobs: Sequence[bytes], kind: str, width: int) -> NDArray[Any]:
    return np.frombuffer(b"".join(blobs), dtype=kind).reshape(len(blobs), width)


def _padded(vectors: NDArray[Any], width: int) -> NDArray[Any]:
    return vectors if vectors.shape[1] == width else np.zeros((len(vectors), width), dtype=np.int8)
