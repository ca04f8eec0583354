"""The state of each window: one for a session and a budget."""

from typing import Any

from pydantic import Field

from memengine.models import Model
from memengine.store.database import Connection
from memengine.store.rows import Session


class WindowState(Model):
    """What the last compression decided. Every position is a message's key."""

    start: int = 0
    """Messages from here on are in the window."""
    request: int | None = None
    """The request that stays although it lies before `start`."""
    preamble: str = ""
    excerpts: dict[int, dict[str, Any]] = Field(default_factory=dict)
    """Chat messages that are shown in place of oversized ones."""
    settled: int = 0
    """Everything before this has been evicted, and has all of its tombstones."""


def load(db: Connection, session: Session, budget: int) -> WindowState:
    row = db.execute("SELECT state FROM windows WHERE session = ? AND budget = ?", (session.key, budget)).fetchone()
    return WindowState.model_validate_json(row["state"]) if row else WindowState()


def save(db: Connection, session: Session, budget: int, state: WindowState) -> None:
    db.execute("INSERT OR REPLACE INTO windows VALUES (?, ?, ?)", (session.key, budget, state.model_dump_json()))


def remove(db: Connection, session: Session) -> None:
    db.execute("DELETE FROM windows WHERE session = ?", (session.key,))
