"""The facts of a namespace in one snapshot, as hits and as `Fact`s, with what no longer holds marked."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import nan

import numpy as np

from memengine.errors import NotFoundError
from memengine.facts.resolver import Resolver
from memengine.index.analysis import to_hit
from memengine.index.fact_segment import speaker_code
from memengine.index.fact_table import FactTable
from memengine.index.reading import digest
from memengine.index.table import Scores
from memengine.model.results import Fact, Hit
from memengine.store import Session, Snapshot
from memengine.tagging import pairs, progress, speech

_ID = re.compile(r"f([0-9a-f]{1,15})-([0-9a-f]{12})")
_MAX_IN_A_WINDOW = 400
_MIN_ITEM_LENGTH = 20  # characters
_MIN_SHARE_SHOWN = 0.6  # of a fact's terms, for a text in other words to count as giving it
_MIN_ECHO = 0.6  # the rarity that a reply must share with an outdated fact to repeat it


@dataclass(frozen=True)
class Known:
    db: Snapshot
    namespace: int
    resolver: Resolver

    @property
    def table(self) -> FactTable:
        return self.resolver.table

    def given_by(self, hit: Hit, message: int) -> list[int]:
        """The rows of the facts that a hit shows."""
        rows, shown = self.table.of_message(message), " ".join(hit.text.split())
        whole = [row for row in rows if " ".join(self.table["text"][row].split()) in shown]
        if hit.tier == "summaries" and whole:
            return whole
        return [row for row in rows if row in whole or _gives(shown, self.table["text"][row])]

    def told_by(self, hit: Hit, message: int) -> list[int]:
        """The same, but a reply that adds nothing to the user's facts stands or falls with those."""
        texts, echoed = self.table["text"], self._echoed_by(hit, message)
        repeated = frozenset().union(*map(progress.topic, texts[echoed]))
        own = self.given_by(hit, message)
        return echoed if echoed and all(progress.topic(texts[row]) <= repeated for row in own) else own

    def _echoed_by(self, hit: Hit, message: int) -> list[int]:
        """The rows of the user's facts that an assistant's reply says again."""
        earlier = self.table.of_message(self.table.message_before(message)) if hit.role == "assistant" else []
        said = progress.topic(hit.text) if earlier else frozenset()
        topics = ((row, pairs.words(self.table["text"][row]).topic) for row in earlier if self.table["is_users"][row])
        shared = [row for row, topic in topics if sum(topic[term] for term in said & topic.keys()) >= _MIN_ECHO]
        return shared if shared and self.db.facts.follows(message, self.table["message"][shared[0]]) else []

    def corrections(self, hit: Hit, message: int) -> dict[str, int]:
        """The items that a hit shows and that the user has corrected, each with the row of its correction."""
        items = self.db.facts.items(message) if self.table.corrections else {}
        found = {text: self._correction(text, hit, message) for text in items if _gives(hit.text, text)}
        return {text: row for text, row in found.items() if row is not None}

    def _correction(self, text: str, hit: Hit, message: int) -> int | None:
        time = hit.timestamp.timestamp() if hit.timestamp else nan
        return self.resolver.correction(text, speaker_code(hit.speaker), time, message)

    def marked(self, hit: Hit, message: int, relevance: Callable[[], Scores]) -> Hit:
        """`relevance` gives for each row how much it bears on the question."""
        rows = self.told_by(hit, message)
        outdated = [row for row in rows if self.resolver.successor(row) is not None]
        parts = [*dict.fromkeys([*(self.table["text"][row] for row in outdated), *self.corrections(hit, message)])]
        if not parts:
            return hit
        if len(outdated) == len(rows):
            return hit.model_copy(update={"outdated": True})
        is_main = not outdated or max(rows, key=relevance().__getitem__) in outdated
        return hit.model_copy(update={"outdated": is_main, "outdated_parts": parts})

    def outdated_in(self, session: Session) -> list[str]:
        """The texts of its newest facts that no longer hold, and that it does not say again."""
        table, resolver = self.table, self.resolver
        lasting = (table["session"] == session.key) & (table.chance("kind", "event", "done", *speech.NOT_KEPT) < 1 / 2)
        resolver.prepare(rows := table.newest_first[lasting[table.newest_first]][:_MAX_IN_A_WINDOW].tolist())
        holding = {table["text"][row] for row in rows if resolver.successor(row) is None}
        return [text for text in dict.fromkeys(table["text"][rows].tolist()) if text not in holding]

    def entry(self, row: int, *, prefer_item: bool) -> int:
        """Its message's, or that of the item that says the same."""
        message, own = int(self.table["message"][row]), int(self.table["entry"][row])
        if prefer_item:
            items, text = self.db.facts.items(message), self.table["text"][row]
            return items.get(text) or next((entry for item, entry in items.items() if _is_same(item, text)), own)
        return self.db.entries.of_message(message) if self.table["is_item"][row] else own

    def whole(self, entry: int) -> Hit:
        return to_hit(self.db.entries.read([entry])[entry])

    def hit(self, row: int) -> Hit:
        """The fact alone."""
        table = self.table
        hit = self.whole(self.entry(row, prefer_item=True))
        ids = hit.message_ids
        if table["quotes"][row] and len(ids) == 1:
            before = self.db.facts.previous(int(table["session"][row]), int(table["message"][row]))
            ids = [*([before.id] if before else []), *ids]
        return hit.model_copy(update={"text": table["text"][row], "kind": table.kind(row), "message_ids": ids})

    def find(self, fact_id: str) -> tuple[int, Fact]:
        """The key of its message, and the fact."""
        message = int(parsed[1], 16) if (parsed := _ID.fullmatch(fact_id)) else 0
        for holder in self.db.facts.holders(self.namespace, None, message, message, 1):
            for fact in self.of_message(holder):
                if fact.id == fact_id:
                    return holder, fact
        raise NotFoundError(f"This namespace has no fact with the id {fact_id!r:.60}. `facts()` lists them.")

    def of_message(self, message: int) -> list[Fact]:
        """Its statements, and the items that say something else."""
        table = self.table
        rows = {table["text"][row]: row for row in self.table.of_message(message)}
        hits = {text: self.hit(row) for text, row in rows.items()}
        hits |= {
            text: self.whole(entry)
            for text, entry in self.db.facts.items(message).items()
            if not any(_is_same(text, each) for each in rows)
        }
        return [self._fact(hit, message, rows.get(text)) for text, hit in hits.items()]

    def _fact(self, hit: Hit, message: int, row: int | None) -> Fact:
        rows = self.given_by(hit, message) if row is None else [row]
        successors = [self._correction(hit.text, hit, message), *map(self.resolver.successor, rows)]
        table, successor = self.table, next((each for each in successors if each is not None), None)
        return Fact(
            id=fact_id(message, hit.text),
            kind=hit.kind or "fact",
            outdated=successor is not None or hit.outdated,
            replaced_by=None if successor is None else fact_id(table["message"][successor], table["text"][successor]),
            pinned=bool(np.any(self.table["pinned"][rows])),
            **hit.model_dump(include={"text", "speaker", "session", "message_ids", "timestamp"}),
        )


def fact_id(message: int, text: str) -> str:
    return f"f{message:x}-{digest(text)}"


def _is_same(item: str, fact: str) -> bool:
    """An item may leave out a statement's ending, or add the error that it fixes."""
    return fact in item or (len(item) >= _MIN_ITEM_LENGTH and item in fact)


def _gives(shown: str, fact: str) -> bool:
    topic = progress.topic(fact)
    return _is_same(shown, fact) or (
        bool(topic) and len(topic & progress.topic(shown)) >= _MIN_SHARE_SHOWN * len(topic)
    )
