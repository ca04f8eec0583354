"""What still holds. Recall, the briefing and the window all ask this, and nothing else decides it.

No verdict is stored. Each is worked out from the facts in scope when it is needed, so the order of import makes no
difference, forgetting a successor restores its predecessor, and a filter on time gives what held then.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memengine.facts.shortlist import Bytes, Sought, as_bonus, may_follow, promising
from memengine.index.fact_table import FactTable, claim
from memengine.index.table import Mask, Rows
from memengine.model.results import Kind
from memengine.tagging import cues, labels, pairs
from memengine.tagging.bounds import Side, bounded, corrects_the_last
from memengine.tagging.labels import Odds
from memengine.tagging.speech import NOT_KEPT

SURE, POSSIBLE = 0.55, 0.06
"""From the first chance on a fact is marked as outdated. From the second on, both are shown with their dates."""

_PROMISING, _SHORTLISTED, _JUDGED = 1_000, 96, 4  # for each fact: roughly, by tags and terms, and with their vectors
_MAX_VOICES, _MAX_FACTS = 32, 4_096  # whose results are kept for the next call
_MIN_PROMISE = 0.5
CERTAIN, _RIVAL_MARGIN = 0.9, 0.05
_FOR_AN_ALLERGY = 0.7  # to drop one by mistake is worse than to keep it
_MAX_IDLE = 0.75
_MAX_CHAIN = 16
_PERSONAL: tuple[Kind, ...] = ("profile", "preference")


class Link(NamedTuple):
    row: int
    chance: float


class _Findings(NamedTuple):
    """What one resolver leaves to the next of the same table. Links and voices hold only for the same scope."""

    links: dict[tuple[int, bool], list[Link]]
    voices: dict[tuple[int | None, bool], Mask]
    sides: dict[int, Side]


class Resolver:
    def __init__(self, table: FactTable, scope: Mask | None = None) -> None:
        """Facts outside `scope` replace nothing."""
        self.table = table
        self.scope = np.ones(len(table), dtype=bool) if scope is None else scope
        found = table.once(_no_findings)
        self._links, self._by_voice, self._sides = found if scope is None else found._replace(links={}, voices={})
        for kept in (self._links, self._sides):
            if len(kept) > _MAX_FACTS:
                kept.clear()

    def prepare(self, rows: Iterable[int]) -> None:
        """Judge these together, which is quicker than one by one."""
        self._judge(rows := list(rows), later=True)
        doubted = (link.row for row in rows for link in self._links[row, True] if SURE <= link.chance < CERTAIN)
        self._judge(doubted, later=False)

    def successor(self, row: int) -> int | None:
        """The fact that replaced, withdrew or finished this one."""
        said = (self.table[column][row] for column in ("text", "speaker", "time", "message"))
        if self.table.corrections and (corrected := self.correction(*said)) is not None:
            return corrected
        if self.table["pinned"][row]:
            return None
        if not (links := [link for link in self.links(row) if link.chance >= SURE]):
            return None
        is_of_health = labels.chance(self.table.odds(row), "attribute", "allergy", "condition") > 1 / 2
        least = _FOR_AN_ALLERGY if is_of_health else SURE
        return next((link.row for link in links if link.chance >= least and self._is_meant(row, link)), None)

    def correction(self, text: str, speaker: int, time: float, message: int) -> int | None:
        """What the user gave in the place of a statement, unless it was made again after that. No time is NaN."""
        table = self.table
        given = table.corrections.get(claim(text, speaker), ())
        later = (row for row in given if table["message"][row] != message and not table["time"][row] <= time)
        return next((row for row in later if self.scope[row]), None)

    def latest(self, row: int) -> int:
        """The end of its line of successors, which may be itself."""
        for _ in range(_MAX_CHAIN):
            if (successor := self.successor(row)) is None:
                break
            row = successor
        return row

    def links(self, row: int, *, later: bool = True) -> list[Link]:
        """The later facts that may replace it, or the earlier ones that it may replace; the likeliest first."""
        self._judge([row], later=later)
        return self._links[row, later]

    def _is_meant(self, row: int, link: Link) -> bool:
        """A change is to one thing. If it fits another earlier fact much better, it is about that one."""
        if link.chance >= CERTAIN:
            return True
        return all(rival.chance < link.chance + _RIVAL_MARGIN for rival in self.links(link.row, later=False))

    def _judge(self, rows: Iterable[int], *, later: bool) -> None:
        """Find the links of each to later facts, or to earlier ones."""
        table, new = self.table, [row for row in dict.fromkeys(rows) if (row, later) not in self._links]
        found: dict[int, list[Link]] = {row: [] for row in new}
        if listed := [(row, other) for row in new for other in self._shortlist(row, later).tolist()]:
            old, young = np.array(listed).T[:: 1 if later else -1]
            for (row, other), chance in zip(listed, self._chances(old, young), strict=True):
                found[row] += [Link(other, chance)] * (chance >= POSSIBLE)
        for row, links in found.items():
            self._links[row, later] = sorted(links, key=lambda link: (-link.chance, table["message"][link.row]))

    def _chances(self, old: Rows, new: Rows) -> Sequence[float]:
        table = self.table
        cosines = np.vecdot(table.vectors(old), table.vectors(new))
        texts = table["text"][old].tolist(), table["text"][new].tolist()
        chances = pairs.chances(pairs.features(*texts, table.odds(old), table.odds(new), cosines)).tolist()
        return list(map(self._settled, chances, cosines.tolist(), old.tolist(), new.tolist()))

    def _settled(self, chance: float, cosine: float, old: int, new: int) -> float:
        """An LLM's no leaves a doubt, so that both are still shown."""
        table = self.table
        if (verdict := table.verdicts.get((table["key"][old], table["key"][new]))) is not None:
            return CERTAIN if verdict else POSSIBLE
        return bounded(chance, self._side(old), self._side(new), cosine=cosine, is_next=new in table.following(old))

    def _side(self, row: int) -> Side:
        if row not in self._sides:
            self._sides[row] = Side.of(self.table["text"][row], self.table.kind(row), self.table.odds(row))
        return self._sides[row]

    def _shortlist(self, row: int, later: bool) -> Rows:
        table, odds = self.table, self.table.odds(row)
        if later and labels.chance(odds, "kind", "event", "done", *NOT_KEPT) >= _MAX_IDLE:  # what happened stays so
            return np.empty(0, dtype=np.int64)
        following = [each for each in table.following(row) if later and corrects_the_last(table["text"][each])]
        if not len(others := self._candidates(row, odds, later, np.array(following, dtype=np.int64))):
            return others
        changes = table.chance("change", "change", "end").take(others if later else row)
        promise = table.overlap(table["text"][row], others) + changes / 3
        if following:
            promise += np.isin(others, following)
        if len(others) > _SHORTLISTED:
            best = np.argpartition(-promise - table.rough_agreement(odds, others), _SHORTLISTED)[:_SHORTLISTED]
            others, promise = others[best], promise[best]
        promise += table.agreement(odds, others) / 2
        promise += np.nan_to_num(np.vecdot(table.vectors(others), table.vectors(row)), nan=0.2)
        best = np.lexsort((table["message"][others], -promise))[:_JUDGED]
        return np.asarray(others[best[promise[best] >= _MIN_PROMISE]])

    def _candidates(self, row: int, odds: Odds, later: bool, following: Rows) -> Rows:
        """The rising rows of the facts that it may be linked to: of very many, the promising ones and `following`."""
        table, voices, count = self.table, self._voices_for(row, later), _PROMISING
        sought = Sought(table["text"][row], 1, odds, table.once(_for_a_change) if later else None)
        first, among = may_follow(table, row, later=later)
        among &= voices[first : first + len(among)]
        while True:
            found = promising(table, sought, among, count, first)
            rows = np.union1d(found, following[voices[following]]) if len(following) else found
            is_linkable = (table.are_later(rows, row) == later) & (table["message"][rows] != table["message"][row])
            if len(found) != count or np.count_nonzero(is_linkable) >= _PROMISING / 2:
                return np.asarray(rows[is_linkable])
            count *= 8  # too many were on the wrong side in time

    def _voices_for(self, row: int, later: bool) -> Mask:
        """People change their own facts. Work is shared: anyone may finish a task, and a user may overrule a choice."""
        table = self.table
        speaker, kind = table["speaker"][row], table.kind(row)
        is_task = later and kind in ("open", "goal")
        is_shared = later and kind not in _PERSONAL and not cues.PERSONAL.search(table["text"][row])
        return self._voices(None if is_task else speaker, is_shared)

    def _voices(self, speaker: int | None, with_users: bool) -> Mask:
        """The facts in scope that are a speaker's, or with None anyone's; and those of any user that are of work."""
        if (speaker, with_users) not in self._by_voice:
            table = self.table
            if len(self._by_voice) == _MAX_VOICES:
                self._by_voice.clear()
            passing = self.scope & (table.chance("kind", *NOT_KEPT) < _MAX_IDLE)
            if speaker is not None:
                of_work = table["is_users"] & ~table.has_kind(*_PERSONAL) if with_users else False
                passing &= (table["speaker"] == speaker) | of_work
            self._by_voice[speaker, with_users] = passing
        return self._by_voice[speaker, with_users]


def _no_findings(table: FactTable) -> _Findings:
    return _Findings({}, {}, {})


def _for_a_change(table: FactTable) -> Bytes:
    return as_bonus(table.chance("change", "change", "end") / 3)
