"""A namespace's facts as arrays, kept between searches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memengine.embed import Vectors
from memengine.index import reading
from memengine.index.candidates import hashed_terms
from memengine.index.columns import Stacked
from memengine.index.fact_segment import KINDS, FactSegment, corrects_of, extended, parts_of, placed
from memengine.index.memo import Memo
from memengine.index.table import Mask, Rows
from memengine.model.results import Kind
from memengine.store import Arrays, Origin, Reading, Snapshot, reporting_corruption
from memengine.tagging.labels import COLUMNS, Odds

_MAX_UNREAD = 2_000  # entries that wait to be read, and whose wording stands in meanwhile
_PAGE = 20_000  # facts that are read at a time
_NEAR = 4  # messages
_WIDE = ("text", "vector", "odds", "terms")  # columns
_SQUARES = np.square(np.linspace(0, 1, 256), dtype=np.float32)  # a stored byte is the root of a probability


@dataclass(frozen=True, eq=False)
class FactTable(Memo):
    """The columns of its segments, one after the other. The wide ones are indexed only by rows."""

    segments: Sequence[FactSegment]
    verdicts: Mapping[tuple[int, int], bool] = field(default_factory=dict)
    """An LLM's, by the keys of an earlier and a later fact."""

    def __len__(self) -> int:
        return sum(map(len, self.segments))

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.once(FactTable._column, column)

    def odds(self, rows: ArrayLike) -> Odds:
        return _SQUARES.take(self["odds"][np.asarray(rows, dtype=np.int64)])

    def chance(self, head: str, *names: str) -> Odds:
        """For every row."""
        return self.once(FactTable._chance, head, names)

    def vectors(self, rows: ArrayLike) -> Vectors:
        """Of unit length, or NaN."""
        held = self["vector"][np.asarray(rows, dtype=np.int64)]
        return reading.unit(held if held.shape[-1] else np.zeros((*held.shape[:-1], 1)))

    def has_kind(self, *kinds: Kind) -> Mask:
        return np.asarray(np.any([self["kind"] == KINDS.index(kind) for kind in kinds], axis=0))

    def kind(self, row: int) -> Kind:
        return KINDS[int(self["kind"][row])]

    def overlap(self, text: str, rows: Rows) -> Odds:
        """For each, the share of the rarest terms of `text` that are among its own."""
        own, shares = term_shares(text), np.zeros(2**16, dtype=np.float32)
        shares[list(own)] = list(own.values())
        return np.asarray(np.einsum("ij->i", shares.take(self["terms"][rows])))

    def overlaps(self, text: str) -> Odds:
        """The same for every row."""
        shares = np.zeros(len(self), dtype=np.float32)
        for segment, start in placed(self.segments):
            for term, share in term_shares(text).items():
                np.add.at(shares[start:], segment.holders(term), np.float32(share))
        return shares

    def of_messages(self, messages: Rows) -> Rows:
        (rising, rows), distinct = self._by_message, np.unique(messages)
        firsts, ends = rising.searchsorted(distinct), rising.searchsorted(distinct, side="right")
        counts = ends - firsts
        return np.asarray(rows[np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())])

    def of_message(self, message: int) -> list[int]:
        first, last = self._by_message[0].searchsorted((message, message + 1))
        return list(self._by_message[1][first:last].tolist())

    def message_before(self, message: int) -> int:
        """The last one before it that has facts, in any session; or 0."""
        index = np.searchsorted(self._by_message[0], message)
        return int(self._by_message[0][index - 1]) if index else 0

    def following(self, row: int) -> list[int]:
        """The facts of the next message that has any, if that comes soon after in the same session."""
        messages, rows = self._by_message
        index = messages.searchsorted(self["message"][row], side="right")
        is_near = index < len(rows) and self["session"][rows[index]] == self["session"][row]
        return self.of_message(messages[index]) if is_near and messages[index] - self["message"][row] <= _NEAR else []

    def agreement(self, odds: Odds, rows: Rows) -> Odds:
        """How alike their attributes are to those of `odds`, as in `pairs.agreement`."""
        attributes = COLUMNS["attribute"]
        return np.asarray(np.einsum("ij,j", self._roots(attributes)[rows], np.sqrt(odds[attributes]) / 255))

    def rough_agreement(self, odds: Odds, rows: Rows) -> Odds:
        """The same, from only the likeliest attributes of `odds`."""
        weighed = likeliest_attributes(odds).items()
        return np.asarray(sum(self._roots(label)[rows] * np.float32(weight / 255) for label, weight in weighed))

    def are_later(self, rows: Rows, row: int) -> Mask:
        """By their times, since files are imported in any order; within a session or undated, as they arrived."""
        times, time, is_apart = self["time"][rows], self["time"][row], self["session"][rows] != self["session"][row]
        is_after, is_before = is_apart & (times > time), is_apart & (times < time)
        return np.asarray(is_after | (~is_before & (self["message"][rows] > self["message"][row])))

    @cached_property
    def newest_first(self) -> Rows:
        """An undated one is as new as all that arrived before it. Those of one message keep their order."""
        messages, rows = self._by_message
        times = np.nan_to_num(
            np.where(np.isnan(self["time"][rows]), np.fmax.accumulate(self["time"][rows]), self["time"][rows])
        )
        return np.asarray(rows[np.lexsort((-messages, -times))])

    @cached_property
    def corrects(self) -> dict[int, str]:
        """The claims that a row corrects, for the few that do."""
        return corrects_of(self.segments)

    @cached_property
    def corrections(self) -> dict[str, list[int]]:
        """The rows with which the user corrected a fact, oldest first, by its `claim`."""
        found: dict[str, list[int]] = {}
        for row in sorted(self.corrects, key=self["time"].__getitem__):
            for corrected in self.corrects[row].split():
                found.setdefault(corrected, []).append(row)
        return found

    def _column(self, name: str) -> NDArray[Any]:
        parts, join = parts_of(self.segments, name), Stacked if name in _WIDE else np.concatenate
        return cast("NDArray[Any]", join(parts) if parts[1:] else parts[0])

    def _chance(self, head: str, names: tuple[str, ...]) -> Odds:
        parts = [each.once(FactSegment.chance, head, names) for each in self.segments]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def _roots(self, labels: int | slice) -> Any:
        parts = [each.columns["odds"][:, labels] for each in self.segments]
        return Stacked(parts) if parts[1:] else parts[0]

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
        self._stored = [FactSegment.restored(saved) if saved else FactSegment.of([])]
        self._whole = FactTable(self._stored)
        self._unread: dict[int, list[tuple[Origin, Reading]]] = {}

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in {*self._stored, *self._whole.segments})

    def stored(self, db: Snapshot) -> list[FactSegment]:
        pages = self._stored[-1:]
        with reporting_corruption("A fact"):
            while len(pages) == 1 or len(pages[-1]) == _PAGE:
                keys, added = db.facts.listing(self._namespace, int(pages[-1].columns["key"][-1:].sum()), _PAGE)
                pages.append(FactSegment.of(added, keys))
            self._stored = extended(self._stored, pages[1:])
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
            unread = FactSegment.of([fact for own in self._unread.values() for fact in own])
            self._whole = FactTable(extended(self._stored, [unread]), self._verdicts)
            self._additions = additions
        return self._whole


@lru_cache(maxsize=16)
def term_shares(text: str) -> Mapping[int, float]:
    """Its hashed terms, each with its share of their rarity."""
    total = max(sum((own := hashed_terms(text)).values()), 0.1)
    return {term: weight / total for term, weight in own.items()}


def likeliest_attributes(odds: Odds) -> dict[int, float]:
    """Three labels, each with the root of its probability."""
    likeliest = COLUMNS["attribute"].start + np.argsort(-odds[COLUMNS["attribute"]])[:3]
    return dict(zip(likeliest.tolist(), np.sqrt(odds[likeliest]).tolist(), strict=True))


def claim(text: str, speaker: int) -> str:
    """Names what one speaker said, in any copy of its message and in any store, without repeating it."""
    return f"{reading.digest(text)}-{speaker:x}"
