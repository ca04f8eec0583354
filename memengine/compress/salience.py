"""How much state a statement carries."""

from collections.abc import Container

from memengine.compress import cues
from memengine.compress.statements import Statement
from memengine.models import Kind
from memengine.text.rarity import rarity
from memengine.text.terms import is_exact, token_terms, tokens
from memengine.text.traits import CORRECTION

_KINDS: dict[Kind, float] = {
    "goal": 4, "decision": 3, "rejected": 3, "constraint": 3, "error": 3, "fix": 3.5, "file": 3, "open": 3.5, "fact": 1,
}  # fmt: skip
_ROLES = {"user": 1, "assistant": 0.7, "tool": 0.35, "system": 0.15, "developer": 0.15}
_WORDING = [
    (cues.FIRST_PERSON, 1.5),
    (cues.SECOND_PERSON, 0.6),
    (cues.TIME, 1.4),
    (cues.PAST, 1.15),
    (CORRECTION, 2.5),
]
_QUESTION, _REPEATED, _LOGGED = 0.3, 0.2, 0.02
_NAME, _EXACT = 0.6, 0.8
_MOST_EXACT = 3  # beyond this many, identifiers are a dump rather than a statement


def term_values(text: str, speakers: Container[str]) -> dict[str, float]:
    """What each word of a statement is worth: more if it is rare, a name or an exact value."""
    values: dict[str, float] = {}
    exact = 0
    for place, token in enumerate(tokens(text)):
        found = token_terms(token)
        if not found or found[0] in cues.SMALL_TALK or found[0] in speakers:
            continue
        if is_exact(token):
            exact += 1
            values[found[0]] = (rarity(token) + _EXACT) * min(1, _MOST_EXACT / exact) ** 2
        elif found[0] == token[:2] and len(found) > 1:  # pairs of characters, two to a word
            values.update(dict.fromkeys(found, 0.3))
        else:
            values[found[0]] = rarity(token) + (_NAME if place and token[0].isupper() else 0)
    return values


def weight(statement: Statement) -> float:
    """What the value of its words is multiplied by, for who said it and how."""
    factor = _KINDS[statement.kind] * _ROLES[statement.message.role]
    if statement.repeated:
        factor *= _REPEATED
    if statement.logged:
        return factor * _LOGGED
    if statement.message.role == "tool":
        return factor * (2 if statement.kind == "error" else 1)
    if statement.text.endswith(("?", "？")) and statement.kind == "fact":
        factor *= _QUESTION
    for pattern, by in _WORDING:
        if pattern.search(statement.text):
            factor *= by
    return factor
