"""The coverage check: do the summary items that would be shown answer the question?

Similarity alone is a poor judge, because a summary can match the topic while the answer was in the next,
dropped sentence. So the check compares the best that was kept with the best that was not.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memengine import weights
from memengine.index.bm25 import idf
from memengine.index.catalog import Mask, Rows, Scores
from memengine.index.search import Gaps, Matches
from memengine.models import Coverage, Hit
from memengine.recall.question import Question, Word
from memengine.text.terms import terms
from memengine.text.traits import Trait

_NEIGHBOUR = 0.6  # what a term counts for when it is in the turn before or after
_CORRECTION_REACH = 3  # turns
# How much of the best item's match a message must have to be its rival.
_RIVAL, _UNSEEN_RIVAL = 0.9, 0.3


@dataclass(frozen=True)
class Evidence:
    """Where the question's words stand, message by message: in a shown item, or out of sight."""

    question: Question
    summaries: Matches
    shown: Mapping[int, Hit]
    """By their rows in `summaries`."""
    gaps: Gaps

    @cached_property
    def sources(self) -> Rows:
        """For each item, the row of its message in `gaps`, or -1."""
        return self.gaps.catalog.rows(self.summaries.catalog["message"], column="message")

    @cached_property
    def kept(self) -> dict[str, Rows]:
        found = {}
        for word in self.question.words:
            rows = self.summaries.postings[word.term].rows
            sources = self.sources[rows[np.isin(rows, list(self.shown))]]
            found[word.term] = sources[sources >= 0]
        return found

    @cached_property
    def hidden(self) -> dict[str, Rows]:
        """Dropped, not summarised yet, or in an item that is not shown."""
        said, lost = self.gaps.said, self.gaps.lost
        return {
            term: np.union1d(lost[term].rows, np.setdiff1d(said[term].rows, rows)) for term, rows in self.kept.items()
        }

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each word's share of the question. One that was never said cannot be found in the archive either."""
        raw = {}
        for word in self.question.words:
            holders = len(self.gaps.said[word.term].rows)
            raw[word.term] = (
                idf(max(holders, 1), len(self.gaps.catalog) + 20) * (0.4 + word.rarity) * (1 if holders else 0.5)
            )
        return {term: value / sum(raw.values()) for term, value in raw.items()}

    def share(self, holders: Mapping[str, Rows], neighbour: float = 0) -> Scores:
        """For each message, the share of the question that `holders` place in it."""
        catalog = self.gaps.catalog
        total = np.zeros(len(catalog))
        for term, rows in holders.items():
            held = np.zeros(len(catalog))
            held[rows] = 1
            if neighbour:
                held = np.maximum(held, neighbour * np.maximum(catalog.shifted(held, 1), catalog.shifted(held, -1)))
            total += self.importance[term] * held
        return total

    @cached_property
    def best(self) -> int:
        """The message whose shown items hold most of the question. Of equals, the newest."""
        catalog = self.gaps.catalog
        return int(np.lexsort((catalog["key"], np.nan_to_num(catalog["time"]), self.share(self.kept).round(6)))[-1])

    def beside_best(self, rows: Rows) -> bool:
        """Whether one of `rows` is the best message, or the turn before or after it."""
        sessions = self.gaps.catalog.session_index
        return bool(((abs(rows - self.best) <= 1) & (sessions[rows] == sessions[self.best])).any())

    @cached_property
    def missing(self) -> list[Word]:
        """The words that no shown item holds."""
        return [word for word in self.question.words if not len(self.kept[word.term])]


def check(evidence: Evidence, threshold: float) -> Coverage:
    missing = [word.text for word in evidence.missing]
    if objection := veto(evidence):
        return Coverage(passed=False, score=0, missing=missing or [evidence.question.text], reason=objection)
    score = probability(features(evidence), weights.COVERAGE)
    if score >= threshold:
        reason = f"The summaries cover the question (score {score:.2f}, threshold {threshold:g})."
        return Coverage(passed=True, score=score, missing=[], reason=reason)
    cause = f"The summaries lack {_listed(missing)}" if missing else "What the summaries dropped may hold the answer"
    reason = f"{cause} (score {score:.2f}, threshold {threshold:g})."
    return Coverage(passed=False, score=score, missing=missing or [evidence.question.text], reason=reason)


def veto(evidence: Evidence) -> str | None:
    """A reason to fail, whatever the score."""
    if not evidence.shown or not len(evidence.gaps.catalog):
        return "No summary bears on the question, or none fits the budget."
    if evidence.question.wants_wording:
        return "The question asks for exact wording, which only the archive has."
    if identifiers := [word.text for word in evidence.missing if word.identifier]:
        return f"The summaries lack {_listed(identifiers)}."
    if len(evidence.missing) == len(evidence.question.words):
        return "The summaries hold none of the question's words."
    if beside := [word.text for word in evidence.missing if evidence.beside_best(evidence.hidden[word.term])]:
        return f"The summaries match the subject, but dropped what was said of {_listed(beside)}."
    rivals = _rivals(evidence)
    if (rivals & evidence.gaps.pending).any():
        return "A message that is not summarised yet bears on the question."
    if rivals.any():
        return "A newer message on the same subject was left out of the summaries."
    return None


def features(evidence: Evidence) -> dict[str, float]:
    kept = evidence.share(evidence.kept, _NEIGHBOUR).max()
    hidden = evidence.share(evidence.hidden, _NEIGHBOUR).max()
    return {
        "kept": kept,
        "lead": kept - hidden,
        "unshown": sum(evidence.importance[word.term] for word in evidence.missing if len(evidence.hidden[word.term])),
        "similarity": float(np.nan_to_num(evidence.summaries.similarity[list(evidence.shown)]).max()),
        "answer_kind_missing": 0.0,
    }


def probability(found: Mapping[str, float], by: Mapping[str, float]) -> float:
    odds = by["bias"] + sum(found[name] * weight for name, weight in by.items() if name != "bias")
    return float(1 / (1 + np.exp(-odds)))


def _rivals(evidence: Evidence) -> Mask:
    """The messages out of sight that might overrule the best item."""
    catalog, best = evidence.gaps.catalog, evidence.best
    names = {term for name in catalog.speakers for term in terms(name)}
    subject = {term: rows for term, rows in evidence.hidden.items() if term not in names} or evidence.hidden
    match = evidence.share(subject) / max(evidence.share({term: evidence.kept[term] for term in subject})[best], 1e-9)
    time, then = catalog["time"], catalog["time"][best]
    newer = (time > then) | (~(time < then) & (catalog["key"] > catalog["key"][best]))
    corrects = catalog.has(Trait.CORRECTS) & newer
    # "Actually, make it 10:30" shares no word with the question. It is known by where it stands.
    is_best = np.arange(len(catalog)) == best
    follows = sum(catalog.shifted(is_best, step) for step in range(1, _CORRECTION_REACH + 1)) > 0
    out_of_sight = ~np.isin(np.arange(len(catalog)), evidence.sources[list(evidence.shown)])
    return np.asarray(
        (newer & (match >= _RIVAL))
        | ((evidence.gaps.pending | corrects) & (match >= _UNSEEN_RIVAL))
        | (corrects & follows & out_of_sight)
    )


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - 5} more" if len(words) > 5 else ""
    return ", ".join(f'"{word}"' for word in words[:5]) + more
