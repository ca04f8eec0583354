"""What a format finds in a file."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field

from memengine.formats.files import Record
from memengine.message import Message, to_message


@dataclass
class Conversation:
    name: str | None
    """None if the file does not name it."""
    records: list[Record] = field(default_factory=list)
    """Its messages, as OpenAI-style dicts that have not been checked yet."""

    def messages(self) -> list[Message]:
        """Checked, and each with an id.

        Where the file gives none, the id comes from what was said and how often it was said before. So a
        second import adds nothing, and a repeated "go on" stays two turns. Stores depend on this recipe.
        """
        seen: Counter[str] = Counter()
        messages = []
        for record in self.records:
            message = to_message(record.value, record.place)
            if not message.id:
                calls = [[call["function"]["name"], call["function"]["arguments"]] for call in message.tool_calls]
                ids = [message.tool_call_id, *(call["id"] for call in message.tool_calls)]
                when = message.timestamp and message.timestamp.timestamp()
                said = json.dumps([message.role, message.name, message.content, calls, ids, when])
                seen[said] += 1
                digest = hashlib.sha256(f"{seen[said]}:{said}".encode()).hexdigest()
                message = message.model_copy(update={"id": digest[:12]})
            messages.append(message)
        return messages
