"""The store's facts about itself and its namespaces: settings, versions and LLM usage."""

import hashlib
import json
from collections import Counter
from typing import Any

from memengine.model.results import Usage
from memengine.store.rows import Version
from memengine.store.sql import Queries


class Meta(Queries):
    def get(self, key: str, default: Any = None) -> Any:
        found = self.text(key)
        return default if found is None else json.loads(found)

    def text(self, key: str) -> str | None:
        """The value as JSON, which is cheap to compare."""
        row = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return str(row["value"]) if row else None

    def put(self, key: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def remove(self, key: str) -> None:
        self._db.execute("DELETE FROM meta WHERE key = ?", (key,))

    def keys(self, prefix: str) -> list[str]:
        return [
            row["key"]
            for row in self._db.execute("SELECT key FROM meta WHERE key BETWEEN ? AND ?", (prefix, f"{prefix}~"))
        ]

    def version(self, namespace: str) -> Version:
        row = self._db.execute(
            "SELECT key, revision, additions FROM namespaces WHERE name = ?", (namespace,)
        ).fetchone()
        return Version(*row) if row else Version()

    def note_change(self, namespace: int | None) -> None:
        """Rows of a namespace, or with None of any, were removed or changed."""
        condition, values = ("", ()) if namespace is None else ("WHERE key = ?", (namespace,))
        self._db.execute(f"UPDATE namespaces SET revision = revision + 1 {condition}", values)

    def note_addition(self, namespace: int) -> None:
        self._db.execute("UPDATE namespaces SET additions = additions + 1 WHERE key = ?", (namespace,))

    def usage(self, namespace: str) -> Usage:
        return Usage(**self.get(_usage_key(namespace), {}))

    def add_usage(self, namespace: str, more: Usage) -> None:
        total = Counter(self.usage(namespace).model_dump())
        total.update(more.model_dump())
        self.put(_usage_key(namespace), total)


def _usage_key(namespace: str) -> str:
    # Spending outlives a forgotten namespace, and its name must not.
    return f"llm_usage:{hashlib.sha256(namespace.encode()).hexdigest()}"
