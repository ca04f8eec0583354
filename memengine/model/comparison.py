"""A message beside what its summary kept of it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from memengine.model import rendering
from memengine.model.message import Message
from memengine.model.results import Item, Model, Summary
from memengine.text.sentences import sentence_spans
from memengine.text.terms import terms

_KEPT = 0.8  # the share of a sentence's terms that its message's items must hold


class Passage(Model):
    text: str
    dropped: bool


class Compared(Model):
    id: str
    speaker: str
    timestamp: datetime | None
    passages: list[Passage]
    """Together they are the message's text."""
    items: list[Item]


def compare(message: Message, summary: Summary) -> Compared:
    items = [item for item in summary.items if message.id in item.message_ids]
    passages = [passage for passage in _passages(rendering.body(message), items) if passage.text]
    speaker = rendering.speaker(message)
    return Compared(id=message.id, speaker=speaker, timestamp=message.timestamp, passages=passages, items=items)


def _passages(text: str, items: Sequence[Item]) -> Iterator[Passage]:
    """Judged by terms and not by letters, as a summariser may reword what it keeps."""
    quoted, end = " ".join(item.text for item in items), 0
    held = set(terms(quoted))
    for start, stop in sentence_spans(text):
        sentence, own = text[start:stop], set(terms(text[start:stop]))
        is_kept = len(own & held) >= _KEPT * len(own) if own else sentence in quoted
        yield Passage(text=text[end:start], dropped=False)
        yield Passage(text=sentence, dropped=not is_kept)
        end = stop
    yield Passage(text=text[end:], dropped=False)
