"""Other rankings over the same indexes: the baselines, and the engine without each of its signals."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from unittest.mock import patch

import numpy as np

from memengine.index.matches import Matches
from memengine.index.table import Scores
from memengine.recall import fetch, ranking
from memengine.recall.signals import signals
from memengine.tagging import weights
from memengine.tagging.question import Question

Score = Callable[[Mapping[str, Scores]], Scores]

_RANK_FUSION_K = 60


def each_ranking(*, ablate: bool = False) -> Iterator[str]:
    """Names each ranking while the engine uses it. The engine's own comes first."""
    yield "memengine"
    baselines: dict[str, Score] = {
        "bm25 alone": lambda found: found["keyword"],
        "vectors alone": lambda found: found["vector"],
        "rank fusion": lambda found: _by_rank(found["keyword"]) + _by_rank(found["vector"]),
    }
    for name, score in baselines.items():
        with patch.object(fetch, "rank", partial(_only_by, score)):
            yield name
    for signal in weights.RANKING if ablate else ():
        with patch.object(ranking, "score", partial(_without, ranking.score, signal)):
            yield f"without {signal}"


def _only_by(score: Score, question: Question, matches: Matches, *_: object) -> ranking.Ranking:
    """Its scores are no log odds, so it is packed in its own order."""
    rows, found = signals(question, matches, len(matches.table))
    scores = score(found)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return ranking.Ranking.in_order(rows[order], scores[order])


def _without(score: Score, signal: str, found: Mapping[str, Scores]) -> Scores:
    return score({**found, signal: np.zeros_like(found[signal])})


def _by_rank(scores: Scores) -> Scores:
    ranks = np.argsort(np.argsort(-scores, kind="stable")) + 1
    return np.where(scores > 0, 1 / (_RANK_FUSION_K + ranks), 0)
