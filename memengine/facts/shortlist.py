"""A first, rough choice among very many facts, by a byte of score for each. Its callers weigh the few exactly."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memengine.index.fact_segment import placed
from memengine.index.fact_table import FactTable, likeliest_attributes, term_shares
from memengine.index.sparse import top
from memengine.index.table import Mask, Rows, Scores
from memengine.tagging.labels import Odds

Bytes = NDArray[np.uint8]

_UNIT = 75  # a score of 1. Terms, attributes and a bonus give about that much each, so that their sum fits a byte
_MIN_AGREEMENT = 0.2  # an attribute that can add less is not worth a pass
_MIN_SURPLUS = 4
_ZONE = 256  # rows


class Sought(NamedTuple):
    """What makes a fact promising."""

    text: str
    by_terms: float
    """The weight of the terms that it shares with the text, beside 1 for the agreement of its attribute."""
    odds: Odds
    bonus: Bytes | None


def as_bonus(scores: Scores | Mask) -> Bytes:
    """From scores of at most 1."""
    return (scores * np.float32(_UNIT)).astype(np.uint8)


def promising(table: FactTable, sought: Sought, among: Mask, count: int, first: int = 0) -> Rows:
    """So many rising rows; or all that are `among`, if those are not many more. That begins at the row `first`."""
    if np.count_nonzero(among) <= _MIN_SURPLUS * count:
        return first + np.flatnonzero(among)
    last = first + len(among)
    scores = np.ones(last - first, dtype=np.uint8) if sought.bonus is None else sought.bonus[first:last] + 1
    shares, attributes = term_shares(sought.text), likeliest_attributes(sought.odds)
    for segment, start in placed(table.segments):
        since, until = (min(max(row - start, 0), len(segment)) for row in (first, last))
        own = scores[max(start - first, 0) :][: until - since]
        for label, weight in attributes.items():
            if weight >= _MIN_AGREEMENT:
                own += segment.columns["odds"][since:until, label] // np.uint8(round(255 / (_UNIT * weight)))
        for term, share in shares.items():
            rows = segment.holders(term)
            rows = rows[slice(*rows.searchsorted(np.array([since, until], dtype=rows.dtype)))]
            np.add.at(own, rows - np.int64(since), np.uint8(round(_UNIT * sought.by_terms * share)))
    scores *= among.view(np.uint8)
    return first + top(scores, count)


def may_follow(table: FactTable, row: int, *, later: bool) -> tuple[int, Mask]:
    """All facts that are later than one, or else earlier, and those that are stored near such a fact.

    Facts that were said together are stored together, so the bounds of a zone of rows decide for all of them.
    Returns the first row that may be one, and a mask from there to the last.
    """
    sign = 1 if later else -1
    last_time, last_message, has_undated, first_session, last_session = table.once(_zone_map, sign)
    time, message, session = sign * table["time"][row], sign * table["message"][row], table["session"][row]
    by_arrival = has_undated | ~(last_time < time) | ((first_session <= session) & (session <= last_session))
    may_hold_one = (last_time > time) | (by_arrival & (last_message > message))
    first = _ZONE * int(may_hold_one.argmax())
    return first, np.repeat(np.trim_zeros(may_hold_one), _ZONE)[: len(table) - first]


def _zone_map(table: FactTable, sign: int) -> tuple[NDArray[Any], ...]:
    """With a `sign` of -1, time runs backwards."""
    starts, last = np.arange(0, len(table), _ZONE), np.fmax if sign > 0 else np.fmin
    return (
        *(sign * last.reduceat(table[column], starts) for column in ("time", "message")),
        np.logical_or.reduceat(np.isnan(table["time"]), starts),
        *(bound.reduceat(table["session"], starts) for bound in (np.minimum, np.maximum)),
    )
