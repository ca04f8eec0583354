"""How much state a statement carries."""

from collections.abc import Container

from memengine.compress.statements import Statement
from memengine.models import Kind
from memengine.text import cues
from memengine.text.rarity import rarity
from memengine.text.terms import is_exact, is_opaque, is_unspaced, token_terms, tokens

_KINDS: dict[Kind, float] = {
    "goal": 4, "decision": 3, "rejected": 3, "constraint": 3, "error": 3, "fix": 3.5, "file": 3, "open": 3.5, "fact": 1,
}  # fmt: skip
_ROLES = {"user": 1, "assistant": 0.7, "tool": 0.25, "system": 0.1, "developer": 0.1}
_WORDING = [
    (cues.FIRST_PERSON, 1.5),
    (cues.SECOND_PERSON, 0.6),
    (cues.TIME, 1.4),
    (cues.PAST, 1.15),
    (cues.CORRECTION, 2),
]
_QUESTION, _REPLY, _LOGGED, _TOOL_STATE, _ACTION = 0.3, 1.4, 0.15, 2, 2.5
_PASTED_CHARACTERS = 4_000  # in a message this long, "I" and "must" are seldom the sender's own
_NAME, _EXACT, _OPAQUE, _CHARACTER_PAIR = 0.6, 0.6, 3.5, 0.3
_MOST_EXACT = 3  # beyond this many, identifiers are a dump rather than a statement


def term_values(text: str, speakers: Container[str]) -> dict[str, float]:
    """What each word of a statement is worth: more if it is rare, a name, or a value that nobody could guess."""
    values: dict[str, float] = {}
    found = tokens(text)
    crowding = min(1, _MOST_EXACT / max(1, sum(map(is_exact, found))))
    for place, token in enumerate(found):
        own = [term for term in token_terms(token)[: None if is_unspaced(token) else 1] if term not in speakers]
        for term in own:
            if term in cues.SMALL_TALK:
                continue
            if is_unspaced(token):
                values[term] = _CHARACTER_PAIR * (0.3 if cues.GRAMMAR_PAIR.search(term) else 1)
            elif is_exact(token) or is_opaque(token):
                values[term] = (rarity(token) + (_OPAQUE if is_opaque(token) else _EXACT)) * crowding**2
            else:
                values[term] = rarity(token) + (_NAME if place and token[0].isupper() else 0)
    return values


def weight(statement: Statement) -> float:
    """What the value of its words is multiplied by, for who said it and how."""
    factor = _ROLES[statement.message.role] * statement.novelty * (_LOGGED if statement.logged else 1)
    factor *= _ACTION if statement.acts else 1
    if not statement.is_spoken:
        return factor * _KINDS[statement.kind] * (_TOOL_STATE if statement.kind != "fact" else 1)
    manner = _KINDS[statement.kind] * (_REPLY if statement.replies else 1)
    if statement.text.endswith(("?", "？")) and statement.kind == "fact":
        manner *= _QUESTION
    for pattern, by in _WORDING:
        if pattern.search(statement.text):
            manner *= by
    pasted = len(statement.message.content or "") > _PASTED_CHARACTERS
    return factor * (manner**0.5 if pasted else manner)
