"""Where a message stands in its document, as its metadata says."""

from typing import NamedTuple, Self

from memengine.model.fields import Fields, fields_of
from memengine.model.message import DOCUMENT, Message


class Section(NamedTuple):
    file: str | None = None
    """None unless the message is a section."""
    headings: tuple[str, ...] = ()
    outdated: bool = False
    """Whether a later version of the file lacks it."""

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls.read(message.metadata.get(DOCUMENT) if message.name == DOCUMENT else None)

    @classmethod
    def read(cls, value: object) -> Self:
        fields = fields_of(value)
        if not isinstance(file := fields.get("file"), str):
            return cls()
        headings = fields["headings"] if isinstance(fields.get("headings"), list) else []
        return cls(file, tuple(map(str, headings)), fields.get("outdated") is True)

    def as_metadata(self) -> Fields:
        return {
            DOCUMENT: {"file": self.file, "headings": [*self.headings]} | ({"outdated": True} if self.outdated else {})
        }
