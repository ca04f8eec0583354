"""Fitting ranked hits into a budget, as text that says who said what and when."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from memengine import transcript
from memengine.recall.candidate import Candidate
from memengine.text.budget import TokenCounter

WHOLE_TOKENS = 200
"""A message of up to this size, or a quarter of the budget, is shown whole or not at all."""
_LEAST_TOKENS = 8
_MISFITS = 12


def pack(candidates: Iterable[Candidate], wanted: Sequence[str], budget: int, count: TokenCounter) -> list[Candidate]:
    """The best candidates whose `render` fits the budget, best first. Of repeats, the newest is kept."""
    chosen: list[Candidate] = []
    headings: set[tuple[str, str]] = set()
    longest = max(WHOLE_TOKENS, budget // 4)
    room, misfits = budget - count(transcript.wrap([])), 0
    for candidate in candidates:
        if room < _LEAST_TOKENS or misfits >= _MISFITS:
            break
        is_new = candidate.heading not in headings
        heading = count(candidate.heading[1] + "\n") if is_new else 0
        # The best hit is shown even if it has to be cut.
        candidate = candidate.shortened(wanted, longest if chosen else min(longest, room - heading - 1), count)
        twin = candidate.twin(chosen)
        cost = heading + count(candidate.line + "\n")
        if twin is not None:
            if candidate.recency > chosen[twin].recency and chosen[twin].repeats(candidate) and heading <= room:
                chosen[twin], room = candidate, room - heading
                headings = {each.heading for each in chosen}
        elif not candidate.hit.text.strip("… ") or cost > room:
            misfits += 1
        else:
            chosen.append(candidate)
            headings.add(candidate.heading)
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
        latest[candidate.heading] = max(latest.get(candidate.heading, candidate.recency), candidate.recency)
    in_order = sorted(chosen, key=lambda candidate: (candidate.message, candidate.row))
    in_order.sort(key=lambda candidate: latest[candidate.heading], reverse=True)
    lines = []
    for (_, day), group in groupby(in_order, key=lambda candidate: candidate.heading):
        lines += [day, *(candidate.line for candidate in group)]
    return transcript.wrap(lines)
