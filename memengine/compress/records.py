"""JSON as short lines that a summary can keep."""

from collections.abc import Iterator

from memengine.text.budget import clip
from memengine.text.sentences import sentences

LONGEST_VALUE = 80
_FIELDS_TOGETHER = 120  # characters


def records(data: object) -> Iterator[str]:
    """JSON as lines of `key=value`. An object that takes several lines begins each with its first field."""
    waiting = [("", data)]
    while waiting:
        name, value = waiting.pop()
        pairs = list(value.items()) if isinstance(value, dict) else [(name, each) for each in _as_list(value)]
        line = subject = ""
        for key, inner in pairs:
            if isinstance(inner, str | bool) and (shown := short(str(inner))):
                field = f"{key}={shown}" if key else shown
                if line and len(line) + len(field) > _FIELDS_TOGETHER:
                    yield line
                    line = subject
                line += f", {field}" if line else field
                subject = subject or field[:LONGEST_VALUE]
            if isinstance(inner, str) and len(inner) > LONGEST_VALUE:
                yield from sentences(inner)
        if line:
            yield line
        waiting += [pair for pair in reversed(pairs) if isinstance(pair[1], dict | list)]


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def short(value: str) -> str:
    return clip(" ".join(value[: 4 * LONGEST_VALUE].split()), lambda text: len(text) <= LONGEST_VALUE)
