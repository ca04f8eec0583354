"""Ordering entries for a question."""

from collections.abc import Mapping

import numpy as np

from memengine import weights
from memengine.index.catalog import Rows, Scores
from memengine.index.search import Matches
from memengine.recall.question import Question
from memengine.recall.signals import signals
from memengine.text.traits import Trait

_LEAST_DEPTH = 200
_OUTCOME = 8.0
"""Enough to put a fix beside its error. It is not fitted: the labelled data has no errors or proposals."""
_AS_GOOD = 2.0
"""A difference in score that wording alone can make."""
_VALUE = Trait.NUMBER | Trait.CORRECTS
"""With no time between them, only statements like these are ordered by their arrival."""
_GROUNDS = ("keyword", "vector", "nearby", "outcome", "period")
"""The signals that can make an entry a hit. The others only order hits."""


def rank(question: Question, matches: Matches, wanted: int) -> tuple[Rows, Scores]:
    """The rows that bear on the question, best first, and their scores. If there are enough, `wanted` at least."""
    if not len(matches.catalog):
        return np.empty(0, dtype=np.int64), np.empty(0)
    rows, found = signals(question, matches, max(_LEAST_DEPTH, 2 * wanted))
    scores = score(found) if len(rows) else np.empty(0)
    order = np.flatnonzero(sum(found[name] for name in _GROUNDS))
    order = order[np.lexsort((-matches.catalog["key"][rows[order]], -scores[order]))]
    rows, scores = rows[order], scores[order]
    if len(rows) and found["keyword"][order[0]] and not question.periods:
        places = _restatements(question, matches, rows[scores >= scores[0] - _AS_GOOD])
        leaders = rows[places]
        time, key = np.nan_to_num(matches.catalog["time"][leaders]), matches.catalog["message"][leaders]
        rows[places] = leaders[np.lexsort((-key * matches.catalog.has(_VALUE)[leaders], -time))]
    return rows, scores


def score(found: Mapping[str, Scores]) -> Scores:
    scores = sum(found[name] * weight for name, weight in weights.RANKING.items()) + _OUTCOME * found["outcome"]
    # An identifier cannot be paraphrased: whatever holds it comes before whatever does not.
    return np.asarray(scores + (np.ptp(scores) + 1) * found["identifiers"])


def _restatements(question: Question, matches: Matches, close: Rows) -> Rows:
    """The places of the statements that match as the best one does. If a value changed, the newest holds."""
    alike = ~matches.catalog.has(Trait.ASKS)[close]
    for word in question.words:
        holds = matches.catalog.mask(matches.postings[word.term].rows)[close]
        alike &= holds | ~holds[0]
    return np.flatnonzero(alike)
