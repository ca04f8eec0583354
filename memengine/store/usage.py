"""What each namespace has asked of an LLM."""

import hashlib
from collections import Counter

from memengine.models import Model
from memengine.store.database import Connection, get_meta, set_meta


class Usage(Model):
    """A namespace's use of LLMs since its store was made."""

    requests: int = 0
    """Those that failed and were sent again count each time."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    rejected: int = 0
    """Replies that were thrown away: malformed, cut short, or failing a check."""
    fallbacks: int = 0
    """Blocks that the default summariser took over."""


def read(db: Connection, namespace: str) -> Usage:
    return Usage(**get_meta(db, _key(namespace), {}))


def add(db: Connection, namespace: str, more: Usage) -> None:
    total = Counter(read(db, namespace).model_dump())
    total.update(more.model_dump())
    set_meta(db, _key(namespace), total)


def _key(namespace: str) -> str:
    # Spending outlives a forgotten namespace, and its name must not.
    return f"llm_usage:{hashlib.sha256(namespace.encode()).hexdigest()}"
