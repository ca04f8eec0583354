"""Whether the archive holds anything on a question at all. Ranking always has a best hit, however poor."""

import numpy as np

from memengine import weights
from memengine.index.search import Matches
from memengine.recall.coverage import probability
from memengine.recall.question import Question


def is_present(question: Question, matches: Matches) -> bool:
    if not len(matches.catalog):
        return False
    if not question.terms:
        return any(len(posting.rows) for posting in matches.postings.values()) or len(question.text.split()) > 1
    said = [word for word in question.words if len(matches.postings[word.term].rows)]
    if any(word.identifier for word in said) or len(said) == len(question.words):
        return True
    return probability(features(question, matches), weights.PRESENCE) >= 0.5


def features(question: Question, matches: Matches) -> dict[str, float]:
    total = sum(0.2 + word.rarity for word in question.words)
    together, never_said = np.zeros(len(matches.catalog)), 0.0
    for word in question.words:
        rows = matches.postings[word.term].rows
        together[rows] += (0.2 + word.rarity) / total
        never_said += 0 if len(rows) else (0.2 + word.rarity) / total
    return {
        "similarity": float(np.nan_to_num(matches.similarity).max()),
        "together": float(together.max()),
        "never_said": never_said,
    }
