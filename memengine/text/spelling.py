"""Typing slips, in the question or in what was said."""

from collections.abc import Callable

from rapidfuzz.distance import OSA

from memengine.text.rarity import english_stems

_SHORTEST = 5


def misspellings(term: str, starting_with: Callable[[str], list[str]]) -> list[str]:
    """The stored terms that are one slip from `term`. Two real words are never slips of each other."""
    if len(term) < _SHORTEST or not (term.isascii() and term.isalpha()):
        return []
    stored = starting_with(term[:2])
    near = [other for other in stored if other.isalpha() and OSA.distance(term, other, score_cutoff=1) == 1]
    # Two unknown words, like the names Katrin and Katrim, are kept apart when the one asked for was said.
    return [
        other for other in near if (other not in english_stems() if term in english_stems() else term not in stored)
    ]
