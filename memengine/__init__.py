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
    from memengine.briefing import Briefing
    from memengine.compress.blocks import Block, Summarizer
    from memengine.doctor import Diagnosis, Finding
    from memengine.embed import Embedder
    from memengine.mailbox import Mailbox
    from memengine.memory import Memory
    from memengine.message import Message
    from memengine.models import (
        AddResult,
        Answer,
        Coverage,
        FileReport,
        Hit,
        IngestResult,
        Item,
        MailboxStatus,
        Problem,
        Recall,
        Stats,
        Summary,
        Tombstone,
        Usage,
    )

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
    "Hit",
    "Answer",
    "Briefing",
    "AddResult",
    "IngestResult",
    "FileReport",
    "Problem",
    "Stats",
    "Diagnosis",
    "Finding",
    "Usage",
    "Tombstone",
    "MailboxStatus",
    # Parts of your own
    "Embedder",
    "Summarizer",
    "Block",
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
    "Mailbox": "mailbox",
    "AsyncMemory": "asynchronous",
    "AsyncMailbox": "asynchronous",
    "Briefing": "briefing",
    "Diagnosis": "doctor",
    "Finding": "doctor",
    "Message": "message",
    "Embedder": "embed",
    "Summarizer": "compress.blocks",
    "Block": "compress.blocks",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'memengine' has no attribute {name!r}")
    return getattr(import_module(f"memengine.{_HOMES.get(name, 'models')}"), name)


def __dir__() -> list[str]:
    return __all__
