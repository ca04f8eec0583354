"""The tagger that needs no embedder: a network over a sentence's words and pairs of words."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise

import numpy as np

from memengine.tagging.labels import LABELS, Odds, indexes, softmax
from memengine.tagging.network import Array, Network, shipped
from memengine.text.rarity import is_english
from memengine.text.terms import by_word, is_exact, is_unspaced, stem, token_terms, tokens

# Among unknown words the network undervalues even these, so they get a fixed lead.
_CUES = {"we decided": "decision", "must": "constraint", "fixed by": "fix", "root cause": "fix"}
_CUE_WEIGHT = 2.5
_MAX_WORDS = 60
_MIN_ENGLISH_SHARE, _MIN_FOREIGN_WORDS = 0.6, 2


def features(sentence: str) -> set[str]:
    read = list(chain.from_iterable(_read_words(sentence.split()[:_MAX_WORDS])))
    words = ["^", *(word for word, _ in read), sentence[-1] if sentence.endswith(("?", ":", "？")) else "$"]
    return {*words[1:], *chain.from_iterable(more for _, more in read), *map(" ".join, pairwise(words))}


def _read_word(spaced: str) -> list[tuple[str, tuple[str, ...]]]:
    """Each of its tokens, with its stem and its shape."""
    found: list[tuple[str, tuple[str, ...]]] = []
    for token in tokens(spaced):
        if is_unspaced(token):
            found += [(pair, (pair[0],)) for pair in token_terms(token)]
        elif is_exact(token):
            found.append(("#" if token[0].isdigit() else "_", ()))
        else:
            word = token.casefold().replace("'", "")
            found.append((word, (f"~{stem(word)}", f"-{word[-2:]}") if len(word) > 3 else ()))
    return found + [(mark, ()) for mark in ',:`"$' if mark in spaced]


_read_words = by_word(_read_word)


def logits(sentences: Sequence[str]) -> Array:
    if not sentences:
        return np.empty((0, len(LABELS)), dtype=np.float32)
    vocabulary, network = _model()
    found = list(map(features, sentences))
    known = [sorted([row for row in map(vocabulary.get, own) if row is not None]) for own in found]
    sizes = np.array(list(map(len, known)))  # never 0: the mark of a sentence's end is always known
    sums = np.add.reduceat(network.first[list(chain.from_iterable(known))], sizes.cumsum() - sizes)
    result = network.finish(sums / np.sqrt(sizes, dtype=np.float32)[:, None])
    for row, own in enumerate(found):
        for cue in own & _CUES.keys():
            result[row, indexes("kind", [_CUES[cue]])] += _CUE_WEIGHT
    return result


def odds(sentences: Sequence[str]) -> Odds:
    return softmax(logits(sentences))


def is_foreign(sentence: str) -> bool:
    """Whether too few of its words are English for this tagger to read it. Names count for neither side."""
    words = [word for word in tokens(sentence[: 8 * _MAX_WORDS]) if not is_exact(word) and not word[0].isupper()]
    english = sum(is_english(word.partition("'")[0].partition("-")[0]) for word in words if word.isascii())
    is_enough = len(words) - english >= _MIN_FOREIGN_WORDS or not all(map(str.isascii, words))
    return is_enough and english < _MIN_ENGLISH_SHARE * len(words)


@cache
def _model() -> tuple[dict[str, int], Network]:
    arrays = shipped("wording")
    arrays["first"] = arrays["first"] * arrays["step"]
    words = arrays["vocabulary"].tobytes().decode().split("\n")
    return {word: index for index, word in enumerate(words)}, Network.of(arrays)
