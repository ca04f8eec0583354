"""What came of a thing seldom shares its words: the fix of an error, the verdict on a proposal, the edits to a file."""

import numpy as np

from memengine.index.catalog import Catalog, Scores
from memengine.index.search import Matches
from memengine.recall.question import Question
from memengine.text.traits import Trait

FIX_REACH = 40
"""How many entries after an error its fix may come."""

_ERRORS, _EDITS = 8, 3  # the best matching errors are followed, each to its first edits
_BRIEF_TERMS = 60  # a verdict is short; a long message that begins with "Yes" goes on to something else
_SAME_ERROR = 0.7  # of the best match
_BESIDE_THE_FIX = 0.85


def outcome(question: Question, matches: Matches, own: Scores) -> Scores:
    """For each entry, the match of what it is the outcome of. Squared, so that only a good match counts."""
    catalog, scores = matches.catalog, np.zeros(len(own))
    _stated_fixes(catalog, own, scores)
    if question.is_about_error:
        _repairs(catalog, own, scores)
    _verdicts(catalog, own, scores)
    for word in question.words if not question.is_about_error else ():
        if word.file:
            rows = matches.postings[word.term].rows
            scores[rows[catalog.has(Trait.EDITS)[rows]]] = 1
    return scores * scores


def _stated_fixes(catalog: Catalog, own: Scores, scores: Scores) -> None:
    """The first message after an error that says that something was fixed."""
    fixes, errors = np.flatnonzero(catalog.has(Trait.FIX)), np.flatnonzero(catalog.has(Trait.ERROR))
    if len(fixes):
        fix = fixes[np.minimum(np.searchsorted(fixes, errors, side="right"), len(fixes) - 1)]
        linked = (errors < fix) & (fix - errors <= FIX_REACH)
        linked &= catalog.session_index[fix] == catalog.session_index[errors]
        np.maximum.at(scores, fix[linked], own[errors[linked]])


def _repairs(catalog: Catalog, own: Scores, scores: Scores) -> None:
    """The error, and what the assistant did about it: its first words, the next edits, and its words after those."""
    errors = np.flatnonzero(catalog.has(Trait.ERROR) & (own > _SAME_ERROR * own.max()))
    scores[errors] = np.maximum(scores[errors], own[errors])
    speaks = catalog.has(Trait.ASSISTANT) & ~catalog.has(Trait.CALLS)
    for error in errors[np.argsort(-own[errors], kind="stable")[:_ERRORS]]:
        after = catalog.neighbours(np.array([error]), range(1, FIX_REACH + 1)).ravel()
        after = after[after >= 0]
        words, edits = after[speaks[after]], after[catalog.has(Trait.EDITS)[after]]
        report = words[words > edits[0]][:1] if len(edits) else words[:0]
        repair = np.concatenate([words[:1], edits[edits < report.min(initial=len(own))][:_EDITS], report])
        scores[repair] = np.maximum(scores[repair], _BESIDE_THE_FIX * own[error])


def _verdicts(catalog: Catalog, own: Scores, scores: Scores) -> None:
    by_assistant = catalog.has(Trait.ASSISTANT)
    verdicts = np.flatnonzero(catalog.has(Trait.DECIDES) & ~by_assistant)
    verdicts = verdicts[catalog["length"][verdicts] <= _BRIEF_TERMS]
    proposals = catalog.neighbours(verdicts, -1)
    scores[verdicts] = np.maximum(scores[verdicts], own[proposals] * (by_assistant[proposals] & (proposals >= 0)))
