"""Who speaks, in formats that have one field for roles and names alike."""

from memengine.formats.shapes import Fields

_ROLES = {
    **dict.fromkeys(("user", "human", "you", "me", "prompter"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "chatbot", "model", "gpt", "chatgpt"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    "system": "system",
    "developer": "developer",
}
_ASSISTANTS = ("claude", "gemini", "bard", "bing", "copilot", "agent")


def role_of(label: str) -> str | None:
    word = label.strip().lower()
    return "assistant" if word in _ASSISTANTS else _ROLES.get(word)


def speaker(label: str) -> Fields:
    """A role, or else the name of a person."""
    is_name = label.strip().lower() not in _ROLES
    return {"role": role_of(label) or "user", "name": label.strip() if is_name else None}
