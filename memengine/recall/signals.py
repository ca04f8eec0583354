"""The signals by which entries are ranked. Each is a function over arrays.

An entry's own match, its speaker and its period are worked out for all of them; the others only around the best.
"""

from collections.abc import Collection, Mapping
from math import ceil

import numpy as np

from memengine.index.matches import SURROUNDINGS, Matches, Posting, idf, summed
from memengine.index.sparse import Sparse, top
from memengine.index.table import EntryTable, Mask, Rows, Scores
from memengine.recall.outcomes import outcome
from memengine.tagging.question import Question
from memengine.tagging.traits import Trait
from memengine.text.terms import terms

_REACH = 5  # entries on either side
_MAX_REPLY_LENGTH = 3  # entries
_FADE_TERMS = 25.0  # context fades with what was said in between, so it carries across a burst of short turns
_PROMISE = {"outcome": 1, "period": 1 / 2, "identifiers": 4}  # beside an entry's own match
_FEW = 16  # speakers, whom numpy then compares one by one
_ALIKE, _TINY = 0.25, 1e-9
_FLOOR_DEPTH = 0.45  # a cosine this far below the best counts for nothing
_GRACE_SECONDS = 7 * 86_400.0  # people speak of a thing in the days after it


def signals(question: Question, matches: Matches, depth: int) -> tuple[Rows, dict[str, Scores]]:
    """The `depth` most promising entries with those around them, and the signals of each."""
    table = matches.table
    postings = ({term: matches.postings[term] for term in question.terms} or matches.postings).values()
    keyword, vector = _scaled(summed((each.by_entry for each in postings), len(table))), _closeness(matches)
    own, named = keyword / 2, named_speakers(question, table)
    own[vector.rows] += vector.values / 2
    sparse = {
        "vector": vector,
        "outcome": outcome(question, matches, own),
        "period": period(question, table),
        "identifiers": _identifiers_held(question, matches),
    }
    rows = _promising(table, own, sparse, named, depth)
    before, after = (table.neighbours(rows, side * np.arange(1, _REACH + 1)) for side in (-1, 1))
    found = {name: values[rows] for name, values in sparse.items()} | {
        "keyword": keyword[rows],
        "speaker": named[rows],
        "reply": _reply(table, own, rows, before[:_MAX_REPLY_LENGTH]),
        "nearby": np.maximum(_nearby(table, own, before), _nearby(table, own, after)),
        "surroundings": _surroundings(postings, rows, before[:SURROUNDINGS], after[:SURROUNDINGS]),
        "session": _session(table, postings, vector, rows),
        "substance": 1 - np.exp(-table["length"][rows] / 8),
        "dated": table.has(Trait.TIME)[rows] & (question.answer_type == "time"),
    }
    return rows, {name: np.asarray(values, dtype=np.float64) for name, values in found.items()}


def by_items(summaries: Matches, messages: Rows, rival: float) -> Scores:
    """Summary items as further keys: for each message, the closeness of its best item.

    `rival` is the cosine of the nearest entry. Beside a far nearer one, the best of the items counts for little.
    """
    near = _closeness(summaries, rival)
    return Sparse.of(summaries.table["message"][near.rows], near.values)[messages]


def by_statements(messages: Rows, owners: Rows, cosines: Scores, rival: float) -> Scores:
    """The same for its statements. A long message's vector blurs an aside, which has a vector of its own as a fact."""
    best = cosines.max(initial=max(rival, _FLOOR_DEPTH))
    return Sparse.of(owners, np.clip(1 + (cosines - best) / _FLOOR_DEPTH, 0, 1))[messages]


def _promising(table: EntryTable, own: Scores, sparse: Mapping[str, Sparse], named: Mask, depth: int) -> Rows:
    if len(table) <= depth * _REACH:
        return np.arange(len(table))
    promise = own.copy()
    for name, weight in _PROMISE.items():
        promise[sparse[name].rows] += weight * sparse[name].values
    promise += (named & (promise > 0)) * np.float32(1 / 4)
    if len(rows := top(promise, depth)) == depth:
        # Of many that match alike, the newest holds the present value.
        alike = np.flatnonzero(promise >= max(promise[rows].max() - _ALIKE, _TINY))
        rows = np.concatenate([rows, _newest(table, alike, ceil(depth / 4))])
    around = np.unique(table.neighbours(rows, range(-_REACH, _REACH + 1)))
    return around[around >= 0]


def _newest(table: EntryTable, rows: Rows, count: int) -> Rows:
    """By their times, and then as they arrived."""
    times = np.nan_to_num(table["time"][rows])
    is_late = times >= np.sort(times)[-count:][0]
    return np.asarray(rows[is_late][np.lexsort((table["key"][rows[is_late]], times[is_late]))[-count:]])


def named_speakers(question: Question, table: EntryTable) -> Mask:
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

    machine = table.has(Trait.TOOL | Trait.SYSTEM)
    codes = [code for code, name in enumerate(table.speakers) if is_named(name)]
    named = np.isin(table["speaker"], codes, kind="sort" if len(codes) < _FEW else "table") & ~machine
    if not named.any() and question.is_about_the_user:
        return ~machine & ~table.has(Trait.ASSISTANT)
    return named


def _scaled(scores: Scores) -> Scores:
    return scores / max(float(scores.max(initial=0)), _TINY)


