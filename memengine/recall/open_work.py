"""The answer to "What is left to do?", which shares no word with it: the open work that the briefing finds."""

from memengine.briefing import notes
from memengine.briefing.current import Current
from memengine.index.catalog import Catalog
from memengine.recall.candidate import Candidate
from memengine.store.database import Connection
from memengine.text.terms import terms


def open_work(db: Connection, namespace: str, session: str | None, scope: Catalog, topic: set[str]) -> list[Candidate]:
    """The tasks whose messages are in `scope`: newest first, but those that name the topic before the others."""
    current = Current(db, namespace, notes.read(db, namespace, session), alone=session is not None)
    tasks = [note for note in current.of(["open"]) if scope.rows([note.source.key], "message")[0] >= 0]
    tasks.sort(key=lambda note: topic.isdisjoint(terms(note.text)))
    return [Candidate(note.hit, place, note.source.key) for place, note in enumerate(tasks)]
