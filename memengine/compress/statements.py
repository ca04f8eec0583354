"""Breaking a block into the statements that an extractive summary chooses from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import regex

from memengine import transcript
from memengine.compress import cues
from memengine.message import Message, ToolCall
from memengine.models import Kind
from memengine.text.budget import clip
from memengine.text.sentences import sentences

_LONGEST_VALUE = 80
_FIELDS_TOGETHER = 120  # characters
_PATH_FIELD = regex.compile(r"(?i)path|file")
_MARKUP = regex.compile(r"^(?:[-*•>#]+|\d{1,2}[.)])\s+|\*\*|^```\w*$")
_VARIABLE = regex.compile(r"[\w.:/-]*\d[\w.:/-]*")
_LOG_LINE = regex.compile(
    r"^\W{0,2}(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d|^.{0,40}\b(?:DEBUG|INFO|TRACE)\b|\bPASSED\b|^\d+(?::|\t|→)"
    r"|^File \".*\", line \d|^at \S+ ?\(.*:\d+"
)
_REPEATS = 4


@dataclass(frozen=True)
class Statement:
    message: Message
    text: str
    kind: Kind = "fact"
    logged: bool = False
    """A line of a log or a listing."""
    repeated: bool = False
    """One of many that differ only in their numbers."""


def statements(messages: Sequence[Message]) -> list[Statement]:
    """In the order in which they were said."""
    found = [statement for message in messages for statement in _of_message(message)]
    shapes = [_VARIABLE.sub("0", statement.text) for statement in found]
    repeats = Counter(shapes)
    found = [
        replace(statement, repeated=True) if repeats[shape] >= _REPEATS and statement.kind != "error" else statement
        for statement, shape in zip(found, shapes, strict=True)
    ]
    return _with_goal(found) if any(message.role in ("assistant", "tool") for message in messages) else found


def _of_message(message: Message) -> Iterator[Statement]:
    content = transcript.own_content(message)
    if (data := transcript.parse_json(content)) is not None:
        for text in _records(data):
            yield Statement(message, text, "error" if cues.ERROR.search(text) else "fact")
    else:
        for line in content.splitlines():
            yield from _of_line(message, line.strip())
    for call in message.tool_calls:
        yield from _of_call(message, call)


def _of_line(message: Message, line: str) -> Iterator[Statement]:
    logged = _LOG_LINE.search(line) is not None
    for sentence in sentences(line):
        if not (text := " ".join(_MARKUP.sub("", sentence).split())):
            continue
        if message.role == "tool" or logged:
            failed = cues.ERROR.search(text) is not None and not regex.match(r"\d+(?::\D|\t|→)", line)
            yield Statement(message, text, "error" if failed else "fact", logged=logged and not failed)
        else:
            yield Statement(message, text, "fact" if text.endswith("?") else cues.kind_of(text))


def _of_call(message: Message, call: ToolCall) -> Iterator[Statement]:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    data = transcript.parse_json(arguments)
    fields = data if isinstance(data, dict) else {}
    paths = [value for key, value in fields.items() if _PATH_FIELD.search(key) and isinstance(value, str)]
    if paths and cues.WRITES_FILE.search(f"{name} {fields.get('command', '')}"):
        yield Statement(message, f"{name} {' '.join(map(_short, paths))}", "file")
    else:
        for text in _records(data) if data is not None else [_short(arguments)]:
            yield Statement(message, f"{name}({text})")


def _records(data: object) -> Iterator[str]:
    """JSON as lines of `key=value`. Fields that share an object share a line, while it stays short."""
    waiting = [("", data)]
    while waiting:
        name, value = waiting.pop()
        pairs = list(value.items()) if isinstance(value, dict) else [(name, each) for each in _as_list(value)]
        line = ""
        for key, inner in pairs:
            if isinstance(inner, str | bool) and (shown := _short(str(inner))):
                field = f"{key}={shown}" if key else shown
                if line and len(line) + len(field) > _FIELDS_TOGETHER:
                    yield line
                    line = ""
                line += f", {field}" if line else field
            if isinstance(inner, str) and len(inner) > _LONGEST_VALUE:
                yield from sentences(inner)
        if line:
            yield line
        waiting += [pair for pair in reversed(pairs) if isinstance(pair[1], dict | list)]


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _short(value: str) -> str:
    return clip(" ".join(value[: 4 * _LONGEST_VALUE].split()), lambda text: len(text) <= _LONGEST_VALUE)


def _with_goal(found: list[Statement]) -> list[Statement]:
    """With an assistant, the user's first request is the goal."""
    for place, statement in enumerate(found):
        if statement.kind == "goal":
            break
        if (
            statement.message.role == "user"
            and statement.kind in ("fact", "fix")
            and cues.REQUEST.search(statement.text)
        ):
            return [*found[:place], replace(statement, kind="goal"), *found[place + 1 :]]
    return found
