"""Writing a tombstone for each departure from a window. One that another window has written is not repeated."""

from dataclasses import dataclass

from memengine import transcript
from memengine.models import Stage
from memengine.store import archive, mailbox
from memengine.store.database import Connection
from memengine.store.mailbox import Departure
from memengine.store.rows import Session, Span, Stored
from memengine.window import wording
from memengine.window.envelopes import Layout
from memengine.window.preamble import gist

LONGEST = 400
"""In characters. The stamp and the pointer come first, so that shortening spares them."""
_LONGEST_ID = 48
_WHAT_HAPPENED: dict[Stage, str] = {
    "envelope": "became an envelope",
    "fold": "were folded",
    "eviction": "left the window",
}


@dataclass(frozen=True)
class TombstoneWriter:
    db: Connection
    session: Session

    def excerpted(self, stored: Stored) -> None:
        message = stored.message
        departure = Departure("excerpt", None, stored.key, stored.key)
        if not mailbox.holds(self.db, self.session, departure):
            beginning = " ".join(transcript.body(message)[:LONGEST].split())
            quoted = transcript.line(transcript.speaker(message), beginning)
            self._post(departure, f"Cut to an excerpt. Recall: {wording.message_pointer(message.id)}. {quoted}")

    def arranged(self, layout: Layout) -> None:
        placed = sorted(
            [*layout.folded, *layout.evicted, *layout.shown], key=lambda span: (span.generation, span.first)
        )
        for span in placed:
            self._summarized("envelope" if span.generation == 1 else "fold", span)
        for span in layout.evicted:
            self._summarized("eviction", span)

    def left_unsummarized(self, first: int, last: int) -> None:
        departure = Departure("eviction", None, first, last)
        if not mailbox.holds(self.db, self.session, departure):
            self._post(departure, f"{self._range(first, last)} left the window with no envelope. Recall: ask_recall.")

    def _summarized(self, stage: Stage, span: Span) -> None:
        departure = Departure(stage, span.key, span.first, span.last)
        if not mailbox.holds(self.db, self.session, departure):
            what = f"{self._range(span.first, span.last)} {_WHAT_HAPPENED[stage]}"
            self._post(departure, f"{what}. Recall: {wording.summary_pointer(span.stamp)}. {gist(span, LONGEST)}")

    def _range(self, first: int, last: int) -> str:
        ids = archive.ids_between(self.db, self.session.key, first, last)
        return f"Messages {_shortened(ids[0], _LONGEST_ID)} to {_shortened(ids[-1], _LONGEST_ID)} ({len(ids)})"

    def _post(self, departure: Departure, text: str) -> None:
        mailbox.post(self.db, self.session, departure, _shortened(text.rstrip(), LONGEST))


def _shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"
