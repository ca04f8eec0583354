"""Bringing hits up to date: outdated ones are marked and get their successors, and a request its standing facts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from memengine.facts import standing
from memengine.facts.known import Known
from memengine.facts.standing import Asked
from memengine.index.table import EntryTable
from memengine.model.results import Tier
from memengine.recall.packing import Candidate
from memengine.tagging import labels, pairs
from memengine.text.terms import terms
from memengine.text.tokens import TokenCounter

STANDING_SHARE = 0.3
"""Of the budget."""
_LEADING = 3  # hits that also get the facts that only may have replaced them
_MAX_DOUBTS = 2  # for each fact
_MIN_RELEVANCE = 0.4  # of a fact, for its doubts to be worth their tokens
_AS_NEWS = {"summaries": 0.4, "archive": 0.3}  # the least relevance of a later change
_MAX_MANY = 0.7
_WHOLE_CHARACTERS = 240  # a message up to this long is shown whole for one of its facts
_MAX_SKIPPED = 5


class Revised(NamedTuple):
    hits: list[Candidate]
    is_whole: bool
    """Whether they include all that should shape the answer, or may overrule the leading ones."""
    bears: bool
    """Whether some fact bears on the question, though no text may match it."""


@dataclass
class Revision:
    """For the hits of one tier."""

    known: Known
    asked: Asked
    tier: Tier
    table: EntryTable
    count: TokenCounter
    is_part: bool
    """Whether it is for one thing of a list, which gets only what surely replaced its hits."""
    lacking: bool = False
    """Whether a fact that should be shown is in no summary."""
    bears: bool = False
    _needed: list[int] = field(default_factory=list)

    def of(self, chosen: Sequence[Candidate], budget: int) -> list[Candidate]:
        """In the order in which they should be packed again."""
        known, resolver = self.known, self.known.resolver
        if self.asked.wants_overview and (person := self._within(standing.overview(resolver), budget)):
            self.bears = True
            return person
        answers = [] if self.is_part else self._brought(self.asked.answers(), chosen, needed=False)
        first = [] if self.is_part else self._within(self.asked.standing(), STANDING_SHARE * budget, chosen)
        self.bears = bool(first and self.asked.is_request) or self.asked.is_answered
        hits = _distinct([*chosen[:1], *answers, *chosen[1:]])
        shown = [known.told_by(each.hit, each.message) for each in hits]
        resolver.prepare(row for rows in shown for row in rows)
        revised: list[Candidate] = []
        for rank, (candidate, rows) in enumerate(zip(hits, shown, strict=True)):
            is_leading = rank < _LEADING + len(answers)
            successors = [*known.corrections(candidate.hit, candidate.message).values(), *self._successors(rows)]
            revised += [*self._brought(successors, chosen, needed=is_leading), candidate]
            revised += self._brought(self._doubts(rows), chosen, needed=True) if is_leading and not self.is_part else []
        revised += [] if self.is_part else self._brought(self._news(shown[:_LEADING]), chosen, needed=False)
        ordered = _distinct([*first, *revised] if self.asked.is_request else [*revised[:1], *first, *revised[1:]])
        return [self._marked(each) for each in ordered]

    def is_whole(self, packed: Sequence[Candidate]) -> bool:
        """Whether all that may overrule the leading hits is among them."""
        shown = {row for each in packed for row in self.known.given_by(each.hit, each.message)}
        is_open = self.tier == "summaries" and any(self._reopens(each, packed[0]) for each in packed[1:])
        return not (self.lacking or is_open) and shown.issuperset(self._needed)

    def _reopens(self, later: Candidate, best: Candidate) -> bool:
        """As "Can someone take the keynote off me?" does. Summaries drop the "Sure" that follows."""
        is_on_it = not (later.content & best.content).isdisjoint(terms(self.asked.text))
        return later.hit.text.endswith(("?", "？")) and later.recency > best.recency and is_on_it

    def _marked(self, candidate: Candidate) -> Candidate:
        hit = self.known.marked(candidate.hit, candidate.message, lambda: self.asked.relevance)
        return candidate if hit is candidate.hit else Candidate(hit, candidate.row, candidate.message)

    def _successors(self, rows: Iterable[int]) -> Iterator[int]:
        resolver = self.known.resolver
        return (resolver.latest(row) for row in rows if resolver.successor(row) is not None)

    def _doubts(self, rows: Iterable[int]) -> Iterator[int]:
        """For a question on what holds now: the facts that may have replaced one that has a single value."""
        resolver, relevance = self.known.resolver, self.asked.relevance
        for row in rows if self.asked.is_of_the_present else ():
            if relevance[row] < _MIN_RELEVANCE:
                continue
            if labels.chance(resolver.table.odds(row), "attribute", *pairs.MANY_AT_ONCE) < _MAX_MANY:
                likeliest = sorted(resolver.links(row), key=lambda link: -link.chance - relevance[link.row])
                yield from (link.row for link in likeliest[:_MAX_DOUBTS])

    def _news(self, leading: Iterable[Iterable[int]]) -> list[int]:
        """A change in other words ranks low, and the resolver may miss it. So the reader gets the closest ones."""
        relevance = self.asked.relevance
        best = max(chain.from_iterable(leading), key=relevance.__getitem__, default=None)
        if best is None or relevance[best] < _MIN_RELEVANCE or not self.asked.is_of_the_present:
            return []
        # What takes a thing's place is often told just after the news that it is off.
        resolver, speakers = self.known.resolver, self.known.table["speaker"]
        latest = resolver.latest(best)
        sequel = [row for row in resolver.table.following(latest) if speakers[row] == speakers[latest]]
        sequel = [row for row in sequel[: int(latest != best)] if resolver.scope[row]]
        return sequel + self.asked.changes_after(best, _AS_NEWS[self.tier])

    def _within(self, rows: Iterable[int], budget: float, chosen: Sequence[Candidate] = ()) -> list[Candidate]:
        taken, skipped = [], 0
        for row in rows:
            for candidate in self._brought([row], chosen, needed=False, whole=False):
                if (cost := self.count(f"{candidate.heading[1]}\n{candidate.line}\n")) <= budget:
                    taken.append(candidate)
                    budget -= cost
                else:
                    skipped += 1
            if skipped == _MAX_SKIPPED:
                break
        return taken

    def _brought(
        self, rows: Iterable[int], chosen: Sequence[Candidate], *, needed: bool, whole: bool = True
    ) -> list[Candidate]:
        """A candidate for each fact: one of `chosen` if that shows it."""
        rows = list(rows)
        self._needed += rows * needed
        return [found for row in rows if (found := self._candidate(row, chosen, whole))]

    def _candidate(self, row: int, chosen: Sequence[Candidate], whole: bool) -> Candidate | None:
        known, facts = self.known, self.known.table
        message, text = int(facts["message"][row]), facts["text"][row]
        for each in chosen:
            if each.message == message and row in known.given_by(each.hit, message):
                return each
        entry = known.entry(row, prefer_item=self.tier == "summaries")
        if (index := int(self.table.rows([entry])[0])) < 0:
            self.lacking |= not whole or row in self._needed
            return None
        hit = known.whole(entry)
        if self.tier == "archive" and not facts["is_item"][row] and len(hit.text) > whole * _WHOLE_CHARACTERS:
            hit = hit.model_copy(update={"text": text})
        return Candidate(hit.model_copy(update={"score": chosen[-1].hit.score if chosen else 0}), index, message)


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    return list({(each.message, each.hit.text): each for each in candidates}.values())
