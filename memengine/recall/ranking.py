"""Ordering entries for a question."""

from collections.abc import Mapping

import numpy as np

from memengine import weights
from memengine.index.catalog import Rows, Scores
from memengine.index.search import Matches
from memengine.recall.question import Question
from memengine.recall.signals import signals

_OUTCOME = 8.0
"""Enough to put a fix beside its error. It is not fitted: the labelled data has no errors or proposals."""
_GROUNDS = ("keyword", "vector", "before", "after", "outcome", "period")
"""The signals that can make an entry a hit. The others only order hits."""


def rank(question: Question, matches: Matches) -> tuple[Rows, Scores]:
    """The rows that have any bearing on the question, best first, and every row's score."""
    if not len(matches.catalog):
        return np.empty(0, dtype=np.int64), np.empty(0)
    found = signals(question, matches)
    scores = weighted(found, weights.RANKING) + _OUTCOME * found["outcome"]
    # An identifier cannot be paraphrased: whatever holds it comes before whatever does not.
    scores += (np.ptp(scores) + 1) * _identifiers_held(question, matches)
    rows = np.flatnonzero(sum(found[name] for name in _GROUNDS))
    return rows[np.lexsort((-matches.catalog["key"][rows], -scores[rows]))], scores


def weighted(found: Mapping[str, Scores], by: Mapping[str, float]) -> Scores:
    return np.asarray(sum(found[name] * weight for name, weight in by.items()), dtype=np.float64)


def _identifiers_held(question: Question, matches: Matches) -> Scores:
    """How many of the question's identifiers each entry holds. A query of one word is taken as one."""
    wanted = [word.term for word in question.words if word.identifier or word.text == question.text]
    held = np.zeros(len(matches.catalog))
    for term in wanted if question.terms else matches.postings:
        held[matches.postings[term].rows] += 1
    return held
