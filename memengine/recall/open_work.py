"""The answer to "What is left to do?", which shares no word with it: the open work that the briefing finds."""

from memengine.briefing import notes
from memengine.briefing.current import Current
from memengine.index.search import Matches
from memengine.recall.candidate import Candidate
from memengine.store.database import Connection
from memengine.text.terms import terms


def open_work(
    db: Connection, namespace: str, session: str | None, topic: set[str], archive: Matches
) -> list[Candidate]:
    """The tasks in scope, newest first. With a topic: those that name it, then the others of its sessions."""
    scope, holders = archive.catalog, [archive.postings[term].rows for term in topic]
    on_topic = set(scope["session"]).intersection(*(scope["session"][rows] for rows in holders))
    current = Current(db, namespace, notes.read(db, namespace, session), alone=session is not None)
    tasks = [note for note in current.of(["open"]) if scope.rows([note.source.key], "message")[0] >= 0]
    named = [note for note in tasks if not topic.isdisjoint(terms(note.text))]
    others = [note for note in tasks if note not in named and note.session.key in on_topic]
    return [Candidate(note.hit, place, note.source.key) for place, note in enumerate(named + others)]
