"""What speaks for an entry: its own words, and the conversation around it. Each signal is from 0 to 1."""

from collections.abc import Mapping

import numpy as np

from memengine.index.bm25 import Posting, bm25, idf
from memengine.index.catalog import Catalog, Mask, Scores
from memengine.index.search import Matches
from memengine.recall.question import Question
from memengine.text import cues
from memengine.text.terms import terms
from memengine.text.traits import Trait

_REACH = 5  # entries on either side
_FADE_TERMS = 25.0  # context fades with what was said in between, so it carries across a burst of short turns
_FLOOR_DEPTH = 0.45  # a cosine this far below the best counts for nothing
_GRACE_SECONDS = 7 * 86_400.0  # people speak of a thing in the days after it
_FIX_REACH = 40  # entries


def signals(question: Question, matches: Matches) -> dict[str, Scores]:
    catalog = matches.catalog
    postings = {term: matches.postings[term] for term in question.terms} or matches.postings
    keyword = _scaled(bm25(postings, catalog["length"]))
    vector = _closeness(matches.similarity)
    own = (keyword + vector) / 2
    session = _session(catalog, postings, vector)
    found = {
        "keyword": keyword,
        "vector": vector,
        "reply": _reply(catalog, own),
        "nearby": np.maximum(_nearby(catalog, own, 1), _nearby(catalog, own, -1)),
        "surroundings": _surroundings(catalog, postings),
        "session": session,
        "spread": (1 - session) * (question.wanted in ("list", "number")),  # such answers lie in several sessions
        "outcome": _outcome(catalog, own),
        "period": period(question, catalog),
        "speaker": named_speakers(question, catalog),
        "substance": 1 - np.exp(-catalog["length"] / 8),
        "first_person": catalog.has(Trait.FIRST_PERSON) & ~catalog.has(Trait.ASSISTANT),
        "dated": catalog.has(Trait.TIME),
    }
    return {name: np.asarray(values, dtype=np.float64) for name, values in found.items()}


def named_speakers(question: Question, catalog: Catalog) -> Mask:
    """The entries of those whom the question names: by name or nickname, or as "I" and "you"."""
    asked = set(question.terms)
    proper = [
        word.text.casefold().removesuffix("'s")
        for word in question.words
        if word.text[0].isupper() or word.rarity > 0.6
    ]

    def is_named(name: str) -> bool:
        short = name.casefold().partition(" ")[0]
        nicknames = (word for word in proper if min(len(word), len(short)) >= 3)
        return not asked.isdisjoint(terms(name)) or any(short.startswith(w) or w.startswith(short) for w in nicknames)

    machine = catalog.has(Trait.TOOL | Trait.SYSTEM)
    named = np.array([is_named(name) for name in catalog.speakers], dtype=bool)[catalog["speaker"]] & ~machine
    if not named.any() and cues.FIRST_PERSON.search(question.text) and not cues.ABOUT_ASSISTANT.search(question.text):
        return ~machine & ~catalog.has(Trait.ASSISTANT)
    return np.asarray(named)


def _scaled(scores: Scores) -> Scores:
    return scores / max(float(scores.max()), 1e-9)


def _closeness(similarity: Scores) -> Scores:
    known = similarity[~np.isnan(similarity)]
    if not len(known):
        return np.zeros(len(similarity))
    floor = known.max() - _FLOOR_DEPTH
    if 100 < len(known) < len(similarity):
        floor = max(floor, known.min())  # so that the first entry left out is no worse off than the last one in
    return np.asarray(np.nan_to_num(np.clip((similarity - floor) / max(known.max() - floor, 1e-9), 0, 1)))


def _nearby(catalog: Catalog, own: Scores, direction: int) -> Scores:
    """The best match among the entries just before (1) or just after (-1)."""
    best, between = np.zeros(len(own)), np.zeros(len(own))
    for step in range(direction, direction * (_REACH + 1), direction):
        best = np.maximum(best, catalog.shifted(own, step) * np.exp(-between / _FADE_TERMS))
        between += catalog.shifted(catalog["length"] + 2.0, step)
    return best


def _reply(catalog: Catalog, own: Scores) -> Scores:
    """The match of the question that an entry answers. A reply may be a run of several messages."""
    asked = own * catalog.has(Trait.ASKS)
    best, same_run = np.zeros(len(own)), np.ones(len(own), dtype=bool)
    for step in range(1, 4):
        other_speaker = catalog.shifted(catalog["speaker"] + 1.0, step) != catalog["speaker"] + 1
        best = np.maximum(best, catalog.shifted(asked, step) * (same_run & other_speaker) / step**0.5)
        same_run &= ~other_speaker
    return best


def _outcome(catalog: Catalog, own: Scores) -> Scores:
    """The match of the error that an entry is the first fix after, or of the proposal that it decides on."""
    scores = np.zeros(len(own))
    fixes, errors = np.flatnonzero(catalog.has(Trait.FIX)), np.flatnonzero(catalog.has(Trait.ERROR))
    if len(fixes):
        fix = fixes[np.minimum(np.searchsorted(fixes, errors, side="right"), len(fixes) - 1)]
        linked = (errors < fix) & (fix - errors <= _FIX_REACH)
        linked &= catalog.session_index[fix] == catalog.session_index[errors]
        np.maximum.at(scores, fix[linked], own[errors[linked]])
    by_assistant = catalog.has(Trait.ASSISTANT)
    decides = catalog.has(Trait.DECIDES) & ~by_assistant
    return np.maximum(scores, catalog.shifted(own * by_assistant, 1) * decides) ** 2


def _surroundings(catalog: Catalog, postings: Mapping[str, Posting]) -> Scores:
    """How many of the question's terms occur in an entry or within two of it."""
    scores = np.zeros(len(catalog))
    for rows, _ in postings.values():
        near = np.clip(rows[:, None] + np.arange(-2, 3), 0, len(catalog) - 1)
        near = np.unique(near[catalog.session_index[near] == catalog.session_index[rows, None]])
        scores[near] += idf(len(near), len(catalog))
    return _scaled(scores)


def _session(catalog: Catalog, postings: Mapping[str, Posting], vector: Scores) -> Scores:
    """How well the session matches: by its terms as one document, and by its nearest entry."""
    sessions = catalog.session_index
    totals = {term: np.bincount(sessions[rows], counts) for term, (rows, counts) in postings.items()}
    merged = {term: Posting(np.flatnonzero(total), total[total > 0]) for term, total in totals.items()}
    keyword = _scaled(bm25(merged, np.bincount(sessions, catalog["length"])))
    nearest = np.maximum.reduceat(vector, np.flatnonzero(np.diff(sessions, prepend=-1)))
    return np.asarray(((keyword + nearest) / 2)[sessions])


def period(question: Question, catalog: Catalog) -> Scores:
    """Said in a time that the question names or just after it, or said about that time."""
    scores = np.zeros(len(catalog))
    for start, end in question.periods:
        late = (catalog["time"] - end.timestamp()) / _GRACE_SECONDS
        scores = np.maximum(scores, np.where(catalog["time"] >= start.timestamp(), np.clip(1 - late, 0, 1), 0))
        overlap = np.minimum(catalog["about_until"], end.timestamp()) - np.maximum(
            catalog["about_from"], start.timestamp()
        )
        scores = np.fmax(scores, overlap / (catalog["about_until"] - catalog["about_from"]))
    return scores
