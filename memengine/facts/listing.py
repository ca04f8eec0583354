"""Browsing a namespace's facts: a selection of them in order, and the history of one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain

import numpy as np

from memengine.facts.known import Known
from memengine.index.reading import digest
from memengine.index.table import Rows
from memengine.model.results import Fact, Kind
from memengine.store import END, Session
from memengine.text.terms import terms

_PAGE = 64  # messages
_MAX_HISTORY = 50

Said = tuple[int, Fact]
"""A fact with the key of its message."""


@dataclass(frozen=True)
class Selection:
    kind: Kind | None
    words: str | None
    newest_first: bool

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.words or ""))

    def has(self, fact: Fact) -> bool:
        return self.kind in (None, fact.kind) and self.is_in(fact.text)

    def is_in(self, text: str) -> bool:
        """Words with no terms, such as "not", are looked for as they stand."""
        return self.terms.issubset(terms(text)) if self.terms else (self.words or "").casefold() in text.casefold()


def listing(known: Known, session: Session | None, selection: Selection, after: str | None) -> Iterator[Fact]:
    """In the order of their messages."""
    start, last = known.find(after) if after else (END if selection.newest_first else 0, None)
    for page in _pages(known, session, selection, start):
        known.resolver.prepare(row for message in page for row in known.table.of_message(message))
        for message in page:
            own = known.of_message(message)[:: -1 if selection.newest_first else 1]
            own = own[own.index(last) + 1 :] if last and message == start else own
            yield from (fact for fact in own if selection.has(fact) and (not session or fact.session == session.name))


def _pages(known: Known, session: Session | None, selection: Selection, start: int) -> Iterator[list[int]]:
    """The keys of the messages that may hold selected facts, from `start` on."""
    backwards, own = selection.newest_first, session.key if session else None
    if session is None and (keys := _holders(known, selection)) is not None:
        keys = keys[keys <= start][::-1] if backwards else keys[keys >= start]
        yield from (keys[at : at + _PAGE].tolist() for at in range(0, len(keys), _PAGE))
        return
    while True:
        span = (0, start) if backwards else (start, END)
        page = known.db.facts.holders(known.namespace, own, *span, _PAGE, newest_first=backwards)
        if not page:
            return
        yield page
        start = page[-1] + (-1 if backwards else 1)


def _holders(known: Known, selection: Selection) -> Rows | None:
    """Rising, and None if any message may. Without it, a rare word or kind would have every message read."""
    table, db, namespace = known.table, known.db, known.namespace
    passing = table.has_kind(selection.kind) if selection.kind else np.ones(len(table), dtype=bool)
    if selection.terms:
        items = db.entries.messages_with(namespace, "summaries", selection.terms)
        passing &= np.isin(table["message"], items + db.entries.messages_with(namespace, "archive", selection.terms))
    elif selection.kind:
        items = [message for message, _ in db.facts.all_items(namespace, selection.kind)]
    else:
        return None
    return np.union1d(table["message"][passing], np.array(items, dtype=np.int64))


def history(known: Known, fact_id: str) -> list[Fact]:
    line = [known.find(fact_id)]
    while (successor := line[-1][1].replaced_by) and len(line) < _MAX_HISTORY:
        line.append(known.find(successor))
    found, sayers = {each[1].id: each for each in line}, cache(partial(_sayers, known))
    while line and len(found) < _MAX_HISTORY:
        earlier = {each[1].id: each for each in _predecessors(known, *line.pop(), sayers) if each[1].id not in found}
        found |= earlier
        line += earlier.values()
    return [fact for _, fact in sorted(found.values(), key=_when)]


def _when(said: Said) -> tuple[float, int]:
    message, fact = said
    return fact.timestamp.timestamp() if fact.timestamp else 0, message


def _predecessors(known: Known, message: int, fact: Fact, sayers: Callable[[], dict[str, set[int]]]) -> Iterator[Said]:
    table, sources = known.table, set[int]()
    for row in table.of_message(message):
        sources |= {int(table["message"][link.row]) for link in known.resolver.links(row, later=False)}
        for claim in table.corrects.get(row, "").split():
            sources |= sayers().get(claim.partition("-")[0], set())
    return ((source, each) for source in sources for each in known.of_message(source) if each.replaced_by == fact.id)


def _sayers(known: Known) -> dict[str, set[int]]:
    """The keys of the messages that hold each statement or item, by its digest."""
    found: dict[str, set[int]] = {}
    stated = zip(known.table["message"].tolist(), known.table["text"][np.arange(len(known.table))], strict=True)
    for message, text in chain(stated, known.db.facts.all_items(known.namespace)):
        found.setdefault(digest(text), set()).add(message)
    return found
