"""Recording what is spent on an LLM, and holding it to the cap."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from memengine.errors import LLMError
from memengine.models import Usage
from memengine.store import usage
from memengine.store.database import Database


class Meter:
    def __init__(self, database: Database, cap: int | None) -> None:
        self._database, self._cap = database, cap
        self._settled = threading.Condition()
        self._in_flight: Counter[str] = Counter()

    def record(self, namespace: str, more: Usage) -> None:
        with self._database.write() as db:
            usage.add(db, namespace, more)

    @contextmanager
    def reserve(self, namespace: str, tokens: int) -> Iterator[None]:
        """Admit a request that may cost `tokens`. It waits while those in flight could reach the cap."""
        with self._settled:
            self._settled.wait_for(lambda: self._left(namespace) > self._in_flight[namespace])
            self._in_flight[namespace] += tokens
        try:
            yield
        finally:
            with self._settled:
                self._in_flight[namespace] -= tokens
                self._settled.notify_all()

    def _left(self, namespace: str) -> float:
        if self._cap is None:
            return float("inf")
        with self._database.read() as db:
            used = usage.read(db, namespace)
        if (spent := used.prompt_tokens + used.completion_tokens) >= self._cap:
            raise LLMError(
                f"The namespace {namespace!r} has spent {spent} LLM tokens, and llm_token_cap is {self._cap}. "
                "Raise the cap to go on; `recall` needs no LLM."
            )
        return self._cap - spent
