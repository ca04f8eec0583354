"""Fitting ranked hits into a budget, as text that says who said what and when."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from memengine import transcript
from memengine.models import Hit
from memengine.recall.excerpt import excerpt
from memengine.text.budget import TokenCounter
from memengine.text.sentences import Span

WHOLE_TOKENS = 200
"""A message of up to this size, or a quarter of the budget, is shown whole or not at all."""
_LEAST_TOKENS = 8
_MISFITS = 25


@dataclass(frozen=True)
class Candidate:
    hit: Hit
    row: int
    """Its place in its tier's catalog."""
    message: int
    """The key of its message, which orders a session."""
    nearest: Span | None = None

    @property
    def line(self) -> str:
        return transcript.line(self.hit.speaker, self.hit.text, self.hit.kind)

    @property
    def heading(self) -> tuple[str, str]:
        return self.hit.session, transcript.dateline(self.hit.timestamp)

    def shortened(self, wanted: Sequence[str], limit: int, count: TokenCounter) -> "Candidate":
        """Itself if its line takes at most `limit` tokens, else its relevant lines."""
        if count(self.line) <= limit:
            return self

        def fits(text: str) -> bool:
            return count(transcript.line(self.hit.speaker, text, self.hit.kind)) <= limit

        text = excerpt(self.hit.text, wanted, self.nearest, fits)
        return replace(self, hit=self.hit.model_copy(update={"text": text}))


def pack(candidates: Iterable[Candidate], wanted: Sequence[str], budget: int, count: TokenCounter) -> list[Candidate]:
    """The best candidates whose `render` fits the budget, best first."""
    chosen: list[Candidate] = []
    said: set[tuple[str, str, str]] = set()
    longest = max(WHOLE_TOKENS, budget // 4)
    room, misfits = budget - count(transcript.wrap([])), 0
    for candidate in candidates:
        if room < _LEAST_TOKENS or misfits >= _MISFITS:
            break
        is_new = all(candidate.heading != other.heading for other in chosen)
        heading = count(candidate.heading[1] + "\n") if is_new else 0
        # The best hit is shown even if it has to be cut.
        candidate = candidate.shortened(wanted, longest if chosen else min(longest, room - heading - 1), count)
        cost = heading + count(candidate.line + "\n")
        utterance = (candidate.hit.speaker, candidate.heading[1], candidate.hit.text)
        if not candidate.hit.text.strip("… ") or utterance in said or cost > room:
            misfits += utterance not in said
            continue
        chosen.append(candidate)
        said.add(utterance)
        room -= cost
        if room < 4 * _LEAST_TOKENS:  # rounding in each line's count adds up
            room = budget - count(render(chosen))
    while chosen and count(render(chosen)) > budget:  # a counter need not be additive
        chosen.pop()
    return chosen


def render(chosen: Sequence[Candidate]) -> str:
    """The newest day first, so that a current value leads an older one. Within a day, as it was said."""
    if not chosen:
        return ""
    latest: dict[tuple[str, str], tuple[float, int]] = {}
    for candidate in chosen:
        when = candidate.hit.timestamp.timestamp() if candidate.hit.timestamp else float("-inf")
        latest[candidate.heading] = max(latest.get(candidate.heading, (when, 0)), (when, candidate.message))
    in_order = sorted(chosen, key=lambda candidate: (candidate.message, candidate.row))
    in_order.sort(key=lambda candidate: latest[candidate.heading], reverse=True)
    lines = []
    for (_, day), group in groupby(in_order, key=lambda candidate: candidate.heading):
        lines += [day, *(candidate.line for candidate in group)]
    return transcript.wrap(lines)
