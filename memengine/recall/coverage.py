"""The coverage check: do the summary items that would be shown answer the question?

Similarity alone is a poor judge, because a summary can match the topic while the answer was in the next,
dropped sentence. So the check weighs what was kept against what was not.
"""

import numpy as np

from memengine import weights
from memengine.index.catalog import Rows, Scores
from memengine.models import Coverage
from memengine.recall.evidence import Evidence
from memengine.recall.logistic import probability
from memengine.recall.signals import named_speakers, period
from memengine.recall.vetoes import is_complete_lookup, listed, veto

_REPLY = 0.7  # what a term counts for in the turn after its own
_FOCUS = 8  # how sharply the likely place of the answer follows the share of the question
_NEGLIGIBLE = 8  # in log odds
_SENTENCE_TERMS = 10


def check(evidence: Evidence, threshold: float) -> Coverage:
    question = evidence.question
    missing = [question.subject.text] if question.subject else [word.text for word in evidence.missing]
    if objection := veto(evidence):
        return Coverage(passed=False, score=0, missing=missing or [question.text], reason=objection)
    score = 1.0 if is_complete_lookup(evidence) else probability(features(evidence), weights.COVERAGE)
    figures = f"(score {score:.2f}, threshold {threshold:g})"
    if score >= threshold:
        return Coverage(passed=True, score=score, missing=[], reason=f"The summaries cover the question {figures}.")
    cause = f"The summaries lack {listed(missing)}" if missing else "What the summaries dropped may hold the answer"
    return Coverage(passed=False, score=score, missing=missing or [question.text], reason=f"{cause} {figures}.")


def features(evidence: Evidence) -> dict[str, float]:
    """Mostly averages over the messages, each weighed by how likely it is to hold the answer."""
    rows, likely = _likely_places(evidence)
    subject = [term for term in evidence.kept if term not in evidence.catalog.speaker_terms]
    kept, hidden = (evidence.share({term: held[term] for term in subject}) for held in (evidence.kept, evidence.hidden))
    shown = evidence.shown_share[rows]
    unshown_terms = (1 - shown) * evidence.catalog["length"][rows]
    return {
        "shown": float(np.sum(likely * shown)),
        "lost": float(np.sum(likely * (1 - np.exp(-unshown_terms / _SENTENCE_TERMS)))),
        "asked_words_kept": float(np.sum(likely * kept[rows] / (kept[rows] + hidden[rows] + 1e-9))),
        "lead": float(kept.max() - hidden.max()),
        "rankings_agree": float(evidence.sources[0] == evidence.best),
        "wants_list": float(evidence.question.wanted == "list"),
    }


def _likely_places(evidence: Evidence) -> tuple[Rows, Scores]:
    """The messages that may hold the answer, and the chance of each."""
    question, catalog = evidence.question, evidence.catalog
    said = {term: evidence.gaps.said[term].rows for term in evidence.kept}
    odds = _FOCUS * evidence.share(said, _REPLY) + weights.RANKING["period"] * period(question, catalog)
    odds += weights.RANKING["speaker"] * named_speakers(question, catalog)
    rows = np.flatnonzero(odds > odds.max() - _NEGLIGIBLE)
    likely = np.exp(odds[rows] - odds.max())
    return rows, likely / likely.sum()
