"""Cutting long texts into chunks that a model reads whole, and grouping chunks into batches."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from memengine.text.sentences import Span, sentence_spans

MAX_CHUNK_LENGTH = 128
"""In tokens. One sentence is lost in the vector of many others, whatever length the model accepts."""

Count = Callable[[list[str]], Iterable[int]]
"""The tokens of each text. A tokenizer counts many at once in parallel."""

_COUNTED = 1_000  # pieces at a time
_OVERLAP = 0.15
_PADDING = 0.1
_SMALL_BATCH = 4_096  # tokens; a GPU takes as long to start on it as to do it


def chunk(text: str, count: Count, limit: int) -> list[Span]:
    """Spans that together hold all of `text`, each of at most `limit` tokens by `count`."""
    is_short = text.isascii() and len(text) < limit  # no tokenizer cuts finer than into bytes
    if is_short or (len(text) <= 16 * limit and sum(count([text])) <= limit):
        return [(0, len(text))]
    pieces = _fitting(text, sentence_spans(text), count, limit)
    return [span for span, _ in _fitting(text, _windows(pieces, limit), count, limit)]


def _fitting(text: str, spans: Iterator[Span], count: Count, limit: int) -> Iterator[tuple[Span, int]]:
    """Each with its size, halved until it fits. The sizes of sentences need not add up to their joint size."""
    while some := list(islice(spans, _COUNTED)):
        for (start, end), size in zip(some, count([text[start:end] for start, end in some]), strict=True):
            if size <= limit or end - start == 1:
                yield (start, end), size
            else:
                yield from _fitting(text, _halves(text, start, end), count, limit)


def _halves(text: str, start: int, end: int) -> Iterator[Span]:
    middle = (start + end) // 2
    space = text.rfind(" ", start + (middle - start) // 2 + 1, middle + 1)
    cut = space if space > start else middle
    yield from ((start, cut), (cut, end))


def _windows(pieces: Iterable[tuple[Span, int]], limit: int) -> Iterator[Span]:
    window: list[tuple[Span, int]] = []
    used = 0
    for span, size in pieces:
        if used + size > limit and window:
            yield window[0][0][0], window[-1][0][1]
            while window and used > min(limit * _OVERLAP, limit - size):
                used -= window.pop(0)[1]
        window.append((span, size))
        used += size
    if window:
        yield window[0][0][0], window[-1][0][1]


def batches(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Places in `lengths`, longest first. Padded to its longest, a batch holds `tokens` at most, or one text.

    A large batch also ends before a text that would be much padded.
    """
    order = sorted(range(len(lengths)), key=lambda place: -lengths[place])
    start = 0
    while start < len(order):
        longest = max(1, lengths[order[start]])
        alike = bisect_right(order, -(1 - _PADDING) * longest, start, key=lambda place: -lengths[place]) - start
        size = max(1, min(tokens // longest, max(alike, _SMALL_BATCH // longest)))
        yield order[start : start + size]
        start += size
