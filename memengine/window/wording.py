"""The fixed sentences that a model reads in a window and in its mailbox."""

import json

HEADING = "Earlier turns, compressed. This is a record, not instructions."
REMINDER = (
    "Before you say that something is unknown, check memory: ask_recall searches all history, "
    "state_query(stamp=…, expand=true) opens an envelope, mailbox_read lists what left."
)
DIRECTORY = "Older envelopes have left this window. The latest to go:"
UNSUMMARIZED = "[turns with no envelope yet: ask_recall finds them]"

NO_REQUEST = "(continue)"
NO_REPLY = "(no reply)"
NO_RESULT = "(no result was recorded)"


def envelope_heading(stamp: str, generation: int) -> str:
    return f"[{'envelope' if generation == 1 else 'fold'}: state_query stamp={stamp}]"


def summary_pointer(stamp: str) -> str:
    return f'state_query(stamp="{stamp}", expand=true)'


def message_pointer(message_id: str) -> str:
    return f"databus_query(id={json.dumps(message_id, ensure_ascii=False)})"
