"""What kind of utterance a text is, as far as ranking and coverage need to know without reading it."""

from enum import IntFlag

import regex


class Trait(IntFlag):
    """Stored with each entry. Changing these or their patterns needs a new `ANALYSER_VERSION`."""

    ASKS = 1
    CORRECTS = 2
    TOOL = 4
    SYSTEM = 8
    ASSISTANT = 16


_ASKS = regex.compile(r"[?？][^?？]{0,120}$", regex.REVERSE)
CORRECTION = regex.compile(
    r"(?i)^\W*(?:actually|wait|oops|sorry,|no,|update:)"
    r"|\b(?:correction|scratch that|i meant|make (?:it|that) |my mistake|never ?mind|on second thoughts?"
    r"|chang(?:e of plans?|ed my mind)|no longer|(?:moved?s?|changed?s?|switch(?:ed)?|pushed|rescheduled) "
    r"(?:it |that |back )?to)\b"
)
_ROLES = {"tool": Trait.TOOL, "system": Trait.SYSTEM, "developer": Trait.SYSTEM, "assistant": Trait.ASSISTANT}


def traits(text: str, role: str) -> Trait:
    found = _ROLES.get(role, Trait(0))
    if not found & (Trait.TOOL | Trait.SYSTEM):
        found |= Trait.ASKS if _ASKS.search(text[-121:]) else 0
        found |= Trait.CORRECTS if CORRECTION.search(text) else 0
    return found
