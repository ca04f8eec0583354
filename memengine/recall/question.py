"""Reading a question: its terms, the time that it names, and the kind of answer that it wants."""

from dataclasses import dataclass
from datetime import UTC, datetime

import regex

from memengine.recall.periods import Period, named_periods
from memengine.text.rarity import rarity
from memengine.text.terms import UNSPACED, is_exact, token_terms, tokens

_WORDING = regex.compile(
    r"(?i)\b(?:verbatim|word[- ]for[- ]word|quote|exact(?:ly)? (?:word|phras|text|message|error|output|command)\w*"
    r"|(?:say|said|write|wrote|type[d]?) exactly|exactly (?:what|did)|(?:original|full) (?:text|wording|message))\b"
)
_ONE_CHARACTER = regex.compile(rf"[{UNSPACED}]")
_ORDINARY_NUMBER = regex.compile(r"(?i)\d{1,2}(?:st|nd|rd|th|am|pm)?|(?:19|20)\d\d")


@dataclass(frozen=True)
class Word:
    text: str
    term: str
    rarity: float
    identifier: bool


@dataclass(frozen=True)
class Question:
    text: str
    words: list[Word]
    """Its content words, each once."""
    terms: list[str]
    """Their terms and those of their parts. Empty if the text has to be looked for as it stands."""
    periods: list[Period]
    wants_wording: bool


def read_question(text: str, now: datetime | None = None) -> Question:
    words: dict[str, Word] = {}
    found: list[str] = []
    for token in [] if _ONE_CHARACTER.fullmatch(text) else tokens(text):
        own = token_terms(token)
        found += own
        if _ONE_CHARACTER.match(token):
            words |= {pair: Word(pair, pair, 0.5, False) for pair in own}
        elif own:
            identifier = is_exact(token) and not _ORDINARY_NUMBER.fullmatch(token)
            words.setdefault(own[0], Word(token, own[0], rarity(token), identifier))
    return Question(
        text=text,
        words=list(words.values()),
        terms=list(dict.fromkeys(found)),
        periods=named_periods(text, now or datetime.now(UTC)),
        wants_wording=_WORDING.search(text) is not None,
    )
