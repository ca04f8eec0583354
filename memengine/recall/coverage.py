"""The coverage check: do the summary items that would be shown answer the question?

A fitted score decides. Rules come before it only where they are promises: exact wording comes from the archive, and
a summary never hides a newer message that may overrule it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from memengine.errors import SettingsError
from memengine.index.sparse import among
from memengine.index.table import Rows, Scores
from memengine.model.results import Coverage
from memengine.recall import doubts
from memengine.recall.check import CoverageCheck, Shown, probability, weights_for
from memengine.recall.evidence import Evidence
from memengine.recall.packing import Candidate, render
from memengine.tagging import weights
from memengine.tagging.question import Question
from memengine.tagging.traits import Trait

_CORRECTION_REACH = 3  # turns
_SHORT_TERMS = 16  # a longer message names its subject
# How much of the best item's match a message out of sight must have to be its rival.
_RIVAL, _LIKELY_RIVAL = 0.9, 0.3
_BRIEF_TERMS, _ADVICE_TERMS, _MAX_RIVALS = 10, 30, 4
_SAME_TOPIC = 0.33  # closeness: "I moved to Berlin" shares no word with "Where do I live?"

_HOPELESS = 0.3
"""Below this score by the cheap features, the cross-encoder is not asked."""
_GRAVE = -1.0  # the weight from which on a feature is given as the reason
_CAUSES = {
    "wrong_time": "The summaries have too little from the time that is asked about",
    "wrong_speaker": "The best summary is of someone else",
    "only_a_question": "The summaries hold a question on the subject, and may have dropped its answer",
    "lacks_its_kind": "The best summary lacks the time or the number that is asked for",
    "lacks_every_word": "The summaries hold none of the question's words",
    "lacks_the_fix": "The summaries hold the error, and may have dropped its fix",
    "lacks_the_edits": "The question names a file, and only the archive has the edits to it",
    "wants_many": "The answer may be spread over more than the summaries hold",
}


class Verdict(NamedTuple):
    coverage: Coverage
    features: dict[str, float]
    """Empty if a rule decided."""
    rivals: Rows
    """The keys of the newest messages that are not shown and may overrule the best item."""


def judge(
    evidence: Evidence,
    likely_terms: Callable[[Evidence], Mapping[int, list[str]]],
    opinion: Callable[[Sequence[Candidate]], float | None],
    check: CoverageCheck,
    threshold: float,
) -> Verdict:
    """`likely_terms` and `opinion` cost time, and are called only if they are needed."""
    is_empty = not (evidence.sources >= 0).any()
    rivals = evidence.sources[:0] if is_empty else _rivals(evidence)
    newest = np.sort(evidence.table["message"][rivals])[-_MAX_RIVALS:]
    if objection := _veto(evidence, rivals, is_empty):
        missing = _missing(evidence) or [evidence.question.text]
        return Verdict(Coverage(passed=False, score=0, missing=missing, reason=objection), {}, newest)
    features = doubts.features(evidence, likely_terms(evidence))
    if probability(features, weights.COVERAGE) >= _HOPELESS and (odds := opinion(evidence.shown)) is not None:
        features["reranker"] = features["shown"] * odds
    hits = [each.hit for each in evidence.shown]
    score = check.score(
        Shown(question=evidence.question.text, text=render(evidence.shown), hits=hits, features=features)
    )
    if not isinstance(score, int | float | np.floating) or not 0 <= score <= 1:
        raise SettingsError(f"coverage_check gave the score {score!r:.40}. It must give a number from 0 to 1.")
    return Verdict(_scored(evidence, features, float(score), threshold), features, newest)


def lacking_a_fact(question: Question) -> Coverage:
    reason = "The summaries lack a statement that should shape the answer, or that may overrule theirs."
    return Coverage(passed=False, score=0, missing=[question.text], reason=reason)


def listed(words: list[str]) -> str:
    more = f" and {len(words) - 5} more" if len(words) > 5 else ""
    return ", ".join(f'"{word}"' for word in words[:5]) + more


def _veto(evidence: Evidence, rivals: Rows, is_empty: bool) -> str | None:
    if is_empty:
        return "No summary bears on the question, or none fits the budget."
    if evidence.question.answer_type == "wording":
        return "The question asks for exact wording, which only the archive has."
    if evidence.question.answer_type == "open work":
        return "The question asks for open work, which a later message may have finished."
    if evidence.uncovered.pending[rivals].any():
        return "A message that is not summarised yet bears on the question."
    return "A newer message on the same subject was left out of the summaries." if len(rivals) else None


def _rivals(evidence: Evidence) -> Rows:
    """The messages that are not shown and may correct the best item."""
    table, uncovered, named = evidence.table, evidence.uncovered, evidence.question.subject
    hidden, following = _hidden_match(evidence), evidence.from_best(_CORRECTION_REACH)
    may_be = (hidden >= _RIVAL) | ((hidden >= _LIKELY_RIVAL) & (uncovered.pending | table.has(Trait.CORRECTS)))
    may_be[following] = may_be[uncovered.closeness.rows] = True
    rows = np.flatnonzero(may_be)
    match, lengths = hidden[rows], table["length"][rows]
    pending, newer = uncovered.pending[rows], evidence.is_newer(rows)
    corrects = table.has(Trait.CORRECTS)[rows] & newer
    # "Actually, make it 10:30" shares no word with the question. It is known by where it stands.
    unspoken = corrects & among(rows, following) & (evidence.shown_share[rows] == 0) & (lengths < _SHORT_TERMS)
    likely = (pending | corrects) & (match >= _LIKELY_RIVAL)
    likely |= newer & (uncovered.closeness[rows] >= _SAME_TOPIC) & (not named)
    # People return to a topic all the time. It takes a value, or the same speaker being brief, to restate it.
    brief = (table["speaker"][rows] == table["speaker"][evidence.best]) & (lengths < _BRIEF_TERMS)
    restates = newer & (match >= _RIVAL) & (table.has(Trait.NUMBER | Trait.DECIDES)[rows] | brief | bool(named))
    # An assistant's advice repeats what users say of themselves, and does not change it.
    advice = table.has(Trait.ASSISTANT)[rows] & (lengths >= _ADVICE_TERMS) & ~pending
    is_their_own = evidence.question.is_about_the_user and not table.has(Trait.ASSISTANT | Trait.TOOL)[evidence.best]
    return np.asarray(rows[(restates | likely | unspoken) & ~(advice & is_their_own)])


def _hidden_match(evidence: Evidence) -> Scores:
    """For each message, how much of the subject it has out of sight. What the best one shows of it counts as 1."""
    named = evidence.question.subject
    about = [named.term] if named else [term for term in evidence.kept if term not in evidence.table.speaker_terms]
    about = about or list(evidence.kept)
    held = max(sum(evidence.importance[term] for term in about if evidence.best in evidence.kept[term]), 1e-9)
    match = np.zeros(len(evidence.table), dtype=np.float32)
    for term in about:
        np.add.at(match, evidence.hidden[term], np.float32(evidence.importance[term] / held))
    return match


def _missing(evidence: Evidence) -> list[str]:
    subject = evidence.question.subject
    return [subject.text] if subject else [word.text for word in evidence.missing]


def _scored(evidence: Evidence, features: Mapping[str, float], score: float, threshold: float) -> Coverage:
    figures, missing = f"(score {score:.2f}, threshold {threshold:g})", _missing(evidence)
    if score >= threshold:
        return Coverage(passed=True, score=score, missing=[], reason=f"The summaries cover the question {figures}.")
    against = {name: features[name] * weights_for(features).get(name, 0) for name in _CAUSES}
    if words := doubts.needed(evidence):
        cause = f"The summaries lack {listed(words)}"
    elif against[gravest := min(against, key=against.__getitem__)] <= _GRAVE:
        cause = _CAUSES[gravest]
    else:
        cause = f"The summaries lack {listed(missing)}" if missing else "What the summaries dropped may hold the answer"
    missing = missing or [evidence.question.text]
    return Coverage(passed=False, score=score, missing=missing, reason=f"{cause} {figures}.")
