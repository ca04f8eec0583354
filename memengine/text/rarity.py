"""How rare a word is in the language at large, which a small memory cannot tell by itself."""

from functools import cache, lru_cache
from math import log10

from memengine.text.terms import is_exact, stem

_COMMONEST, _RAREST = 6.5, 2.5  # on the Zipf scale: log10 of uses in a billion words


@lru_cache(maxsize=1 << 16)
def rarity(token: str) -> float:
    """From 0 for "like" to 1 for an identifier or a word that English does not have."""
    if is_exact(token):
        return 0.6 if len(token) < 3 else 1.0
    parts = token.casefold().split("'")[0].split("-")
    zipf = log10(min(_frequencies().get(part, 1e-9) for part in parts)) + 9
    return min(1.0, max(0.0, (_COMMONEST - zipf) / (_COMMONEST - _RAREST)))


@cache
def english_stems() -> frozenset[str]:
    return frozenset(stem(word) for word in _frequencies())


@cache
def _frequencies() -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict("en", wordlist="small")
