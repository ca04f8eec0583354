"""The features of the coverage check: what speaks for and against the summary items that would be shown.

Similarity alone is a poor judge, because a summary can match the topic while the answer was in the next, dropped
sentence. So most of them weigh what was kept against what was not.
"""

from collections.abc import Callable, Mapping
from math import exp

import numpy as np

from memengine.index.sparse import among
from memengine.index.table import Rows
from memengine.recall.evidence import Evidence
from memengine.recall.outcomes import FIX_REACH
from memengine.recall.signals import named_speakers, period
from memengine.tagging import cues
from memengine.tagging.question import Word
from memengine.tagging.traits import Trait
from memengine.text.rarity import term_rarity
from memengine.text.terms import is_exact, is_opaque, terms, tokens

_WHY_OR_HOW = cues.any_of(r"why|how")  # such an answer takes more than one sentence

_REACH_BEFORE, _REACH_AFTER = 3, 10  # terms
_ANSWER_VALUE = 1.5  # the value of a rare word or two


def features(evidence: Evidence, likely_terms: Mapping[int, list[str]]) -> dict[str, float]:
    """`likely_terms` has the terms of each of `evidence.likely_keys`."""
    question, (rows, likely) = evidence.question, evidence.likely
    shown, is_of_the_time = likely @ evidence.shown_share[rows], _is_of_the_time(evidence)
    found = {
        # These three are averages over the messages, each weighed by how likely it is to hold the answer.
        "cited": likely @ (evidence.shown_share[rows] > 0),
        "shown": shown,
        "lost": likely @ _lost(evidence, rows, likely_terms),
        # The more of those messages is shown, the more it all depends on whether they answer at all.
        "closeness": shown * np.nan_to_num(evidence.summaries.similarity[evidence.shown_rows]).max(),
        "never_said": shown * _never_said(evidence),
        "wants_many": question.wants_many,
        "about_the_user": question.is_about_the_user,
        "asks_when": question.answer_type == "time",
        "asks_why": question.answer_type == "anything" and _WHY_OR_HOW.match(question.text) is not None,
        "right_time": is_of_the_time,
        "wrong_time": bool(question.periods) and not is_of_the_time,
        "wrong_speaker": _is_by_another(evidence),
        "only_a_question": all(item.hit.text.endswith(("?", "？")) for item in evidence.best_items),
        "lacks_its_kind": _lacks_wanted_kind(evidence),
        "lacks_a_name": bool(needed(evidence)),
        "lacks_every_word": len(evidence.missing) == len(question.words),
        "lacks_the_fix": _lacks_fix(evidence),
        "lacks_the_edits": _hides_edits(evidence),
        "complete_look_up": _is_complete_lookup(evidence),
    }
    return {name: float(value) for name, value in found.items()}


def needed(evidence: Evidence) -> list[str]:
    """The words that no shown item has, and without which the question would be about something else."""
    return [word.text for word in evidence.missing if _is_needed(word, evidence)]


def _never_said(evidence: Evidence) -> float:
    """The share of the question that no message has."""
    words, said = evidence.question.words, evidence.uncovered.said
    return sum(word.weight for word in words if not len(said[word.term].rows)) / max(sum(w.weight for w in words), 0.1)


def _is_of_the_time(evidence: Evidence) -> bool:
    """Whether a shown item on the subject is of the time that the question names.

    A question that names only a time wants all of it, which is never in the summaries.
    """
    question, table = evidence.question, evidence.table
    if not question.periods or question.is_only_a_period:
        return False
    in_time = period(question, table)
    topic = (word.term for word in question.words if not (cues.TIME.search(word.text) or word.text.isdigit()))
    return any((in_time[evidence.kept[term]] > 0).any() for term in topic if term not in table.speaker_terms)


def _is_by_another(evidence: Evidence) -> bool:
    """Whether the question names a speaker, and the best item is someone else's word on themselves."""
    named, best = named_speakers(evidence.question, evidence.table), evidence.shown[0].hit.text
    if evidence.question.is_about_the_user or not named.any() or named[evidence.sources[0]]:
        return False
    names = evidence.table.speaker_terms.intersection(evidence.question.terms)
    return cues.PERSONAL.search(best) is not None and names.isdisjoint(terms(best))


