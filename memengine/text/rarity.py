"""What English at large says of a word, which a small memory cannot tell: its rarity, and whether it is a typo."""

import marshal
import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from importlib.util import find_spec
from math import log10
from pathlib import Path

from platformdirs import user_cache_path
from rapidfuzz.distance import OSA

from memengine.text import terms
from memengine.text.terms import is_exact, stems

_COMMONEST, _RAREST = 6.5, 2.5  # on the Zipf scale: log10 of uses in a billion words
_UNKNOWN = 1e-9
_PLURAL_SHARE = 0.03
_MIN_TYPO_LENGTH = 5


@lru_cache(maxsize=1 << 16)
def rarity(token: str) -> float:
    """From 0 for "like" to 1 for an identifier or a word that English does not have."""
    if is_exact(token):
        return 0.6 if len(token) < 3 else 1.0
    parts = token.casefold().split("'")[0].split("-")
    return _scaled(min(_frequencies().get(part, _UNKNOWN) for part in parts))


def term_rarity(term: str) -> float:
    """The same for a search term, by the commonest word that has it as its stem."""
    return _scaled(english_stems().get(term, _UNKNOWN))


def is_english(word: str) -> bool:
    return word.isalpha() and word.casefold() in _frequencies()


def is_common_noun(word: str) -> bool:
    """Unlike a name, it has a plural that is in use, or ends in -ing."""
    from wordfreq import word_frequency

    plural = max(word_frequency(each, "en") for each in (f"{word}s", f"{word}es", f"{word[:-1]}ies"))
    return len(word) > 3 and (plural > _PLURAL_SHARE * word_frequency(word, "en") or word.endswith("ing"))


def misspellings(term: str, starting_with: Callable[[str], Collection[str]]) -> list[str]:
    """The stored terms that are one typo away from `term`. Two real words are never typos of each other."""
    if len(term) < _MIN_TYPO_LENGTH or not (term.isascii() and term.isalpha()):
        return []
    stored = starting_with(term[:2])
    near = [other for other in stored if other.isalpha() and OSA.distance(term, other, score_cutoff=1) == 1]
    # Two unknown words, like the names Katrin and Katrim, are kept apart when the one asked for was said.
    return [
        other for other in near if (other not in english_stems() if term in english_stems() else term not in stored)
    ]


def english_stems() -> dict[str, float]:
    return _lexicon()[1]


def _scaled(frequency: float) -> float:
    return min(1.0, max(0.0, (_COMMONEST - log10(frequency) - 9) / (_COMMONEST - _RAREST)))


def _frequencies() -> dict[str, float]:
    return _lexicon()[0]


@cache
def _lexicon() -> tuple[dict[str, float], dict[str, float]]:
    """The frequencies of words and of stems. Making them takes a fifth of a cold recall, so they are kept in a file."""
    made_of = [
        Path(str(spec.origin)).stat().st_mtime_ns for name in ("wordfreq", "Stemmer") if (spec := find_spec(name))
    ]
    name = sha256(repr([made_of, Path(terms.__file__).stat().st_mtime_ns, sys.version]).encode()).hexdigest()[:16]
    file = user_cache_path("memengine", appauthor=False) / "words" / name
    try:
        words, of_stems = marshal.loads(file.read_bytes())
    except (OSError, EOFError, ValueError, TypeError):  # it has not been made yet, or not whole
        import wordfreq

        words = wordfreq.get_frequency_dict("en", wordlist="small")
        rising = sorted(words, key=words.__getitem__)
        of_stems = dict(zip(stems(rising), map(words.__getitem__, rising), strict=True))
        with suppress(OSError):  # the next process makes them again
            file.parent.mkdir(parents=True, exist_ok=True)
            (draft := file.with_suffix(f".{os.getpid()}")).write_bytes(marshal.dumps((words, of_stems)))
            draft.replace(file)
    return words, of_stems
