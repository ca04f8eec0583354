"""Hits as a model is shown them when it can follow them up: each with its date, speaker and id."""

from collections.abc import Sequence

from memengine import transcript
from memengine.agent.pages import Entry
from memengine.models import Hit


def entries(hits: Sequence[Hit]) -> list[Entry]:
    return [_entry(hit, label) for hit, label in zip(hits, transcript.citations(hits), strict=True)]


def _entry(hit: Hit, label: str) -> Entry:
    stamp = f" (summary {hit.stamp})" if hit.stamp else ""
    return Entry(label + transcript.kind_tag(hit.kind) + stamp, transcript.anchored(hit.text, hit.timestamp))
