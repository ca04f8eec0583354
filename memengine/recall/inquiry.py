"""One question put to the indexes: its hits in each tier, and the evidence for its coverage."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from memengine.config import Settings
from memengine.embed.reranker import load_reranker
from memengine.index.catalog import Catalog, Rows
from memengine.index.search import Index, Matches
from memengine.models import Hit, Tier
from memengine.recall.candidate import Candidate
from memengine.recall.evidence import Evidence
from memengine.recall.packing import WHOLE_TOKENS, pack
from memengine.recall.parts import split
from memengine.recall.question import Question
from memengine.recall.ranking import rank
from memengine.store.entries import Filter
from memengine.text.budget import count_tokens
from memengine.text.cues import SMALL_TALK
from memengine.text.sentences import sentences
from memengine.text.terms import is_exact, terms
from memengine.text.traits import Trait

_PAGE = 40  # entries read from the store at a time; the first page is what a reranker sees
_HITS_A_PART = 3
_BRIEF_TERMS = 8
_LONGEST_REQUEST = 10_000  # characters
_RERANKER_WEIGHT = 0.3
_OPEN_QUESTION = re.compile(r"(?i)\b(?:what|which|when|where|who|why|how|remember|remind)\b")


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

    def without_itself(self) -> "Inquiry":
        """An agent adds the user's question before it recalls. That is no evidence for its own answer."""
        requests = self.index.open_requests(self.namespace).items()
        bare = (key for key, text in requests if len(text) < _LONGEST_REQUEST and _asks_only(text, self.question))
        return replace(self, only=replace(self.only, without=tuple(bare)))

    def parts(self) -> list["Inquiry"]:
        """One for each thing that is asked about. A list of things that were mostly never said is not the point."""
        parts = split(self.question)
        said = self.index.said(self.namespace, [part.subject.term for part in parts if part.subject])
        return [self] if 2 * sum(said) < len(said) else [replace(self, question=part) for part in parts]

    def matches(self, tier: Tier) -> Matches:
        return self.index.search(self.namespace, tier, self.only, self.question.text, self.question.lookups)

    def evidence(self, budget: int) -> Evidence:
        """The best summary items within the budget, and what they leave out."""
        summaries = self.matches("summaries")
        gaps = self.index.gaps(
            self.namespace, self.only, self.question.text, [word.term for word in self.question.words]
        )
        return Evidence(self.question, summaries, self.best(summaries, budget), gaps)

    def best(self, matches: Matches, budget: int) -> list[Candidate]:
        return pack(self._candidates(matches), self.question.lookups, budget, self.settings.token_counter)

    def _candidates(self, matches: Matches) -> Iterator[Candidate]:
        rows, scores = rank(self.question, matches)
        if subject := self.question.subject:  # one thing of many gets only what names it, and what answers that
            rows = _with_sequels(
                rows[np.isin(rows, matches.postings[subject.term].rows)][:_HITS_A_PART], matches.catalog
            )
        for start in range(0, len(rows), _PAGE):
            page = [
                Candidate(hit, row, int(matches.catalog["message"][row]), nearest).scored(scores[row])
                for row, (hit, nearest) in self.index.read(matches, rows[start : start + _PAGE]).items()
            ]
            yield from self._reranked(page) if start == 0 else page

    def _reranked(self, page: list[Candidate]) -> list[Candidate]:
        """The cross-encoder's opinion is added to the score, as it sees no speaker, date or neighbouring turn."""
        if not self.settings.reranker or not page:
            return page
        passages = [each.shortened(self.question.lookups, WHOLE_TOKENS, count_tokens).line for each in page]
        odds = load_reranker(self.settings.reranker, self.settings.device).log_odds(self.question.text, passages)
        bonuses = _RERANKER_WEIGHT * (odds - odds.min())
        rescored = [each.scored(each.hit.score + bonus) for each, bonus in zip(page, bonuses, strict=True)]
        return sorted(rescored, key=lambda each: -each.hit.score)


def _with_sequels(rows: Rows, catalog: Catalog) -> Rows:
    """Each row, then the reply to it if it asks, and a correction that comes right after it."""
    asks, corrects, sessions = catalog.has(Trait.ASKS), catalog.has(Trait.CORRECTS), catalog.session_index
    found = []
    for row in rows:
        after = [later for later in range(row + 1, min(row + 3, len(catalog))) if sessions[later] == sessions[row]]
        brief = (later for later in after if catalog["length"][later] < _BRIEF_TERMS)
        found += [row, *after[: int(asks[row])], *(later for later in brief if corrects[later])]
    return np.array(list(dict.fromkeys(found)), dtype=np.int64)


def _asks_only(request: str, question: Question) -> bool:
    """Whether a request adds nothing to the question: no statement, and no value as in "Can we say 10:30?"."""
    for sentence in sentences(request):
        new = set(terms(sentence)) - SMALL_TALK - set(question.terms)
        if any(map(is_exact, new)) or (
            new and not (sentence.endswith(("?", "？")) and _OPEN_QUESTION.search(sentence))
        ):
            return False
    return True
