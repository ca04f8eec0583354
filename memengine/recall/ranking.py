"""Ranking: an entry's score is the weighted sum of its signals, fitted as the log odds that it holds the answer."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from memengine.index.matches import Matches
from memengine.index.sparse import Sparse
from memengine.index.table import Mask, Rows, Scores
from memengine.recall.signals import said_in_period, signals
from memengine.tagging import weights
from memengine.tagging.question import Question, Word
from memengine.tagging.traits import Trait

Signals = dict[str, Scores]

_MIN_DEPTH = 200
_OUTCOME, _IDENTIFIER, _SUPERSEDED = 8.0, 3.0, -5.0
"""The weights that lift a fix to the score of its error and an entry with an identifier, and that sink an old section.

They are not fitted: the labelled data has no errors, proposals, codes or documents.
"""
_OUTCOME_POWER = 4  # so that only the outcome of a very good match shares its chance
_TIE_MARGIN = 2.0
"""A difference in score that wording alone can make."""
_VALUE = Trait.NUMBER | Trait.CORRECTS
"""With no time between them, only statements like these are ordered by their arrival."""
_GROUNDS = ("keyword", "vector", "nearby", "outcome", "period")
"""The signals that can make an entry a hit. The others only order hits."""
_HITS_A_PART = 3
_MAX_CORRECTION_TERMS = 8
_SURE, _MIN_RERANKED = 0.9, 0.002  # chances


class Ranking(NamedTuple):
    """The entries that bear on a question, best first."""

    rows: Rows
    scores: Scores
    chances: Scores
    """That each is the one with the answer."""
    signals: Signals

    @classmethod
    def in_order(cls, rows: Rows, scores: Scores) -> "Ranking":
        """Of entries that are all alike in their chance."""
        return cls(rows, scores, np.ones(len(rows)) / max(1, len(rows)), {})


class SecondOpinion(NamedTuple):
    log_odds: Callable[[Rows], Scores]
    most: int
    """The number of entries that it may be asked about."""


def rank(
    question: Question,
    matches: Matches,
    wanted: int,
    keys: Callable[[Rows], Signals] = lambda messages: {},
    reranker: SecondOpinion | None = None,
) -> Ranking:
    """If there are enough entries, `wanted` at least. `keys` gives the signals that other indexes have of messages."""
    table = matches.table
    if not len(table):
        return Ranking.in_order(np.empty(0, dtype=np.int64), np.empty(0))
    if question.is_only_a_period:
        return Ranking.in_order(*said_in_period(question, matches))
    rows, found = signals(question, matches, max(_MIN_DEPTH, 2 * wanted))
    grounded = np.flatnonzero(sum(found[name] for name in _GROUNDS))
    if not len(rows := rows[grounded]):
        return Ranking.in_order(rows, np.empty(0))
    found = {name: values[grounded] for name, values in found.items()} | keys(table["message"][rows])
    if (superseded := table.has(Trait.SUPERSEDED)[rows]).any():
        found["superseded"] = superseded.astype(np.float64)
    if reranker and len(doubtful := _doubtful(chances(score(found)), table.has(Trait.ASKS)[rows], reranker.most)):
        found["reranker"] = np.zeros(len(rows))
        odds = reranker.log_odds(rows[doubtful])
        found["reranker"][doubtful] = odds - odds.min()  # one that it did not read counts as its worst
    odds = score(found)
    # An identifier cannot be paraphrased: whatever holds it comes before whatever does not.
    scores = odds + (np.ptp(odds) + 1) * found["identifiers"]
    order = np.lexsort((-table["key"][rows], -scores))
    # An error may be all that matches, but its fix is wanted as much.
    likely = np.maximum(chances(odds), chances(odds).max() * found["outcome"] ** _OUTCOME_POWER)
    scores, likely = scores[order], likely[order]
    if found["keyword"][order[0]] and not question.periods:
        places = _restatements(question, matches, rows[order[scores >= scores[0] - _TIE_MARGIN]])
        leaders = rows[order[places]]
        time, key = np.nan_to_num(table["time"][leaders]), table["message"][leaders]
        order[places] = order[places][np.lexsort((-key * table.has(_VALUE)[leaders], -time))]
    return Ranking(rows[order], scores, likely, {name: values[order] for name, values in found.items()})


def score(found: Mapping[str, Scores]) -> Scores:
    cheap = sum(found[name] * weight for name, weight in weights.RANKING.items() if name in found)
    if "reranker" in found:
        cheap = weights.RERANKING["score"] * cheap + weights.RERANKING["reranker"] * found["reranker"]
    fixed = _OUTCOME * found["outcome"] + _IDENTIFIER * found["identifiers"] + _SUPERSEDED * found.get("superseded", 0)
    return np.asarray(cheap + fixed)


def chances(scores: Scores) -> Scores:
    odds = np.exp(scores - scores.max())
    return np.asarray(odds / odds.sum())


def _doubtful(likely: Scores, asks: Mask, most: int) -> Rows:
    """The places of the entries that are worth a cross-encoder's time. None, if the cheap signals are sure.

    They cannot be sure of a question, which matches its own echo better than any answer does.
    """
    best = np.argsort(-likely, kind="stable")[:most]
    is_sure = likely[best[0]] >= _SURE and not asks[best[0]]
    return best[:0] if is_sure else best[likely[best] >= _MIN_RERANKED]


def _restatements(question: Question, matches: Matches, close: Rows) -> Rows:
    """The positions of the statements that nearly tie with the best. If a value changed, the newest holds."""
    alike = ~matches.table.has(Trait.ASKS)[close]
    for word in question.words:
        holds = matches.postings[word.term].holds(close)
        alike &= holds | ~holds[0]
    return np.flatnonzero(alike)


def about(subject: Word, ranking: Ranking, matches: Matches) -> Ranking:
    """What one thing of many gets: the best rows that name it, each with its reply or a correction right after it."""
    table = matches.table
    asks, corrects, sessions = table.has(Trait.ASKS), table.has(Trait.CORRECTS), table.session_index
    found = []
    for row in ranking.rows[matches.postings[subject.term].holds(ranking.rows)][:_HITS_A_PART]:
        after = [later for later in range(row + 1, min(row + 3, len(table))) if sessions[later] == sessions[row]]
        brief = (later for later in after if table["length"][later] < _MAX_CORRECTION_TERMS)
        found += [row, *after[: int(asks[row])], *(later for later in brief if corrects[later])]
    rows = np.array(list(dict.fromkeys(found)), dtype=np.int64)
    return Ranking.in_order(rows, Sparse.of(ranking.rows, ranking.scores, np.add)[rows])