def _is_complete_lookup(evidence: Evidence) -> bool:
    """Whether the question names one exact thing, all that was said of it is shown, and that has what is wanted."""
    named = [word for word in evidence.question.words if word.identifier]
    if not named or any(len(evidence.hidden[word.term]) for word in named):
        return False
    question = evidence.question
    if question.subject and question.answer_type not in ("time", "number"):
        if _holds(evidence, is_opaque) or len(_unmatched(evidence)) < len(question.words) - 1:
            return True
    elif question.answer_type == "code" and _holds(evidence, is_opaque):
        return True
    near = evidence.from_best(1)
    unsaid_or_shown = all(not among(near, evidence.hidden[word.term]).any() for word in evidence.missing)
    return bool(unsaid_or_shown and evidence.shown_share[evidence.best] == 1 and _holds(evidence, is_exact))


def _holds(evidence: Evidence, is_value: Callable[[str], bool]) -> bool:
    """Whether the best items hold a value that the question does not."""
    asked = {token.casefold() for token in tokens(evidence.question.text)}
    return any(is_value(t) and t.casefold() not in asked for item in evidence.best_items for t in tokens(item.hit.text))


def _is_needed(word: Word, evidence: Evidence) -> bool:
    if word.identifier or evidence.question.subject:  # a list's framing words never are
        return word.identifier
    unsaid = not len(evidence.uncovered.said[word.term].rows)
    return unsaid and (word.narrows or (word.name and not evidence.question.text.startswith(word.text)))


def _hides_edits(evidence: Evidence) -> bool:
    edits = evidence.table.has(Trait.EDITS)
    return any(edits[evidence.uncovered.said[word.term].rows].any() for word in evidence.question.words if word.file)


def _lacks_fix(evidence: Evidence) -> bool:
    """Whether the best items are an error that something followed, and no fix after it is shown."""
    table, after = evidence.table, evidence.from_best(FIX_REACH)
    if not evidence.question.is_about_error or not table.has(Trait.ERROR)[evidence.best] or len(after) == 1:
        return False
    fixes = (source for item, source in zip(evidence.shown, evidence.sources, strict=True) if item.hit.kind == "fix")
    return not any(source in after for source in fixes)


def _unmatched(evidence: Evidence) -> list[Word]:
    return [word for word in evidence.question.words if evidence.best not in evidence.kept[word.term]]


def _lacks_wanted_kind(evidence: Evidence) -> bool:
    texts = " ".join(item.hit.text for item in evidence.best_items)
    if evidence.question.answer_type == "time":
        return not cues.TIME.search(texts) and bool(evidence.shown_share[evidence.best] < 1)
    return evidence.question.answer_type == "number" and not cues.NUMBER.search(texts)


def _lost(evidence: Evidence, rows: Rows, said: Mapping[int, list[str]]) -> list[float]:
    """For each message, from 0 to 1: how much that could be the answer was said there and is not shown.

    An answer is in words that the question lacks, rare ones above all, and tends to follow the question's own.
    """
    table = evidence.table
    known = cues.SMALL_TALK.union(evidence.question.terms, table.speaker_terms, *(i.content for i in evidence.shown))
    asked = {term: share for term, share in evidence.importance.items() if term not in table.speaker_terms}

    def lost(own: list[str]) -> float:
        values = np.array([0 if term in known else 0.2 + term_rarity(term) for term in own])
        anchors = {index: asked[term] for index, term in enumerate(own) if term in asked} or {0: 1}
        apart = np.arange(len(own))[:, None] - list(anchors)
        nearness = np.exp(-abs(apart) / np.where(apart > 0, _REACH_AFTER, _REACH_BEFORE)) @ list(anchors.values())
        return 1 - exp(-(values @ nearness) / sum(anchors.values()) / _ANSWER_VALUE)

    return [lost(said[key]) if key in said else 1 for key in table["key"][rows].tolist()]
