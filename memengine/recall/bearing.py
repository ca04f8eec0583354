"""Which hits to show to a reader who did not ask. Ranking always has a best hit, and most prompts need none."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from memengine.index.matches import Matches
from memengine.model.results import Tier
from memengine.recall.packing import Candidate
from memengine.tagging.question import Question
from memengine.tagging.traits import Trait
from memengine.text.terms import terms

_MIN_BEARING, _MARGIN = 0.35, 0.25
_HANDICAPS = {"user": 0.0, "assistant": 0.2}
_OF_OUTPUT = 0.45  # old tool output is near to most prompts of its project, and the agent can run the tool again
_BY_WORDS, _BY_IDENTIFIER = 0.4, 0.25


def bearing(question: Question, candidate: Candidate, matches: Matches) -> float:
    """Its closeness in meaning, with more for the words that it shares, and less unless a user said it."""
    held = set(terms(f"{candidate.hit.speaker} {candidate.hit.text}"))
    shared = [word for word in question.words if word.term in held]
    share = sum(word.weight * word.rarity for word in shared) / max(sum(word.weight for word in question.words), 1)
    is_named = any(word.identifier or word.file or word.code for word in shared)
    is_call = candidate.hit.tier == "archive" and matches.table.has(Trait.CALLS)[candidate.row]
    handicap = _OF_OUTPUT if is_call else _HANDICAPS.get(candidate.hit.role, _OF_OUTPUT)
    closeness = float(np.nan_to_num(matches.similarity[candidate.row]))
    return closeness + _BY_WORDS * share + _BY_IDENTIFIER * is_named - handicap


def bearing_on(question: Question, chosen: Sequence[Candidate], matches: Callable[[Tier], Matches]) -> list[Candidate]:
    """An outdated hit keeps the one before it, which is what replaced it."""
    found = [bearing(question, each, matches(each.hit.tier)) for each in chosen]
    least = max(_MIN_BEARING, max(found, default=0) - _MARGIN)
    kept = {at for at, own in enumerate(found) if own >= least}
    kept |= {before for before, at in pairwise(range(len(chosen))) if at in kept and chosen[at].hit.outdated}
    return [chosen[at] for at in sorted(kept)]
