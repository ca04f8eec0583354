"""Scoring entries for a question, from their own words and from the conversation around them."""

from collections.abc import Mapping

import numpy as np

from memengine import weights
from memengine.index.bm25 import Posting, bm25, idf
from memengine.index.catalog import Catalog, Mask, Rows, Scores
from memengine.index.search import Matches
from memengine.recall.question import Question
from memengine.text.terms import terms
from memengine.text.traits import Trait

_REACH = 5  # entries on either side
_FADE_TERMS = 25.0  # context fades with what was said in between, so it carries across a burst of short turns
_FLOOR_DEPTH = 0.45  # a cosine this far below the best counts for nothing
_GRACE_SECONDS = 7 * 86_400.0  # people speak of a thing in the days after it


def rank(question: Question, matches: Matches) -> tuple[Rows, Scores]:
    """The rows that have any bearing on the question, best first, and every row's score."""
    if not len(matches.catalog):
        return np.empty(0, dtype=np.int64), np.empty(0)
    found = signals(question, matches)
    scores = weighted(found, weights.RANKING)
    # An identifier cannot be paraphrased: whatever holds it comes before whatever does not.
    scores += (np.ptp(scores) + 1) * _identifiers_held(question, matches)
    rows = np.flatnonzero(found["keyword"] + found["vector"] + found["before"] + found["after"] + found["period"])
    return rows[np.lexsort((-matches.catalog["key"][rows], -scores[rows]))], scores


def weighted(found: Mapping[str, Scores], by: Mapping[str, float]) -> Scores:
    return np.asarray(sum(found[name] * weight for name, weight in by.items()), dtype=np.float64)


def signals(question: Question, matches: Matches) -> dict[str, Scores]:
    """Each between 0 and 1."""
    catalog = matches.catalog
    keyword = _scaled(bm25(matches.postings, catalog["length"]))
    vector = _closeness(matches.similarity)
    own = (keyword + vector) / 2
    return {
        "keyword": keyword,
        "vector": vector,
        "reply": _reply(catalog, own),
        "before": _nearby(catalog, own, 1),
        "after": _nearby(catalog, own, -1),
        "surroundings": _surroundings(catalog, matches.postings),
        "session": _session(catalog, matches.postings, vector),
        "speaker": named_speakers(question, catalog).astype(float),
        "period": _period(question, catalog),
        "substance": 1 - np.exp(-catalog["length"] / 8),
        "asks": catalog.has(Trait.ASKS).astype(float),
    }


def named_speakers(question: Question, catalog: Catalog) -> Mask:
    """The entries of the people whom the question names."""
    asked = set(question.terms)
    named = np.array([not asked.isdisjoint(terms(name)) for name in catalog.speakers], dtype=bool)
    return np.asarray(named[catalog["speaker"]] & ~catalog.has(Trait.TOOL | Trait.SYSTEM))


def _scaled(scores: Scores) -> Scores:
    return scores / max(float(scores.max()), 1e-9)


def _closeness(similarity: Scores) -> Scores:
    known = similarity[~np.isnan(similarity)]
    if not len(known):
        return np.zeros(len(similarity))
    floor = known.max() - _FLOOR_DEPTH
    if len(known) < len(similarity) and len(known) > 100:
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


def _period(question: Question, catalog: Catalog) -> Scores:
    scores = np.zeros(len(catalog))
    for start, end in question.periods:
        late = (catalog["time"] - end.timestamp()) / _GRACE_SECONDS
        scores = np.maximum(scores, np.where(catalog["time"] >= start.timestamp(), np.clip(1 - late, 0, 1), 0))
    return scores


def _identifiers_held(question: Question, matches: Matches) -> Scores:
    """The share of the question's identifiers in each entry. A query of one word is taken as one."""
    wanted = [word.term for word in question.words if word.identifier or word.text == question.text]
    held = np.zeros(len(matches.catalog))
    for term in wanted if question.terms else matches.postings:
        held[matches.postings[term].rows] += 1
    return held
