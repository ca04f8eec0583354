"""Whether a message is one that the archive holds. Either may be redacted, or have lost its recalled text."""

import hashlib
import json

from memengine import transcript
from memengine.message import Message, map_texts
from memengine.text.credentials import PLACEHOLDER, redacted


def difference(held: Message, given: Message) -> str | None:
    """The first field in which they say something else."""
    for field in ("role", "content", "name", "tool_calls", "tool_call_id"):
        if not alike(getattr(held, field), getattr(given, field)):
            return field
    return None


def alike(held: object, given: object) -> bool:
    if held == given:
        return True
    both = repr((held, given))
    if PLACEHOLDER in both:
        held, given = redacted(held), redacted(given)
    if transcript.FORGOTTEN in both:
        held, given = map_texts(transcript.without_echo, [held, given])
    return held == given


def essence(text: str | None) -> str | None:
    """What neither redacting nor forgetting changes."""
    if text is None:
        return None
    return transcript.without_echo(redacted(text)) if "recalled-memory" in text else redacted(text)


def mark(namespace: str, message: Message) -> bytes:
    """All that is kept of a forgotten message. Stores depend on this recipe, and so on what `redacted` does:
    a release that redacts more must go on hashing by the present formats.

    An id alone would not do: files number their messages from 1. Only the first call counts, as a log can be read
    in the middle of a reply.
    """
    calls = [[call["function"]["name"], essence(call["function"]["arguments"])] for call in message.tool_calls[:1]]
    return digest(namespace, message.id, message.role, essence(message.content) or calls)


def digest(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:16]
