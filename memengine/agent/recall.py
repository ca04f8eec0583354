"""`ask_recall`: a question to all of memory."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import ClassVar

from pydantic import Field

from memengine import transcript
from memengine.agent import access, mail
from memengine.agent.call import MOST_AT_ONCE, Call, Scope, hit_speaker
from memengine.agent.pages import WHOLE, Entry
from memengine.errors import LLMError
from memengine.models import Hit, Tombstone
from memengine.text.terms import terms

_UNKNOWN = "Unknown: the summaries and the archive were both searched."
_HEADING_TOKENS = 40
_TOMBSTONES = 10
_log = logging.getLogger(__name__)


class AskRecall(Call):
    """Answer a question from all history: the summaries first, then the word-for-word archive."""

    name: ClassVar[str] = "ask_recall"

    question: str = Field(description="Name the things that you ask about")
    mailbox: bool = Field(default=False, description="Also search the whole mailbox")

    def run(self, scope: Scope) -> str:
        budget = (scope.pages.max_tokens - _HEADING_TOKENS) // (2 if self.mailbox else 1)
        heading, answer, hits = self._look_up(scope, budget)
        entries = answer + list(_dated(hits))
        if self.mailbox:
            tombstones = scope.memory.mailbox(scope.session).read()
            stages = Counter(tombstone.stage for tombstone in tombstones)
            tally = "".join(f", {count} {stage}" for stage, count in stages.items())
            heading += f" The whole mailbox was searched ({len(tombstones)} tombstones{tally}); its best come last."
            best = self._bearing(tombstones, [hit for hit in hits if hit.session == scope.session])
            entries += map(mail.entry, best[:_TOMBSTONES])
        return scope.pages.listing(
            lambda shown: heading,
            entries,
            WHOLE,
            lambda shown: "There is more: ask a narrower question." if shown < len(entries) else None,
        )

    def _look_up(self, scope: Scope, budget: int) -> tuple[str, list[Entry], list[Hit]]:
        memory, now, excuse = scope.memory, access.now(), ""
        if memory._engine.has_llm:
            try:
                answer = memory.ask(self.question, max_tokens=budget, session=scope.only, now=now)
            except LLMError as error:
                _log.warning("ask_recall returns recalled text in place of an answer. %s", error)
                excuse = "No answer could be written. "
            else:
                if answer.known:
                    return "The answer, then its sources.", [Entry("answer", answer.text)], answer.citations
                return _UNKNOWN, [], []
        recalled = memory.recall(self.question, max_tokens=budget, session=scope.only, now=now)
        if recalled.status == "not_found":
            return _UNKNOWN, [], []
        hits = transcript.oldest_first(recalled, recalled.hits[:MOST_AT_ONCE])
        found = "Recalled, oldest first." if hits else "Nothing was recalled. Ask in other words."
        return excuse + found, [], hits

    def _bearing(self, tombstones: Sequence[Tombstone], hits: Sequence[Hit]) -> list[Tombstone]:
        """Those that cover a hit, then those with the question's rarer words, then the latest."""
        asked, cited = set(terms(self.question)), {each for hit in hits for each in hit.message_ids}
        shared = {tombstone.number: asked.intersection(terms(tombstone.text)) for tombstone in tombstones}
        spread = Counter(term for held in shared.values() for term in held)

        def rank(tombstone: Tombstone) -> tuple[bool, float, int]:
            words = sum(1 / spread[term] for term in shared[tombstone.number])
            return not cited.isdisjoint(tombstone.message_ids), words, tombstone.number

        return sorted(tombstones, key=rank, reverse=True)


def _dated(hits: Sequence[Hit]) -> Iterator[Entry]:
    """A day is named once, as in the recalled text, so that what fitted there fits here."""
    last = None
    for hit in hits:
        day = transcript.dateline(hit.timestamp)
        yield Entry(
            hit_speaker(hit) if day == last else f"{day}\n{hit_speaker(hit)}",
            transcript.anchored(hit.text, hit.timestamp),
        )
        last = day
