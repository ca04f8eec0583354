"""Results go to standard output; progress and errors to standard error. Stored text is never markup."""

import json
import logging
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from pydantic_core import to_jsonable_python
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memengine.model import rendering
from memengine.model.message import Message
from memengine.model.results import Hit, Progress, Recall
from memengine.text.credentials import redacted

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOG_SECONDS = 30
_STATUS_STYLES = {"covered": "green", "recalled": "cyan", "uncovered": "yellow", "not_found": "red"}


def plain(text: str, style: str = "") -> Text:
    """Text that a terminal shows rather than obeys."""
    visible = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    return Text(visible, style)


class WarningFormatter(logging.Formatter):
    """A warning may quote a server, a model or a file."""

    def format(self, record: logging.LogRecord) -> str:
        return f"{record.levelname.lower()}: {plain(redacted(super().format(record))).plain}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def say(*parts: Text | str) -> None:
    Console(soft_wrap=True).print(*(plain(part) if isinstance(part, str) else part for part in parts))


def fail(message: str) -> None:
    Console(stderr=True, soft_wrap=True).print(plain("error:", "bold red"), plain(redacted(message)))


def print_json(value: object) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def print_json_line(spelt: str) -> None:
    print(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", spelt), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, show_header=any(headings))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(plain(str(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=1000)).print(table)


def print_status(result: Recall) -> None:
    say(plain(f"{result.status}:", f"bold {_STATUS_STYLES[result.status]}"), result.reason)


def print_hits(hits: Sequence[Hit], *, scores: bool) -> None:
    for hit in hits:
        print_hit(hit, *[f"score {hit.score:.2f}"] * scores)


def print_hit(hit: Hit, *notes: str, style: str = "") -> None:
    source = [
        rendering.place_of(hit) if hit.file else hit.session,
        ", ".join(hit.message_ids),
        *([f"summary {hit.stamp}"] if hit.stamp else []),
        *notes,
    ]
    text = rendering.line(hit.speaker, hit.text + rendering.outdated_note(hit), hit.kind)
    _print_turn(hit.timestamp, source, text, style)


def print_messages(session: str, messages: Sequence[Message], marked: str | None = None) -> None:
    for message in messages:
        calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.tool_calls]
        said = "\n".join(filter(None, [message.content, *calls]))
        style = "bold" if message.id == marked else ""
        _print_turn(message.timestamp, [session, message.id], f"{rendering.speaker(message)}: {said}", style)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, made when the stage first reports."""
    columns = [bars.TextColumn("{task.description:<11}"), bars.BarColumn(), bars.MofNCompleteColumn()]
    tasks: dict[str, bars.TaskID] = {}
    timer = bars.TimeRemainingColumn(elapsed_when_finished=True)
    display = bars.Progress(*columns, timer, console=Console(stderr=True), redirect_stdout=False)
    logged_at = time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal logged_at
        if stage not in tasks:
            display.start()
            tasks[stage] = display.add_task(stage)
        display.update(tasks[stage], completed=done, total=total)
        if not display.console.is_terminal and time.monotonic() - logged_at >= _LOG_SECONDS:  # a file gets no live bar
            display.console.print(display.make_tasks_table(task for task in display.tasks if not task.finished))
            logged_at = time.monotonic()

    try:
        yield report
    finally:
        if tasks:
            display.stop()


def _print_turn(timestamp: datetime | None, source: Sequence[str], text: str, style: str = "") -> None:
    say()
    say(plain("  ".join([f"{timestamp:%Y-%m-%d %H:%M}" if timestamp else "undated", *source]), "dim"))
    say(plain(text, style))
