"""One question's way through the tiers: summaries, the coverage check, and the archive if that fails."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from memengine.config import Settings
from memengine.index.search import Index, Matches
from memengine.models import Coverage, Hit, Mode, Recall, Status, Tier
from memengine.recall import coverage, presence
from memengine.recall.packing import WHOLE_TOKENS, Candidate, pack, render
from memengine.recall.question import Question
from memengine.recall.ranking import rank
from memengine.store.entries import Filter

_PAGE = 48  # entries read from the store at a time


@dataclass(frozen=True)
class Inquiry:
    index: Index
    settings: Settings
    namespace: int
    question: Question
    only: Filter

    def search(self, tier: Tier, k: int) -> list[Hit]:
        best = islice(self._candidates(self.matches(tier)), k)
        return [each.shortened(self.question.terms, 2 * WHOLE_TOKENS, self.settings.token_counter).hit for each in best]

    def recall(self, budget: int, mode: Mode) -> Recall:
        items, evidence = self.from_summaries(budget)
        verdict = coverage.check(evidence, self.settings.coverage_threshold)
        if verdict.passed and mode != "archive":
            return self._result("covered", items, verdict, "The archive was not searched.")
        if mode == "summaries":
            return self._result("uncovered", items, verdict, 'The mode "summaries" never searches the archive.')
        searched = 'The mode "archive" always searches the archive' if verdict.passed else "So the archive was searched"
        archive = self.matches("archive")
        if not verdict.passed and not presence.is_present(self.question, archive):
            return self._result("not_found", [], verdict, f"{searched}, and it holds nothing on this either.")
        messages = self._pack(archive, budget)
        outcome = "." if messages else f", but no hit fits in {budget} tokens."
        return self._result("recalled", messages, verdict, searched + outcome)

    def from_summaries(self, budget: int) -> tuple[list[Candidate], coverage.Evidence]:
        summaries = self.matches("summaries")
        items = self._pack(summaries, budget)
        gaps = self.index.gaps(self.namespace, self.only, self.question.terms)
        return items, coverage.Evidence(self.question, summaries, {item.row: item.hit for item in items}, gaps)

    def matches(self, tier: Tier) -> Matches:
        return self.index.search(self.namespace, tier, self.only, self.question.text, self.question.terms)

    def _pack(self, matches: Matches, budget: int) -> list[Candidate]:
        return pack(self._candidates(matches), self.question.terms, budget, self.settings.token_counter)

    def _candidates(self, matches: Matches) -> Iterator[Candidate]:
        rows, scores = rank(self.question, matches)
        for start in range(0, len(rows), _PAGE):
            for row, (hit, nearest) in self.index.read(matches, rows[start : start + _PAGE]).items():
                scored = hit.model_copy(update={"score": float(scores[row])})
                yield Candidate(scored, row, int(matches.catalog["message"][row]), nearest)

    def _result(self, status: Status, chosen: list[Candidate], verdict: Coverage, outcome: str) -> Recall:
        text = render(chosen)
        return Recall(
            text=text,
            status=status,
            fallback=status in ("recalled", "not_found"),
            reason=f"{verdict.reason} {outcome}",
            coverage=verdict,
            hits=[candidate.hit for candidate in chosen],
            tokens=self.settings.token_counter(text) if text else 0,
        )
