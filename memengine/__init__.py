"""Local memory for LLM agents: state summaries first, the word-for-word archive as a fallback.

Only the names in `__all__` are public. They load on first use, so that `memengine.embed` runs where
pydantic and Chroma are not installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from memengine.errors import (
    BudgetTooSmallError,
    ClusterError,
    ConflictError,
    EmbedderError,
    EmbedderMismatchError,
    FlushTimeoutError,
    FormatError,
    InvalidInputError,
    LLMError,
    MemengineError,
    NotFoundError,
    SettingsError,
    StoreError,
    SummaryError,
)

if TYPE_CHECKING:
    from memengine.asynchronous import AsyncMailbox, AsyncMemory
    from memengine.embed import Embedder
    from memengine.facts.briefing import Briefing
    from memengine.memory import Memory
    from memengine.model.message import Message
    from memengine.model.results import (
        AddResult,
        Answer,
        Considered,
        Coverage,
        Diagnosis,
        Explanation,
        Fact,
        FileReport,
        Finding,
        Hit,
        IngestResult,
        Item,
        MailboxStatus,
        Pending,
        Problem,
        Recall,
        SessionInfo,
        Stats,
        Summary,
        Tombstone,
        Usage,
    )
    from memengine.recall.check import CoverageCheck, Shown
    from memengine.summarize.blocks import Block, Summarizer
    from memengine.window.mailbox import Mailbox

__all__ = [  # noqa: RUF022
    "Memory",
    "Mailbox",
    "AsyncMemory",
    "AsyncMailbox",
    # Data and results
    "Message",
    "Summary",
    "Item",
    "Recall",
    "Coverage",
    "Explanation",
    "Considered",
    "Fact",
    "Hit",
    "Answer",
    "Briefing",
    "AddResult",
    "IngestResult",
    "FileReport",
    "Problem",
    "SessionInfo",
    "Stats",
    "Pending",
    "Diagnosis",
    "Finding",
    "Usage",
    "Tombstone",
    "MailboxStatus",
    # Parts of your own
    "Embedder",
    "Summarizer",
    "Block",
    "CoverageCheck",
    "Shown",
    # Errors
    "MemengineError",
    "InvalidInputError",
    "SettingsError",
    "FormatError",
    "ConflictError",
    "NotFoundError",
    "StoreError",
    "EmbedderError",
    "EmbedderMismatchError",
    "SummaryError",
    "LLMError",
    "ClusterError",
    "BudgetTooSmallError",
    "FlushTimeoutError",
]

_HOMES = {
    "Memory": "memory",
    "Mailbox": "window.mailbox",
    "AsyncMemory": "asynchronous",
    "AsyncMailbox": "asynchronous",
    "Briefing": "facts.briefing",
    "Message": "model.message",
    "Embedder": "embed",
    "Summarizer": "summarize.blocks",
    "Block": "summarize.blocks",
    "CoverageCheck": "recall.check",
    "Shown": "recall.check",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'memengine' has no attribute {name!r}")
    return getattr(import_module(f"memengine.{_HOMES.get(name, 'model.results')}"), name)


def __dir__() -> list[str]:
    return __all__
