"""Who wrote the text that Claude Code records as the user's turn: the user, a tool, or the program itself."""

import re

from memengine.model.fields import Fields, fields_of

_INJECTED = re.compile(r"<(system-reminder|ide_opened_file|ide_selection|local-command-\w+|command-message)>")
_COMMAND = re.compile(r"</?command-(?:name|args)>")
_INTERRUPTED = re.compile(r"\[Request interrupted[^\]\n]*\]")
_SHELL_INPUT = re.compile(r"<bash-input>(.*)</bash-input>", re.DOTALL)
_SHELL_STREAM = re.compile(r"</?bash-std(?:out|err)>")
_REMINDER, _REMINDER_END = "\n<system-reminder>", "</system-reminder>"
_PROGRAMS = {
    "<bash-stdout>": "shell",
    "<bash-stderr>": "shell",
    "<task-notification>": "background task",
    "<teammate-message": "other agent",
    "<agent-message": "other agent",
    "<cross-session-message": "other agent",
}
"""Output that is recorded as the user's turn: how it begins, and whose it is."""
_REFUSAL = re.compile(
    r"((?:The user doesn['’]t want to |Permission for this tool use was denied).{0,400}?)\s*"
    r"(?:To tell you how to proceed, the user said:|The user said:"
    r"|The user provided the following reason for the rejection:)"
)
_AFTER_REFUSAL = "\n\nNote: The user's next message may contain"
_BUTTONS = ("The user wants to clarify these questions", "The user has indicated they have provided enough")
"""What the program writes as the user's reason when they only press a button."""
_ANSWERED = re.compile(r'(?:User has answered your questions|Your questions have been answered|The user answered): "')
_AFTER_ANSWERS = re.compile(r"\. (?:You can now continue with|Read the answers carefully)")
_ANSWER_END = re.compile(r'"(?: selected preview:\n| user notes: |\Z)')
_NOTES = " user notes: "


def as_blocks(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def plain(content: object) -> str:
    """The text blocks alone."""
    blocks = as_blocks(content)
    texts = (fields_of(block).get("text") for block in blocks) if isinstance(blocks, list) else ()
    return "\n".join(text for text in texts if isinstance(text, str)).strip()


def program_output(content: object) -> Fields | None:
    """What a command that the user ran, a task in the background or another agent reported."""
    text = plain(content) if isinstance(content, list) and len(content) == 1 else ""
    if (name := next((name for start, name in _PROGRAMS.items() if text.startswith(start)), None)) is None:
        return None
    output = "\n".join(filter(None, _SHELL_STREAM.split(text))) if name == "shell" else text
    return {"role": "tool", "content": output, "name": name}


def refusal(result: Fields) -> tuple[str, str] | None:
    """The program's notice that the user refused a call, and the reason that they typed."""
    text = plain(result.get("content"))
    if not result.get("is_error") or not (notice := _REFUSAL.match(text)):
        return None
    words = text[notice.end() :].partition(_AFTER_REFUSAL)[0].strip()
    return (notice[1], words) if words and not words.startswith(_BUTTONS) else None


def answers(result: Fields, details: Fields) -> str:
    """What the user chose or typed for `AskUserQuestion`. The questions are the agent's, and stay in its call."""
    said: list[object] = []
    text = plain(result.get("content"))
    if chosen := fields_of(details.get("answers")):
        notes = fields_of(details.get("annotations"))
        for question, answer in chosen.items():
            parts = [*answer] if isinstance(answer, list) else [answer]
            parts.append(fields_of(notes.get(question)).get("notes"))
            said += dict.fromkeys(part for part in parts if isinstance(part, str))
    elif _ANSWERED.match(text):
        *middle, last = _AFTER_ANSWERS.split(text)[0].split('"="')
        for pair in [*(each.rpartition(', "')[0] for each in middle[1:]), *([last] if middle else [])]:
            said += dict.fromkeys([_ANSWER_END.split(pair)[0], pair.partition(_NOTES)[2]])
    return "\n".join(map(str, filter(None, said)))


def output_without_reminders(output: object) -> object:
    """In a list of blocks, a reminder is at the end of a text or is a block of its own."""
    if not isinstance(output, list):
        return _without_reminders(output) if isinstance(output, str) else output
    return [
        block | {"text": _without_reminders(f"\n{text}")[1:]}
        if isinstance(text := fields_of(block).get("text"), str)
        else block
        for block in output
    ]


def typed(text: str) -> str:
    """`text` without what the program put around it, and with a slash or shell command as it was typed."""
    rest = text.strip()
    if _INTERRUPTED.fullmatch(rest):
        return ""
    if command := _SHELL_INPUT.fullmatch(rest):
        return f"!{command[1]}"
    if not rest.startswith("<command-") and not _INJECTED.match(rest):
        return _without_reminders(text)
    kept, at = [], 0
    while (tag := _INJECTED.search(rest, at)) and (end := rest.find(f"</{tag[1]}>", tag.end())) >= 0:
        kept.append(rest[at : tag.start()])
        at = end + len(tag[0]) + 1
    rest = "".join([*kept, rest[at:]]).strip()
    if rest.startswith("<command-name>"):
        return " ".join(filter(None, map(str.strip, _COMMAND.split(rest))))
    return rest


def _without_reminders(text: str) -> str:
    """The program appends them, each on a new line. One that is quoted within the text stays."""
    end = len(text.rstrip())
    kept = len(text)
    while text.endswith(_REMINDER_END, 0, end) and (start := text.rfind(_REMINDER, 0, end)) >= 0:
        end = start
        while end and text[end - 1].isspace():
            end -= 1
        kept = end
    return text[:kept]
