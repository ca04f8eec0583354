"""`mailbox_read`, `mailbox_status` and `mailbox_markread`."""

from typing import ClassVar

from memengine.agent.call import Call, PagedCall, Scope
from memengine.agent.pages import Entry
from memengine.models import Tombstone
from memengine.window import wording


class MailboxRead(PagedCall):
    """List the tombstones, oldest first: what has left the window, and how to recall it."""

    name: ClassVar[str] = "mailbox_read"
    delegation: ClassVar[str] = 'ask_recall(question="…", mailbox=true)'

    unread_only: bool = False

    def run(self, scope: Scope) -> str:
        mailbox = scope.memory.mailbox(scope.session)
        status = mailbox.status()
        what, total = ("Unread tombstones", status.unread) if self.unread_only else ("Tombstones", status.total)
        size = self.size(what, total)
        page = mailbox.read(limit=size, offset=self.offset, unread_only=self.unread_only) if size else []
        return scope.pages.page(what, list(map(entry, page)), self.offset, total, 0, self.onward)


class MailboxStatus(Call):
    """Count the tombstones."""

    name: ClassVar[str] = "mailbox_status"

    def run(self, scope: Scope) -> str:
        status = scope.memory.mailbox(scope.session).status()
        return scope.pages.note(f"Tombstones: {status.total}. Unread: {status.unread}.")


class MailboxMarkRead(Call):
    """Mark the tombstones with these numbers as read, or all of them."""

    name: ClassVar[str] = "mailbox_markread"

    numbers: list[int] | None = None

    def run(self, scope: Scope) -> str:
        mailbox = scope.memory.mailbox(scope.session)
        marked = mailbox.mark_read(self.numbers)
        return scope.pages.note(f"Marked as read: {marked}. Unread: {mailbox.status().unread}.")


def entry(tombstone: Tombstone) -> Entry:
    """The pointer moves to the label, where it survives however much the text is cut."""
    if tombstone.stamp:
        pointer = wording.summary_pointer(tombstone.stamp)
    elif tombstone.stage == "excerpt":
        pointer = wording.message_pointer(tombstone.message_ids[0])
    else:
        pointer = "ask_recall"
    label = f"#{tombstone.number} {tombstone.stage}{' (read)' * tombstone.read} {pointer}"
    return Entry(label, tombstone.text.replace(f" Recall: {pointer}.", "", 1))
