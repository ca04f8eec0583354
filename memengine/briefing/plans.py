"""The task lists that coding agents keep in tool calls. Each call replaces the whole list."""

from typing import NamedTuple

from memengine import transcript
from memengine.message import Message, ToolCall, mend

TOOLS = {"todowrite": "todos", "update_plan": "plan", "write_todos": "todos"}
"""Their names in lower case, and the argument that holds the list."""

_TEXT_FIELDS = ("content", "step", "description")
_CLOSED = ("completed", "done", "cancelled", "canceled")


class Task(NamedTuple):
    text: str
    is_closed: bool


def plan(message: Message) -> list[Task] | None:
    """The last list that a message sets. One that was emptied is [], and no list is None."""
    lists = (_tasks(call) for call in reversed(message.tool_calls))
    return next((tasks for tasks in lists if tasks is not None), None)


def _tasks(call: ToolCall) -> list[Task] | None:
    field = TOOLS.get(call["function"]["name"].lower().rpartition(".")[2])
    arguments = transcript.parse_json(call["function"]["arguments"]) if field else None
    if not isinstance(arguments, dict) or not isinstance(listed := arguments.get(field), list):
        return None
    return [task for entry in listed if isinstance(entry, dict) and (task := _task(entry))]


def _task(entry: dict[str, object]) -> Task | None:
    texts = (entry.get(field) for field in _TEXT_FIELDS)
    text = next((" ".join(mend(text).split()) for text in texts if isinstance(text, str)), "")
    status = str(entry.get("status")).lower()
    return Task(text + " (in progress)" * (status == "in_progress"), status in _CLOSED) if text else None
