"""The analyser: text to search terms. The index, the summariser and the coverage check all use it."""

import threading
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain
from typing import TypeVar

import Stemmer

from memengine.text.patterns import lazy_regex

STOP_WORDS = frozenset(
    """
    a an the this that these those such some any each every all both either neither no other another
    i me my mine myself we us our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    what which who whom whose when where why how
    am is are was were be been being have has had having do does did doing
    will would shall should can cannot could might must
    and but or nor so if then than because as while although though whether until
    of at by for with about into onto through during before after to from in on off out up down over under
    again once here there now not only own same too very just also more most much many
    """.split()
)

# Raise this when `terms` changes its output: stores then rebuild their keyword index, and keep their vectors.
ANALYSER_VERSION = 2

# Scripts that are written without spaces, as the inside of a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
_TOKEN = lazy_regex(
    rf"(?V1)[{UNSPACED}]++"
    rf"|{_LETTER}++(?:(?:[-./:@']|_++){_LETTER}++)*+(?:(?<=\p{{L}})(?:\+\+|#)(?!{_LETTER}))?"
)
_IS_UNSPACED = lazy_regex(rf"[{UNSPACED}]")
_PART = lazy_regex(r"[^-_./:@']+")
_SEGMENT_END = lazy_regex(r"[/:@]")
_HUMP = lazy_regex(r"(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})")
_LETTERS_THEN_DIGITS = lazy_regex(r"(\p{L}{2,})(\d+)|(\d+)(\p{L}{2,})")
_ACCENTS = lazy_regex(r"[\u0300-\u036f]")
# Unicode does not decompose these into a base letter and a mark. Case folding has already made "ss" of "ß".
_ASCII_SPELLINGS = str.maketrans(
    dict(zip("øłđðıħŧŋĸəǝɛɔɓɗƙƴƒɲɨʉƀǥƶȷ", "olddihtnqeeeobdkyfniubgzj", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
# Normalising sorts a run of marks in quadratic time. 30 is the limit of Unicode's stream-safe format.
_HEAPED_MARKS = lazy_regex(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]++")
_THOUSANDS = lazy_regex(r"(?<![\d,.])\d{1,3}(?:,\d{3})++(?!\d)")
_CLITIC = lazy_regex(r"(?i)'(?:s|re|ve|ll|d|m)$")
_EXACT = lazy_regex(r"[\d_/:@+#]|\.\w\w")
_OPAQUE = lazy_regex(r"(?!\d+[-_]?[a-z]+(?:-[a-z]+)*$)(?=.*\d)(?=.*[A-Za-z])[\w-]{6,}|\d{6,}")
_MAX_TERM_LENGTH = 200
_CACHED_WORDS = 2**16
T = TypeVar("T")
_stemmers = threading.local()  # a Stemmer must not be shared between threads


def tokens(text: str) -> list[str]:
    """Words, whole identifiers and runs of unspaced script, without accents but with their case."""
    return list(chain.from_iterable(_tokens_by_word(text.split())))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_THOUSANDS.sub(lambda number: number[0].replace(",", ""), _without_accents(text)))


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKD", _HEAPED_MARKS.sub(r"\1", text.replace("’", "'")))
    return unicodedata.normalize("NFC", _ACCENTS.sub("", text))


def fold(text: str) -> str:
    """Spelt as terms are: in lower case, without accents, and with "o" for "ø" and "ae" for "æ"."""
    return text.lower() if text.isascii() else _without_accents(text).casefold().translate(_ASCII_SPELLINGS)


def terms(text: str) -> list[str]:
    """The stems of content words, identifiers whole and in parts, and pairs of unspaced characters."""
    return list(chain.from_iterable(_terms_by_word(text.split())))


def _terms(text: str) -> tuple[str, ...]:
    return tuple(term for token in _tokens(text) for term in token_terms(token))


def token_terms(token: str) -> tuple[str, ...]:
    """The terms of one token. An identifier comes whole first, then in parts."""
    if not token.isascii() and is_unspaced(token):
        return tuple(token[i : i + 2] for i in range(max(1, len(token) - 1)))
    return _word_terms(token[:_MAX_TERM_LENGTH])


def is_exact(token: str) -> bool:
    """Whether a token is a number, an identifier or a path: a value that cannot be paraphrased."""
    return not token.isalpha() and _EXACT.search(token) is not None


def is_opaque(token: str) -> bool:
    """Whether a token is a code, such as QX-7731 or a hash, rather than a word, an amount or a date."""
    return not token.isalpha() and _OPAQUE.fullmatch(token) is not None


def is_unspaced(token: str) -> bool:
    return not token.isascii() and _IS_UNSPACED.match(token) is not None


@lru_cache(maxsize=_CACHED_WORDS)
def _word_terms(token: str) -> tuple[str, ...]:
    if token.casefold().endswith("n't"):
        return ()
    token = _CLITIC.sub("", token).replace("'", "")
    whole = fold(token)
    parts = [fold(hump) for part in _PART.findall(token) for hump in _HUMP.split(part)]
    if len(parts) == 1 and (mixed := _LETTERS_THEN_DIGITS.fullmatch(whole)):
        parts = [part for part in mixed.groups() if part]
    found = [stem(part) for part in parts if part not in STOP_WORDS]
    if len(parts) == 1:
        return tuple(found)
    if not is_exact(whole):
        return (stem("".join(parts)), *found)  # "stand-up" also finds "standup"
    # A path is found by its tail or by one segment, and "app.py:42" by "app.py".
    segments = _SEGMENT_END.split(whole)
    path = whole.rsplit(":", 1)[0] if ":" in whole.rsplit("/", 1)[-1] else whole
    tails = [path, *(path.split("/", cut)[-1] for cut in range(1, path.count("/")))]
    return tuple(dict.fromkeys([whole, *filter(is_exact, tails + segments), *found]))


def stem(word: str) -> str:
    return str(_stemmer().stemWord(word)) if word.isalpha() else word


def stems(words: list[str]) -> list[str]:
    stemmed = _stemmer().stemWords(words)
    return [found if word.isalpha() else word for word, found in zip(words, stemmed, strict=True)]


def _stemmer() -> Stemmer.Stemmer:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)  # with no cache of its own
    return _stemmers.english


def by_word(work: Callable[[str], T]) -> Callable[[list[str]], Iterable[T]]:
    """`work` for each word, with a cache. Most words come again, but a long run without spaces must not be kept."""
    cached = lru_cache(_CACHED_WORDS)(work)

    def for_each(words: list[str]) -> Iterable[T]:
        if max(map(len, words), default=0) <= _MAX_TERM_LENGTH:
            return map(cached, words)
        return [cached(word) if len(word) <= _MAX_TERM_LENGTH else work(word) for word in words]

    return for_each


_tokens_by_word, _terms_by_word = by_word(_tokens), by_word(_terms)
