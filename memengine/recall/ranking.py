"""Ordering entries for a question."""

from collections.abc import Mapping

import numpy as np

from memengine import weights
from memengine.index.catalog import Rows, Scores
from memengine.index.search import Matches
from memengine.recall.question import Question
from memengine.recall.signals import signals
from memengine.text.traits import Trait

_OUTCOME = 8.0
"""Enough to put a fix beside its error. It is not fitted: the labelled data has no errors or proposals."""
_AS_GOOD = 2.0
"""A difference in score that wording alone can make."""
_VALUE = Trait.NUMBER | Trait.CORRECTS
"""With no time between them, only statements like these are ordered by their arrival."""
_GROUNDS = ("keyword", "vector", "nearby", "outcome", "period")
"""The signals that can make an entry a hit. The others only order hits."""


def rank(question: Question, matches: Matches) -> tuple[Rows, Scores]:
    """The rows that have any bearing on the question, best first, and every row's score."""
    if not len(matches.catalog):
        return np.empty(0, dtype=np.int64), np.empty(0)
    found = signals(question, matches)
    found["identifiers"] = _identifiers_held(question, matches)
    scores = score(found)
    rows = np.flatnonzero(sum(found[name] for name in _GROUNDS))
    rows = rows[np.lexsort((-matches.catalog["key"][rows], -scores[rows]))]
    if len(rows) and found["keyword"][rows[0]] and not question.periods:
        places = _restatements(question, matches, rows, scores)
        leaders = rows[places]
        time, key = np.nan_to_num(matches.catalog["time"][leaders]), matches.catalog["message"][leaders]
        newest_first = leaders[np.lexsort((-key * matches.catalog.has(_VALUE)[leaders], -time))]
        rows[places], scores[newest_first] = newest_first, scores[leaders]
    return rows, scores


def score(found: Mapping[str, Scores]) -> Scores:
    scores = sum(found[name] * weight for name, weight in weights.RANKING.items()) + _OUTCOME * found["outcome"]
    # An identifier cannot be paraphrased: whatever holds it comes before whatever does not.
    return np.asarray(scores + (np.ptp(scores) + 1) * found["identifiers"])


def _restatements(question: Question, matches: Matches, rows: Rows, scores: Scores) -> Rows:
    """The places of the statements that match as the best one does. If a value changed, the newest holds."""
    close = rows[scores[rows] >= scores[rows[0]] - _AS_GOOD]
    alike = ~matches.catalog.has(Trait.ASKS)[close]
    for word in question.words:
        holds = np.isin(close, matches.postings[word.term].rows)
        alike &= holds | ~holds[0]
    return np.flatnonzero(alike)


def _identifiers_held(question: Question, matches: Matches) -> Scores:
    """How many of the question's identifiers each entry holds. A query of one word is taken as one."""
    wanted = [word.term for word in question.words if word.identifier or word.text == question.text]
    held = np.zeros(len(matches.catalog))
    for term in wanted if question.terms else matches.postings:
        held[matches.postings[term].rows] += 1
    return held
