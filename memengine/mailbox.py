"""A session's tombstones, as its agent pages through them."""

from collections.abc import Iterable

from memengine import arguments
from memengine.models import MailboxStatus, Tombstone
from memengine.store import archive, mailbox
from memengine.store.database import Database


class Mailbox:
    """From `Memory.mailbox`. That of a session that does not exist is empty."""

    def __init__(self, database: Database, namespace: str, session: str) -> None:
        self._database, self._namespace, self._session = database, namespace, session

    def status(self) -> MailboxStatus:
        with self._database.read() as db:
            session = archive.find_session(db, self._namespace, self._session)
            return mailbox.status(db, session) if session else MailboxStatus(total=0, unread=0)

    def read(self, *, limit: int | None = None, offset: int = 0, unread_only: bool = False) -> list[Tombstone]:
        """Oldest first. Reading marks nothing, so that pages of unread ones do not shift."""
        limit = None if limit is None else arguments.positive("limit", limit)
        offset = arguments.at_least(0, "offset", offset)
        with self._database.read() as db:
            session = archive.find_session(db, self._namespace, self._session)
            return mailbox.page(db, session, limit, offset, unread_only=unread_only) if session else []

    def mark_read(self, numbers: Iterable[int] | None = None) -> int:
        """Mark these tombstones, or all. Returns how many of them were unread."""
        numbers = None if numbers is None else arguments.numbers(numbers)
        with self._database.write() as db:
            session = archive.find_session(db, self._namespace, self._session)
            return mailbox.mark_read(db, session, numbers) if session else 0

    def __repr__(self) -> str:
        return f"<Mailbox of session {self._session!r} in namespace {self._namespace!r}>"
