"""Cutting text into sentences and lines."""

from collections.abc import Iterator

import regex

Span = tuple[int, int]

_END = regex.compile(
    r"\n"
    r"|(?<!\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e|[A-Z])|^[ \t]{0,8}\d{1,2})\.[\"'”’)]*+(?=\s)"
    r"|[!?][\"'”’)]*+(?=\s)"
    r"|[。！？।]++|(?<=\p{Thai}) (?=\p{Thai})",
    regex.MULTILINE,
)
_SOFT_END = regex.compile(r"(?r)[,;，；、](?=\D)")
_SPACE = regex.compile(r"(?r)\s")
_VISIBLE = regex.compile(r"\S(?:.*\S)?", regex.DOTALL)


def sentence_spans(text: str, longest: int = 400) -> Iterator[Span]:
    """The sentences and lines of `text`, trimmed. One of over `longest` characters comes in pieces."""
    start = 0
    for end in (*(mark.end() for mark in _END.finditer(text)), len(text)):
        while start < end:
            stop = end if end - start <= longest else _best_cut(text, start + longest // 2, start + longest)
            if visible := _VISIBLE.search(text, start, stop):
                yield visible.span()
            start = stop


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _best_cut(text: str, earliest: int, latest: int) -> int:
    cut = _SOFT_END.search(text, earliest, latest) or _SPACE.search(text, earliest, latest)
    return cut.end() if cut else latest
