"""One question put to the indexes: its hits in each tier, and the evidence for its coverage."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from memengine.config import Settings
from memengine.index.search import Index, Matches
from memengine.models import Hit, Tier
from memengine.recall.candidate import Candidate
from memengine.recall.evidence import Evidence
from memengine.recall.packing import WHOLE_TOKENS, pack
from memengine.recall.question import Question
from memengine.recall.ranking import rank
from memengine.store.entries import Filter

_PAGE = 32  # entries read from the store at a time
_HITS_A_PART = 3


@dataclass(frozen=True)
class Inquiry:
    index: Index
    settings: Settings
    namespace: int
    question: Question
    only: Filter

    def search(self, tier: Tier, k: int) -> list[Hit]:
        best = islice(self._candidates(self.matches(tier)), k)
        return [
            each.shortened(self.question.lookups, 2 * WHOLE_TOKENS, self.settings.token_counter).hit for each in best
        ]

    def matches(self, tier: Tier) -> Matches:
        return self.index.search(self.namespace, tier, self.only, self.question.text, self.question.lookups)

    def evidence(self, budget: int) -> Evidence:
        """The best summary items within the budget, and what they leave out."""
        summaries = self.matches("summaries")
        gaps = self.index.gaps(self.namespace, self.only, [word.term for word in self.question.words])
        return Evidence(self.question, summaries, self.best(summaries, budget), gaps)

    def best(self, matches: Matches, budget: int) -> list[Candidate]:
        return pack(self._candidates(matches), self.question.lookups, budget, self.settings.token_counter)

    def _candidates(self, matches: Matches) -> Iterator[Candidate]:
        rows, scores = rank(self.question, matches)
        if subject := self.question.subject:  # one thing of many gets only what names it
            rows = rows[np.isin(rows, matches.postings[subject.term].rows)][:_HITS_A_PART]
        for start in range(0, len(rows), _PAGE):
            for row, (hit, nearest) in self.index.read(matches, rows[start : start + _PAGE]).items():
                scored = hit.model_copy(update={"score": float(scores[row])})
                yield Candidate(scored, row, int(matches.catalog["message"][row]), nearest)
