"""Detecting a file's format and reading it."""

from pathlib import Path

from memengine.errors import FormatError
from memengine.formats import locomo, openai_chat
from memengine.formats.conversation import Conversation
from memengine.formats.files import read_records

FORMATS = (locomo, openai_chat)
"""The first that recognises a file reads it."""


def read_file(path: Path) -> tuple[list[Conversation], list[str]]:
    """A file's conversations, and what was wrong with it without stopping them being read."""
    records, problems = read_records(path)
    reader = next((module for module in FORMATS if module.recognises(records)), None)
    if records and reader is None:
        raise FormatError(
            'its format is not one that memengine reads. Give OpenAI-style messages ({"role", "content"}) '
            "as JSON or JSON Lines, or a LoCoMo file."
        )
    conversations = [found for found in reader.read(records) if found.records] if reader else []
    if not conversations:
        raise FormatError("it holds no messages. Check that it is the right file, and was saved whole.")
    return conversations, problems
