"""Packing: fitting ranked hits into a budget, as text that says who said what and when."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import inf

from memengine.model import rendering
from memengine.model.results import Hit
from memengine.tagging import cues
from memengine.text.excerpt import excerpt
from memengine.text.sentences import Span
from memengine.text.terms import terms
from memengine.text.tokens import TokenCounter

_MIN_TERMS = 3  # a shorter text, such as "Yes" or "PASSED", means something else each time
_ALIKE = 0.75
_CHARACTERS_A_TOKEN = 40  # more than any counter allows, so a text this long need not be counted

WHOLE_TOKENS = 200
"""A message of up to this size, or a quarter of the budget, is shown whole or not at all."""
_MIN_TOKENS = 8
_MAX_SKIPPED = 12


@dataclass(frozen=True)
class Candidate:
    hit: Hit
    row: int
    """Its row in its tier's table."""
    message: int
    """The key of its message, which orders a session."""
    nearest: Span | None = None
    allowance: float = inf
    """The tokens that it is worth."""

    @cached_property
    def line(self) -> str:
        return rendering.hit_line(self.hit)

    @cached_property
    def heading(self) -> tuple[str, str]:
        return self.hit.session, rendering.dateline(self.hit.timestamp)

    @cached_property
    def recency(self) -> tuple[float, int]:
        return self.hit.timestamp.timestamp() if self.hit.timestamp else float("-inf"), self.message

    @cached_property
    def event(self) -> object:
        """What its copies in forked sessions have in common with it, and nothing else has."""
        hit = self.hit
        return (*hit.message_ids, hit.timestamp, hit.speaker, hit.text) if hit.timestamp else self.row

    def shortened(self, wanted: Sequence[str], limit: int, count: TokenCounter) -> "Candidate":
        """Itself if its line takes at most `limit` tokens, else its relevant lines."""
        if len(self.hit.text) <= _CHARACTERS_A_TOKEN * limit and (
            (self.line.isascii() and len(self.line) <= limit) or count(self.line) <= limit
        ):
            return self
        text = excerpt(self.hit.text, wanted, self.nearest, lambda text: count(self._line(text)) <= limit)
        return Candidate(self.hit.model_copy(update={"text": text}), self.row, self.message)

    def repeats(self, other: "Candidate") -> bool:
        """Whether it says nothing that `other` does not."""
        return (
            self.hit.speaker == other.hit.speaker
            and self.content <= other.content
            and len(self.content) >= max(_MIN_TERMS, _ALIKE * len(other.content))
            and cues.NEGATION.findall(self.hit.text) == cues.NEGATION.findall(other.hit.text)
        )

    def twin(self, others: Sequence["Candidate"]) -> int | None:
        """The place of the first that it repeats."""
        own = self.content
        return next((at for at, other in enumerate(others) if own <= other.content and self.repeats(other)), None)

    @cached_property
    def content(self) -> frozenset[str]:
        """Its terms, with the dates that it refers to: "I ran today" is another run each day."""
        return frozenset(terms(self.line)) - cues.SMALL_TALK - frozenset(terms(self.hit.speaker))

    def _line(self, text: str) -> str:
        return rendering.hit_line(self.hit.model_copy(update={"text": text}))


def pack(candidates: Iterable[Candidate], wanted: Sequence[str], budget: int, count: TokenCounter) -> list[Candidate]:
    """The best candidates whose `render` fits the budget, best first. Of repeats, the newest is kept."""
    chosen: list[Candidate] = []
    headings: set[tuple[str, str]] = set()
    longest = max(WHOLE_TOKENS, budget // 4)
    available, skipped = budget - count(rendering.wrap([])), 0
    for candidate in candidates:
        if available < _MIN_TOKENS or skipped >= _MAX_SKIPPED:
            break
        is_new = candidate.heading not in headings
        heading = count(candidate.heading[1] + "\n") if is_new else 0
        # The best hit is shown even if it has to be cut.
        limit = min(longest, candidate.allowance if chosen else available - heading - 1)
        candidate = candidate.shortened(wanted, int(limit), count)
        twin = candidate.twin(chosen)
        cost = heading + count(candidate.line + "\n")
        if twin is not None:
            is_newer = candidate.recency > chosen[twin].recency and not (candidate.hit.file and candidate.hit.outdated)
            if is_newer and chosen[twin].repeats(candidate) and heading <= available:
                chosen[twin], available = candidate, available - heading
                headings = {each.heading for each in chosen}
        elif not candidate.hit.text.strip("… ") or cost > available:
            skipped += 1
        else:
            chosen.append(candidate)
            headings.add(candidate.heading)
            available -= cost
            if available < 4 * _MIN_TOKENS:  # rounding in each line's count adds up
                available = budget - count(render(chosen))
    while chosen and count(render(chosen)) > budget:  # a counter need not be additive
        chosen.pop()
    return chosen


def text_order(chosen: Sequence[Candidate], *, as_a_story: bool = False) -> list[int]:
    """Their indexes, the newest day first, so that a current value leads an older one. Within a day, as it was said.

    A story has the oldest day first.
    """
    latest: dict[tuple[str, str], tuple[float, int]] = {}
    for candidate in chosen:
        latest[candidate.heading] = max(latest.get(candidate.heading, candidate.recency), candidate.recency)
    as_said = sorted(range(len(chosen)), key=lambda index: (chosen[index].message, chosen[index].row))
    return sorted(as_said, key=lambda index: latest[chosen[index].heading], reverse=not as_a_story)


def render(chosen: Sequence[Candidate], *, as_a_story: bool = False) -> str:
    if not chosen:
        return ""
    in_order = [chosen[index] for index in text_order(chosen, as_a_story=as_a_story)]
    lines = []
    for (_, day), group in groupby(in_order, key=lambda candidate: candidate.heading):
        lines += [day, *(candidate.line for candidate in group)]
    return rendering.wrap(lines)
