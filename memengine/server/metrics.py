"""Prometheus metrics. No label holds a namespace's name, or anything else that a client chose."""

from collections.abc import Callable
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from memengine.memory import Memory
from memengine.model.results import Recall, Status

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_TOKENS = (0, 125, 250, 500, 1_000, 2_000, 4_000)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        ours: dict[str, Any] = {"namespace": "memengine", "registry": self._registry}
        self.requests = Counter("requests", "Requests that were answered.", ["route", "status"], **ours)
        self.seconds = Histogram("request_seconds", "Until a reply begins.", ["route"], buckets=_SECONDS, **ours)
        self.in_flight = Gauge("requests_in_flight", "Requests that are being served.", **ours)
        self.memory_failures = Counter("proxy_memory_failures", "Steps of the proxy that memory failed in.", **ours)
        self._tokens = Histogram("recall_tokens", "Tokens that recalls returned.", buckets=_TOKENS, **ours)
        self._backlog = Gauge("backlog", "Messages and items that wait, in all namespaces.", ["stage"], **ours)
        self._fallback_rate = Gauge("fallback_rate", "The share of recalls that searched the archive.", **ours)
        recalls = Counter("recalls", "Recalls by their result's status.", ["status"], **ours)
        self._recalls = {status: recalls.labels(status) for status in get_args(Status)}

    def count(self, recall: Recall) -> Recall:
        self._recalls[recall.status].inc()
        self._tokens.observe(recall.tokens)
        return recall

    def text(self, memory: Memory) -> bytes:
        for stage, waiting in memory.pending():
            self._backlog.labels(stage).set(waiting)
        counts = {
            status: self._registry.get_sample_value("memengine_recalls_total", {"status": status}) or 0
            for status in self._recalls
        }
        self._fallback_rate.set((counts["recalled"] + counts["not_found"]) / max(sum(counts.values()), 1))
        return generate_latest(self._registry)


class MeteredMemory(Memory):
    """Its recalls are counted, whether REST, MCP, `ask` or the proxy made them."""

    on_recall: Callable[[Recall], Recall]

    def recall(self, query: str, **keywords: Any) -> Recall:
        return self.on_recall(super().recall(query, **keywords))
