"""Counting tokens without a tokenizer, and cutting text to a budget."""

from collections.abc import Callable
from math import ceil

import regex

from memengine.text.terms import UNSPACED

TokenCounter = Callable[[str], int]

# One match is about one token of a byte-pair tokenizer.
_PIECE = regex.compile(r"[A-Z]?[a-z]{1,8}|[A-Z]{1,2}|[0-9]{1,3}|[!-/:-@\[-`{-~]{1,2}|\n[ \t]{0,16}|[ \t]{2,16}|[^ \t]")
_WIDE = regex.compile(rf"[{UNSPACED}\U00010000-\U0010ffff]")
_LAST_BREAK = regex.compile(rf"(?r)[\s,;，。、]|(?<=[{UNSPACED}])")


def count_tokens(text: str) -> int:
    """An estimate that errs high, for prose, code and Chinese alike."""
    pieces = sum(1 for _ in _PIECE.finditer(text))
    wide = 0 if text.isascii() else sum(1 for _ in _WIDE.finditer(text))
    return max(pieces + ceil(wide / 2), ceil(len(text) / 4))


def clip(text: str, fits: Callable[[str], bool]) -> str:
    """`text` if it fits, else its longest beginning that does with an ellipsis, else "". No word is cut."""
    if fits(text):
        return text
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(text[:middle] + "…") else (low, middle)
    while low > 0 and (last := _LAST_BREAK.search(text, 0, low)):
        head = text[: last.start()].rstrip()
        if head and fits(head + "…"):
            return head + "…"
        low = last.start() - 1
    return ""
