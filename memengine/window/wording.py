"""The fixed sentences that a model reads in a window and in its mailbox."""

import json
import re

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


def cut_mark(message_id: str) -> str:
    return f"[… cut; read it whole with {message_pointer(message_id)}]"


_POINTERS = {
    rf"\n{re.escape(REMINDER)}": "",
    re.escape(UNSUMMARIZED): "[later turns]",
    r"\[(?:envelope|fold): state_query stamp=\S+\]": "[earlier turns]",
    r"\[… cut; read it whole with databus_query\(id=[^)]*\)\]": "[… cut]",
}


def without_pointers(text: str) -> str:
    """For a model that has no memory tools, and must not be told to call them."""
    for pattern, plain in _POINTERS.items():
        text = re.sub(pattern, plain, text)
    return text
