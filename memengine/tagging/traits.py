"""What kind of utterance a text is, as far as ranking and coverage need to know without reading it."""

from enum import IntFlag

from memengine.tagging import cues
from memengine.text.patterns import lazy_regex

TAGGER_VERSION = 1
"""Raise it when traits or the periods of `text/dates.py` change. Entries are then tagged again, but not embedded."""


class Trait(IntFlag):
    """Stored with each entry. Changing these or their cues needs a new `TAGGER_VERSION`."""

    ASKS = 1
    CORRECTS = 2
    TOOL = 4
    SYSTEM = 8
    ASSISTANT = 16
    FIRST_PERSON = 32
    TIME = 64
    NUMBER = 128
    ERROR = 256
    FIX = 512
    DECIDES = 1024
    CALLS = 2048
    EDITS = 4096
    SUPERSEDED = 8192
    """It is of a section that its document no longer has."""


_ROLES = {"tool": Trait.TOOL, "system": Trait.SYSTEM, "developer": Trait.SYSTEM, "assistant": Trait.ASSISTANT}
_ASKS = lazy_regex(r"[?？]|^(?i:what|where|when|who|why|how|which|did (?:you|u)|do (?:you|u)|are (?:you|u))\b[^.!]*$")
_OF_ANY_TEXT = [(cues.TIME, Trait.TIME), (cues.NUMBER, Trait.NUMBER), (cues.ERROR, Trait.ERROR)]
_OF_SPEECH = [
    (cues.CORRECTION, Trait.CORRECTS),
    (cues.FIRST_PERSON, Trait.FIRST_PERSON),
    (cues.FIX, Trait.FIX),
    *((pattern, Trait.DECIDES) for pattern in (cues.DECISION, cues.REJECTED, cues.ASSENT)),
]
_EDITING_TOOL = lazy_regex(r"(?i)^(?!.*todo).*(?:edit|write|patch|replace|insert)")
_ENDS = 2_000  # characters; the middle of a long text says little of what kind it is


def traits(text: str, role: str) -> Trait:
    found = _ROLES.get(role, Trait(0))
    if len(text) > 2 * _ENDS:
        text = f"{text[:_ENDS]}\n{text[-_ENDS:]}"
    spoken = not found & (Trait.TOOL | Trait.SYSTEM)
    if spoken and _ASKS.search(text[-120:]):
        found |= Trait.ASKS
    for pattern, trait in _OF_ANY_TEXT + (_OF_SPEECH if spoken else []):
        if pattern.search(text):
            found |= trait
    return found


def call_traits(name: str, arguments: str) -> Trait:
    edits = _EDITING_TOOL.search(name[:_ENDS]) or "*** Begin Patch" in arguments
    return Trait.CALLS | Trait.EDITS if edits else Trait.CALLS
