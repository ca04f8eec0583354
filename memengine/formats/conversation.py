"""What a format finds in a file."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field

from memengine.errors import FormatError
from memengine.formats.files import Record
from memengine.message import Message, to_message


@dataclass
class Conversation:
    name: str | None
    """None if the file does not name it."""
    records: list[Record] = field(default_factory=list)
    """Its messages, as OpenAI-style dicts that have not been checked yet."""
    may_rename: bool = True
    """False if the file says "session": an `id` or a file's name may be another conversation's as well."""

    def messages(self) -> list[Message]:
        """Checked, and each with an id.

        Where the file gives none, the id comes from what was said and when; with no time of its own, from
        all that was said before it. So a second import adds nothing, and no "go on" is taken for another.
        Stores depend on this recipe.
        """
        seen: Counter[str] = Counter()
        messages: list[Message] = []
        for record in self.records:
            if not isinstance(record.value, dict):
                raise FormatError(f'{record.place} is {record.value!r:.40}, not a message. Give {{"role", "content"}}.')
            message = to_message(record.value, record.place)
            if not message.id:
                said = _identity(message, messages[-1] if messages else None)
                seen[said] += 1
                digest = hashlib.sha256(f"{seen[said]}:{said}".encode()).hexdigest()
                message = message.model_copy(update={"id": digest[:12]})
            messages.append(message)
        return messages


def _identity(message: Message, previous: Message | None) -> str:
    calls = [[call["id"], call["function"]["name"], call["function"]["arguments"]] for call in message.tool_calls]
    after = previous.id if previous and message.timestamp in (None, previous.timestamp) else None
    when = message.timestamp and message.timestamp.timestamp()
    return json.dumps([message.role, message.name, message.content, calls, message.tool_call_id, when, after])
