"""`state_query`: summaries, and the messages behind them."""

import json
from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from memengine import transcript
from memengine.agent import access, places
from memengine.agent.call import MOST_AT_ONCE, PagedCall, Scope, byline, hit_speaker, in_full
from memengine.agent.databus import DatabusQuery
from memengine.agent.pages import WHOLE, Entry
from memengine.errors import InvalidInputError, NotFoundError
from memengine.models import Hit
from memengine.store import archive, summaries
from memengine.store.database import Connection
from memengine.store.rows import Session, Span, Stored

_MATCHES_A_PAGE = 10
_LEAST_CHARACTERS = 160


class StateQuery(PagedCall):
    """Search the summaries with query, or read one by its stamp. With neither, list this session's."""

    name: ClassVar[str] = "state_query"

    query: str | None = None
    stamp: str | None = None
    expand: bool = Field(default=False, description="With stamp: read the original messages")

    def run(self, scope: Scope) -> str:
        if self.stamp and self.query:
            raise InvalidInputError("Give query to search, or stamp to read one summary, but not both.")
        if self.stamp:
            return self._open(scope, self.stamp.strip())
        if self.expand:
            raise InvalidInputError("expand needs a stamp. Leave expand out to find one.")
        return self._search(scope, self.query) if self.query else self._list(scope)

    def _search(self, scope: Scope, query: str) -> str:
        hits = scope.memory.search(query, k=MOST_AT_ONCE, tier="summaries", session=scope.only)
        if not hits:
            return scope.pages.note("No summary matches. Summaries leave details out: ask_recall searches all history.")
        return self.page(scope, "Best matches", hits, _match, least=WHOLE, default=_MATCHES_A_PAGE)

    def _list(self, scope: Scope) -> str:
        with access.read_session(scope.memory, scope.session) as (db, session):
            spans = sorted(_spans(db, session), key=lambda span: (span.first, span.generation)) if session else []
        return self.page(scope, "Summaries", spans, _summary, least=_LEAST_CHARACTERS)

    def _open(self, scope: Scope, stamp: str) -> str:
        name = places.session_of_stamp(scope.memory, stamp, scope.only) or scope.session
        with access.read_session(scope.memory, name) as (db, session):
            span = session and next((span for span in _spans(db, session) if span.stamp == stamp), None)
            if not session or not span:
                raise NotFoundError(
                    f"No summary here has the stamp {stamp!r:.60}. state_query with no stamp lists them."
                )
            block = list(archive.between(db, session.key, span.first, span.last)) if self.expand else []
        if not self.expand:
            return scope.pages.text(_label(span), span.text, self.offset, self.onward)

        def entry(stored: Stored) -> Entry:
            whole = DatabusQuery(id=stored.message.id, session=None if name == scope.session else name)
            return Entry(byline(stored.message), in_full(stored.message), whole.written())

        # The window's pointers have no limit, and must open a summary of any size.
        return self.page(scope, "Messages", block, entry, least=WHOLE, default=MOST_AT_ONCE)


def _spans(db: Connection, session: Session) -> Iterator[Span]:
    for generation in (1, 2):
        yield from summaries.backwards(db, session, generation, archive.END)


def _label(span: Span) -> str:
    return f"{'summary' if span.generation == 1 else 'fold'} stamp={json.dumps(span.stamp)}"


def _summary(span: Span) -> Entry:
    return Entry(_label(span), span.text)


def _match(hit: Hit) -> Entry:
    label = f"stamp={json.dumps(hit.stamp)} {transcript.dateline(hit.timestamp)} {hit_speaker(hit)}"
    return Entry(label, hit.text, StateQuery(stamp=hit.stamp).written())
