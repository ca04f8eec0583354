"""Detecting a file's format and reading it."""

from collections.abc import Iterator

from memengine.errors import FormatError, InvalidInputError
from memengine.ingest import unread
from memengine.ingest.conversation import Checked, Conversation, Found, Turning, check
from memengine.ingest.formats import (
    aider,
    chatgpt,
    claude_ai,
    claude_code,
    cline,
    codex,
    copilot_chat,
    cursor,
    cursor_markdown,
    cursor_text,
    dialogue,
    discord,
    discord_text,
    document,
    gemini_cli,
    librechat,
    locomo,
    mem0,
    native,
    open_webui,
    openai_chat,
    opencode,
    rich_document,
    role_message,
    sharegpt,
    slack,
    specstory,
    table,
    telegram,
    webvtt,
)
from memengine.ingest.records import Records, is_json
from memengine.ingest.sources import Source
from memengine.ingest.text_file import TextFile
from memengine.model.results import PASSED_OVER
from memengine.text.dates import DateOrder

JSON_FORMATS = (
    *(native, locomo, mem0),
    *(gemini_cli, claude_code, codex, cursor, opencode, copilot_chat),
    *(chatgpt, claude_ai, open_webui, librechat, discord, slack, telegram),
    *(cline, sharegpt, role_message, openai_chat),
)
"""Each has a `NAME`, `recognises(value)` and `read(records)`. The first that recognises a record reads the file."""

LOG_FORMATS = (claude_code, codex, cursor, slack)
"""These have `read(records, source)`, since their path or other files bear on them."""

CODING_LOGS = {each.NAME for each in (claude_code, codex, gemini_cli, cursor, opencode)}
"""Their messages may name the folder that the agent worked in."""

_MARKED_TEXT_FORMATS = (webvtt, discord_text, aider, specstory, cursor_markdown, cursor_text)
TEXT_FORMATS = (*_MARKED_TEXT_FORMATS, table, dialogue, document)
"""Likewise, with `recognises(file)` and `read(file)`."""

ONCE_MISREAD = {each.NAME for each in (*_MARKED_TEXT_FORMATS, dialogue)}
"""An earlier release may have taken such a file for a document, or for a dialogue with other turns."""

VERSION = 3
"""Raise it when a reader finds more than it did, so that unchanged files are read once more."""

_UNKNOWN = (
    'its format is not one that memengine reads. Give messages ({"role", "content"}) as JSON, JSON Lines or CSV, '
    "a chat product's export, or a document as text, Markdown, PDF, HTML or DOCX."
)


class Reader:
    """Yields each conversation of a file with its number, and what was wrong with the rest."""

    def __init__(self, source: Source, date_order: DateOrder | None, after: Turning | None = None) -> None:
        self._source, self._after = source, after
        self._date_order = date_order
        self.format: str | None = None
        """Known once something has been yielded."""

    def __iter__(self) -> Iterator[tuple[int, Checked] | str]:
        is_empty = True
        try:
            for outcome in self._checked():
                is_empty = False
                yield outcome
        except FormatError as error:
            yield str(error)
        else:
            if is_empty and self._source.is_optional:
                self.format = PASSED_OVER
            elif is_empty:
                yield "it holds no messages. Check that it is the right file, and was saved whole."

    def _checked(self) -> Iterator[tuple[int, Checked] | str]:
        number = 0
        for found in self._found():
            if isinstance(found, str):
                yield found
            elif found.records:
                number += 1
                try:
                    checked = check(found, self._date_order, self._after)
                except InvalidInputError as error:
                    yield f"{error} None of that conversation was added."
                    continue
                found.records.clear()  # the format still holds it, and it may be as large as the file
                self._note_dialect(checked)
                yield from checked.problems
                if checked.pieces or checked.undone:
                    yield number, checked

    def _note_dialect(self, checked: Checked) -> None:
        if self.format == openai_chat.NAME:
            self.format = next((piece.dialect for piece in checked.pieces if piece.dialect), self.format)

    def _found(self) -> Iterator[Found]:
        if kind := rich_document.kind_of(self._source):
            self.format = document.NAME
            yield from rich_document.read(self._source, kind)
            return
        unread.refuse(self._source)
        file = TextFile(self._source)
        if is_json(file):
            yield from self._from_json(Records(file))
            return
        if not file.head.strip() and not file.whole.strip():
            return
        file.require_prose(file.head)
        formats = (*_MARKED_TEXT_FORMATS, document) if self._source.is_document else TEXT_FORMATS
        if (chosen := next((each for each in formats if each.recognises(file)), None)) is None:
            raise FormatError(_UNKNOWN)
        self.format = chosen.NAME
        yield from chosen.read(file)

    def _from_json(self, records: Records) -> Iterator[Found]:
        chosen, has_records = None, False
        for record in records:
            has_records = True
            if chosen := next((each for each in JSON_FORMATS if each.recognises(record.value)), None):
                break
        if chosen is None:
            if records.bad_lines:
                yield records.bad_lines[0]
            elif has_records and not self._source.is_optional:
                yield _UNKNOWN
            return
        self.format = chosen.NAME
        is_spoilt = False
        for found in chosen.read(records, self._source) if chosen in LOG_FORMATS else chosen.read(records):
            if isinstance(found, Conversation) and found.is_loose and records.bad_lines:
                is_spoilt = True
            else:
                yield found
        outcome = "None of the file's single messages was added." if is_spoilt else "It was left out."
        yield from (f"{cause} {outcome}" for cause in records.bad_lines)
        if records.unfinished:
            yield records.unfinished