def _closeness(matches: Matches, rival: float = -1) -> Sparse:
    known = matches.similarity.values
    best = known.max(initial=rival)
    floor = best - _FLOOR_DEPTH
    if 100 < len(known) < len(matches.table):
        floor = max(floor, known.min())  # so that the first entry left out is no worse off than the last one in
    return Sparse(matches.similarity.rows, np.clip((known - floor) / max(best - floor, _TINY), 0, 1))


def _identifiers_held(question: Question, matches: Matches) -> Sparse:
    """How many of the question's identifiers each entry holds. A query of one word is taken as one."""
    wanted = [word.term for word in question.words if word.identifier or word.text == question.text]
    held = [matches.postings[term].rows for term in (wanted if question.terms else matches.postings)]
    return Sparse.of(np.concatenate(held) if held else (), 1, np.add)


def _nearby(table: EntryTable, own: Scores, side: Rows) -> Scores:
    """The best match among the neighbours on one side."""
    lengths = table["length"][side] + 2
    between = lengths.cumsum(axis=0) - lengths
    return np.asarray((own[side] * (side >= 0) * np.exp(-between / _FADE_TERMS)).max(axis=0))


def _reply(table: EntryTable, own: Scores, rows: Rows, before: Rows) -> Scores:
    """The match of the question that an entry answers. A reply may be a run of several messages."""
    other_speaker = table["speaker"][before] != table["speaker"][rows]
    asked = (before >= 0) & other_speaker & (other_speaker.cumsum(axis=0) == 1) & table.has(Trait.ASKS)[before]
    return np.asarray((own[before] * asked / np.sqrt(np.arange(1, len(before) + 1))[:, None]).max(axis=0))


def _surroundings(postings: Collection[Posting], rows: Rows, before: Rows, after: Rows) -> Scores:
    """How many of the question's terms occur in an entry or in these neighbours of it."""
    first, last, scores = rows - (before >= 0).sum(axis=0), rows + (after >= 0).sum(axis=0), np.zeros(len(rows))
    for each in postings:
        is_near = each.rows.searchsorted(first) < each.rows.searchsorted(last, side="right")
        scores += is_near * idf(each.reach, len(each.table))
    return _scaled(scores)


def _session(table: EntryTable, postings: Collection[Posting], vector: Sparse, rows: Rows) -> Scores:
    """How well each row's session matches: by its terms as one document, and by its nearest entry."""
    by_terms = _scaled(summed((each.by_session for each in postings), len(table.session_lengths)))
    nearest, sessions = Sparse.of(table.session_index[vector.rows], vector.values), table.session_index[rows]
    return np.asarray((by_terms[sessions] + nearest[sessions]) / 2)


def period(question: Question, table: EntryTable) -> Sparse:
    """Said in a time that the question names or just after it, or said about that time."""
    if not question.periods:
        return Sparse.of()
    (earliest, latest), dated, times = table.once(_span), table.once(_about_a_time), table["time"]
    since, until, scores = table["about_from"][dated], table["about_until"][dated], np.zeros(len(table), np.float32)
    for start, end in ((start.timestamp(), end.timestamp()) for start, end in question.periods):
        if start > latest or end + _GRACE_SECONDS < earliest:
            continue  # a month with no year stands for many
        said = np.flatnonzero((times >= start) & (times < end + _GRACE_SECONDS))
        scores[said] = np.maximum(scores[said], np.minimum(1, 1 - (times[said] - end) / _GRACE_SECONDS))
        about = np.flatnonzero((since < end) & (until > start))
        overlap = (np.minimum(until[about], end) - np.maximum(since[about], start)) / (until[about] - since[about])
        scores[dated[about]] = np.fmax(scores[dated[about]], overlap)
    return Sparse(rows := np.flatnonzero(scores > 0), scores[rows])


def _span(table: EntryTable) -> tuple[float, float]:
    """From the first to the last time that anything was said at or about."""
    columns = [table[name] for name in ("time", "about_from", "about_until")]
    firsts = [np.fmin.reduce(each, initial=np.inf) for each in columns]
    return min(firsts), max(np.fmax.reduce(each, initial=-np.inf) for each in columns)


def _about_a_time(table: EntryTable) -> Rows:
    return np.flatnonzero(~np.isnan(table["about_from"]))


def said_in_period(question: Question, matches: Matches) -> tuple[Rows, Scores]:
    """For a question that names only a time: the fullest entry of each day, newest first, then the next fullest.

    Entries that only name the time, as "The exam is on June 12" does, come last.
    """
    table, inside = matches.table, np.full(len(matches.table), not question.periods)
    for start, end in ((start.timestamp(), end.timestamp()) for start, end in question.periods):
        inside |= (start <= table["time"]) & (table["time"] < end)
        inside |= (start <= table["about_from"]) & (table["about_until"] <= end)
    held = [table.mask(matches.postings[word.term].rows) for word in question.time_words]
    rows = np.flatnonzero(inside | (np.all(held, axis=0) & table.has(Trait.TIME) & bool(held)))
    days = np.nan_to_num(table["time"][rows]) // 86_400
    fullness = named_speakers(question, table)[rows] + 1 - np.exp(-table["length"][rows] / 8)
    fullness -= table.has(Trait.ASSISTANT)[rows] / 2 + table.has(Trait.TOOL)[rows]
    by_day = np.lexsort((-fullness, days))
    rows, days = rows[by_day], days[by_day]
    turn = np.arange(len(rows)) - np.searchsorted(days, days)
    return rows[np.lexsort((-days, turn, ~inside[rows]))], 1 / np.arange(1, len(rows) + 1)
