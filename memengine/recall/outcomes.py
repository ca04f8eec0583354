"""The signal of outcomes: a fix is wanted for its error's sake, and a verdict for its proposal's."""

from collections.abc import Iterator

import numpy as np

from memengine.index.matches import Matches
from memengine.index.sparse import Sparse
from memengine.index.table import EntryTable, Rows, Scores
from memengine.tagging.question import Question
from memengine.tagging.traits import Trait

FIX_REACH = 40
"""How many entries after an error its fix may come."""

_ERRORS, _EDITS = 8, 3  # the best matching errors are followed, each to its first edits
_BRIEF_TERMS = 60  # a verdict is short; a long message that begins with "Yes" goes on to something else
_SAME_ERROR = 0.7  # of the best match
_BESIDE_THE_FIX = 0.85


def outcome(question: Question, matches: Matches, own: Scores) -> Sparse:
    """For each entry, the match of what it is the outcome of. Squared, so that only a good match counts."""
    table = matches.table
    found = [(outcomes, own[causes]) for causes, outcomes in (table.once(_stated_fixes), table.once(_verdicts))]
    if question.is_about_error:
        found += _repairs(table, own)
    else:
        for rows in (matches.postings[word.term].rows for word in question.words if word.file):
            found.append((rows, table.has(Trait.EDITS)[rows].astype(np.float32)))
    rows, scores = (np.concatenate(each) for each in zip(*found, strict=True))
    return Sparse.of(rows[scores > 0], scores[scores > 0] ** 2)


def _stated_fixes(table: EntryTable) -> tuple[Rows, Rows]:
    """Errors, and the first message after each that says that something was fixed."""
    fixes, errors = np.flatnonzero(table.has(Trait.FIX)), np.flatnonzero(table.has(Trait.ERROR))
    errors = errors[errors < fixes.max(initial=-1)]
    fix = fixes[np.searchsorted(fixes, errors, side="right")]
    linked = (fix - errors <= FIX_REACH) & (table.session_index[fix] == table.session_index[errors])
    return errors[linked], fix[linked]


def _verdicts(table: EntryTable) -> tuple[Rows, Rows]:
    """The assistant's proposals, and the brief decision that follows each."""
    by_assistant = table.has(Trait.ASSISTANT)
    verdicts = np.flatnonzero(table.has(Trait.DECIDES) & ~by_assistant & (table["length"] <= _BRIEF_TERMS))
    proposals = table.neighbours(verdicts, -1)
    linked = by_assistant[proposals] & (proposals >= 0)
    return proposals[linked], verdicts[linked]


def _repairs(table: EntryTable, own: Scores) -> Iterator[tuple[Rows, Scores]]:
    """The error, and what the assistant did about it: its first words, the next edits, and its words after those."""
    errors = np.flatnonzero(table.has(Trait.ERROR) & (own > _SAME_ERROR * own.max()))
    yield errors, own[errors]
    speaks = table.has(Trait.ASSISTANT) & ~table.has(Trait.CALLS)
    for error in errors[np.argsort(-own[errors], kind="stable")[:_ERRORS]]:
        after = table.neighbours(np.array([error]), range(1, FIX_REACH + 1)).ravel()
        after = after[after >= 0]
        words, edits = after[speaks[after]], after[table.has(Trait.EDITS)[after]]
        report = words[words > edits[0]][:1] if len(edits) else words[:0]
        repair = np.concatenate([words[:1], edits[edits < report.min(initial=len(own))][:_EDITS], report])
        yield repair, np.full(len(repair), _BESIDE_THE_FIX * own[error])
