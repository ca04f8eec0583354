"""Whether the archive holds anything on a question at all. Ranking always has a best hit, however poor."""

import numpy as np

from memengine.index.matches import Matches
from memengine.recall.check import probability
from memengine.recall.signals import named_speakers, said_in_period
from memengine.tagging import weights, wording
from memengine.tagging.question import Question, Word
from memengine.text.rarity import term_rarity
from memengine.text.terms import terms

_ABOUT_ONE_THING = 3  # in a question of up to this many words, an unknown file name means `not_found`
# The closeness at which a passage counts as a paraphrase, by the rarity of the rarest word that was never said.
# "Job" can be put in many ways. "Harpsichord" cannot, and all talk of music is a little like it.
_RARITIES, _PARAPHRASE = (0.45, 0.85, 1.0), (0.22, 0.33, 0.42)
_FOREIGN_PARAPHRASE = 0.25  # rarity is known only for English
_CLOSE_PARAPHRASE = 0.55  # if the question names someone or somewhere that was never mentioned
_MAX_COMMON_RARITY = 0.6


def is_present(question: Question, matches: Matches, *, timed: bool = False) -> bool:
    """`timed` says that the matches were filtered by time."""
    if question.is_only_a_period:
        return len(said_in_period(question, matches)[0]) > 0
    if not question.has_topic and timed and len(matches.table):
        return True
    verdict = by_rule(question, matches)
    if verdict is None:
        return probability(features(question, matches), weights.PRESENCE) >= weights.PRESENCE_THRESHOLD
    return verdict


def by_rule(question: Question, matches: Matches) -> bool | None:
    """The cases that need no weighing."""
    if not len(matches.table):
        return False
    if not question.terms:
        return any(len(posting.rows) for posting in matches.postings.values()) or len(question.text.split()) > 1
    said = [word for word in question.words if len(matches.postings[word.term].rows)]
    if question.subject:
        return question.subject in said
    if any(word.identifier for word in said) or len(said) == len(question.words):
        return True
    files = [word for word in question.words if word.file] if len(question.words) <= _ABOUT_ONE_THING else []
    if files and not any(_is_named(file, matches) for file in files):
        return False
    if any(word.code for word in question.words):
        return False  # ticket QX-7732 is not ticket QX-7731, however alike
    if named_speakers(question, matches.table).any() and any(word.name for word in question.words):
        return None  # a speaker's name makes all of their sentences look alike
    # The weights are fitted on questions that share words with their answers, and would miss a paraphrase.
    unsaid, similarity = [word for word in question.words if word not in said], _similarity(matches)
    if any(word.name for word in unsaid):
        return similarity >= _CLOSE_PARAPHRASE or None
    if wording.is_foreign(question.text):
        return similarity >= _FOREIGN_PARAPHRASE or None
    # A number or a date is rare too, but is not what the question is about.
    rarest = max((min(word.rarity, term_rarity(word.term)) for word in unsaid if word.term.isalpha()), default=0)
    if similarity >= np.interp(rarest, _RARITIES, _PARAPHRASE):
        return True
    # "Who fixed the carburettor?" is not answered by whatever else was fixed.
    shares_only_common_words = all(word.rarity <= _MAX_COMMON_RARITY for word in said) and len(said) <= len(unsaid)
    return False if rarest > _MAX_COMMON_RARITY and shares_only_common_words else None


def features(question: Question, matches: Matches) -> dict[str, float]:
    table = matches.table
    speakers = table.speaker_terms
    subject = [word for word in question.words if word.term not in speakers] or question.words
    total = sum(word.weight for word in subject)
    together, never_said = np.zeros(len(table), dtype=np.float32), 0.0
    for word in subject:
        rows, half = matches.postings[word.term].rows, np.float32(word.weight / total / 2)
        together += half * table.spread(table.mask(rows), 1)  # half from a turn away
        np.add.at(together, rows, half)
        never_said += 0 if len(rows) else word.weight / total
    names = [len(matches.postings[word.term].rows) > 0 for word in question.words if word.name]
    return {
        "similarity": _similarity(matches),
        "together": float(together.max()),
        "never_said": never_said,
        "unknown_name": float(not all(names)),
        "strangers": float(bool(names) and not names[0] and not named_speakers(question, table).any()),
    }


def _is_named(file: Word, matches: Matches) -> bool:
    """Whether a file's own name was said, in any folder or with no ending. "amazon.com" looks like a file, too."""
    own = terms(file.text.rpartition("/")[2].partition(".")[0])
    return all(len(matches.postings[term].rows) for term in own if term in matches.postings)


def _similarity(matches: Matches) -> float:
    return float(matches.similarity.values.max(initial=0))
