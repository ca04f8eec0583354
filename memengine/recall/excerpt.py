"""The lines of a long message that bear on a question."""

from collections.abc import Callable, Sequence

import numpy as np
from rank_bm25 import BM25Plus

from memengine.index.catalog import Scores
from memengine.text.budget import clip
from memengine.text.sentences import Span, sentence_spans
from memengine.text.terms import terms

_CONTEXT = 0.35  # what a line passes to the one beside it
_NEAREST_CHUNK = 0.3
_WORTH_SHOWING = 0.2  # of the best line's score


def excerpt(text: str, wanted: Sequence[str], nearest: Span | None, fits: Callable[[str], bool]) -> str:
    """The best lines that fit, in order, with an ellipsis for each gap. `nearest` is the best chunk by vector."""
    spans = list(sentence_spans(text, longest=240))
    if not spans:
        return ""
    scores = _scores(text, spans, wanted, nearest)
    best, *others = np.argsort(-scores, kind="stable")
    chosen = [int(best)]
    if not fits(_join(text, spans, chosen)):
        return _around_first_term(text[slice(*spans[best])], wanted, fits)
    for line in others:
        if scores[line] < _WORTH_SHOWING * scores[best] or not fits(_join(text, spans, [*chosen, int(line)])):
            break
        chosen.append(int(line))
    return _join(text, spans, chosen)


def _scores(text: str, spans: list[Span], wanted: Sequence[str], nearest: Span | None) -> Scores:
    # Okapi's weights are zero or negative on a few lines. BM25+ with no bonus is Okapi with positive ones.
    lines = [terms(text[start:end]) or [""] for start, end in spans]
    scores = np.asarray(BM25Plus(lines, b=0.3, delta=0).get_scores(list(wanted)))
    scores /= max(scores.max(), 1e-9)
    if nearest:
        scores += [_NEAREST_CHUNK * (start < nearest[1] and end > nearest[0]) for start, end in spans]
    padded = np.pad(scores, 1)
    return np.asarray(np.maximum(scores, _CONTEXT * np.maximum(padded[:-2], padded[2:])))


def _join(text: str, spans: list[Span], chosen: list[int]) -> str:
    parts, last = [], -1
    for line in sorted(chosen):
        start, end = spans[line]
        parts.append(
            text[spans[last][1] if last >= 0 else start : end] if line == last + 1 else f" … {text[start:end]}"
        )
        last = line
    return "".join(parts).strip() + ("" if last == len(spans) - 1 else " …")


def _around_first_term(line: str, wanted: Sequence[str], fits: Callable[[str], bool]) -> str:
    words = line.split()
    first = next((place for place, word in enumerate(words) if not set(wanted).isdisjoint(terms(word))), 0)
    start = max(0, first - 2)
    return clip("… " * bool(start) + " ".join(words[start:]), fits) if words else ""
