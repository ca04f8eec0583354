"""BM25 over postings read from FTS5.

FTS5's own `bm25()` takes its statistics from every namespace at once, and gives no weight to a term that
half of the entries hold, which in a small memory is every term.
"""

from collections.abc import Mapping
from math import log
from typing import NamedTuple

import numpy as np

from memengine.index.catalog import Rows, Scores

K1, B = 1.2, 0.5


class Posting(NamedTuple):
    """The rows that hold a term, and how often each does."""

    rows: Rows
    counts: Rows


def posting(rows: Rows) -> Posting:
    """From a row for each occurrence. Rows of -1 are out of scope."""
    rows = np.sort(rows[rows >= 0], kind="stable")  # quick when they are nearly in order, as they are
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    return Posting(rows[starts], np.diff(starts, append=len(rows)))


def idf(holders: int, total: int) -> float:
    return log(1 + (total - holders + 0.5) / (holders + 0.5))


def bm25(postings: Mapping[str, Posting], lengths: Scores | Rows) -> Scores:
    scores = np.zeros(len(lengths))
    mean = max(float(lengths.mean()), 1.0) if len(lengths) else 1.0
    for rows, counts in postings.values():
        saturation = counts + K1 * (1 - B + B * lengths[rows] / mean)
        scores[rows] += idf(len(rows), len(lengths)) * counts * (K1 + 1) / saturation
    return scores
