"""A block as numbered, labelled data, in as many parts as the model's window needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memengine import transcript
from memengine.message import Message
from memengine.text.budget import count_tokens
from memengine.text.sentences import sentence_spans

_LONGEST_SENTENCE = 400  # characters


@dataclass(frozen=True)
class Passage:
    """A message, or a stretch of one that is too long."""

    number: int
    text: str
    tokens: int


def numbered(number: int, dateline: str, statement: str) -> str:
    return f"[{number}] {statement}" if dateline == transcript.dateline(None) else f"[{number}] {dateline} {statement}"


def split(messages: Sequence[Message], room: int) -> list[list[Passage]]:
    """Parts of at most `room` tokens that leave nothing out. The first message has the number 1."""
    parts: list[list[Passage]] = []
    used = room
    for number, message in enumerate(messages, start=1):
        for passage in _passages(number, message, room):
            if used + passage.tokens > room:
                parts.append([])
                used = 0
            parts[-1].append(passage)
            used += passage.tokens
    return parts


def _passages(number: int, message: Message, room: int) -> Iterator[Passage]:
    def passage(text: str) -> Passage:
        statement = transcript.line(transcript.speaker(message), text)
        shown = numbered(number, transcript.dateline(message.timestamp), statement)
        return Passage(number, shown, count_tokens(shown) + 1)

    if not (body := transcript.body(message)):
        return
    if (whole := passage(body)).tokens <= room:
        yield whole
        return
    label = passage("").tokens
    start, end, used = 0, 0, label
    for first, last in sentence_spans(body, min(_LONGEST_SENTENCE, room // 3)):  # a character can take two tokens
        tokens = passage(body[end:last]).tokens - label + 1
        if used + tokens > room and end > start:
            yield passage(body[start:end])
            start, used = first, label
        end, used = last, used + tokens
    yield passage(body[start:end])
