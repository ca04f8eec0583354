"""Results as HTML, for Jupyter. All that comes from a store is escaped."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from memengine.model import rendering
from memengine.model.comparison import Passage, compare
from memengine.model.message import Message
from memengine.model.results import Recall, Summary
from memengine.text.terms import terms

if TYPE_CHECKING:
    from memengine.memory import Memory

_MAX_DROPPED = 200  # terms that are listed
_MAX_LABEL_LENGTH = 24  # characters
_CELL = "text-align:left;vertical-align:top;white-space:pre-wrap;overflow-wrap:break-word"
# Translucent, to suit light and dark themes alike.
_DROPPED = "background:rgba(213,94,0,.2);color:inherit"
_LOST = "text-decoration:underline"


@dataclass(frozen=True)
class Beside:
    """A summary and its source. Jupyter shows it as a table, and `html` is the same for elsewhere."""

    html: str

    def _repr_html_(self) -> str:
        return self.html


def recall_html(recall: Recall) -> str:
    route = "the archive was searched" if recall.fallback else "summaries only"
    figures = f"{route} · {recall.tokens:,} tokens · coverage score {recall.coverage.score:.2f}"
    rows = (
        [
            hit.tier,
            f"{hit.score:.2f}",
            hit.session,
            rendering.day_of(hit.timestamp),
            hit.speaker,
            rendering.hit_text(hit),
        ]
        for hit in recall.hits
    )
    return _panel(
        f"<p><b>{recall.status}</b> · {figures}<br>{escape(recall.reason)}</p>",
        _table(["Tier", "Score", "Session", "Date", "Speaker", "Text"], (map(escape, row) for row in rows)),
        _details("The text for the prompt", recall.text),
    )


def summary_html(summary: Summary) -> str:
    rows = (
        [item.kind, rendering.day_of(item.timestamp), item.speaker, item.text, ", ".join(item.message_ids)]
        for item in summary.items
    )
    dropped = ", ".join(summary.dropped[:_MAX_DROPPED]) + (", …" if len(summary.dropped) > _MAX_DROPPED else "")
    return _panel(
        _heading(summary),
        _table(["Kind", "Date", "Speaker", "Statement", "Messages"], (map(escape, row) for row in rows)),
        _details(f"{len(summary.dropped):,} dropped terms", dropped),
    )


def beside_source(memory: "Memory", summary: Summary) -> Beside:
    """Each message of a summary's block next to the items that it gave, with what was dropped marked."""
    key = (
        f'<p><mark style="{_DROPPED}">Shaded</mark> sentences were dropped. '
        f'<span style="{_LOST}">Underlined</span> words are nowhere in the summary.</p>'
    )
    rows = (_compared(message, summary) for message in memory.expand(summary.stamp))
    return Beside(_panel(_heading(summary), key, _table(["Speaker", "Message", "In the summary"], rows)))


def _compared(message: Message, summary: Summary) -> list[str]:
    row, lost = compare(message, summary), set(summary.dropped)
    marked = "".join(_marked(passage, lost) for passage in row.passages)
    return [escape(row.speaker), marked, escape("\n".join(item.text for item in row.items))]


def _marked(passage: Passage, lost: set[str]) -> str:
    words = "".join(_word(word, lost) for word in re.split(r"(\s+)", passage.text))
    return f'<mark style="{_DROPPED}">{words}</mark>' if passage.dropped else words


def _word(word: str, lost: set[str]) -> str:
    return escape(word) if lost.isdisjoint(terms(word)) else f'<span style="{_LOST}">{escape(word)}</span>'


def _heading(summary: Summary) -> str:
    title = "Summary" if summary.generation == 1 else "Fold"
    size = f"{len(summary.message_ids):,} messages, {summary.source_tokens:,} → {summary.tokens:,} tokens"
    return f"<p><b>{title}</b> {escape(' · '.join([summary.stamp, summary.session, size, summary.summarizer]))}</p>"


def _table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """The cells are HTML already. With no rows there is no table."""
    head = "".join(f'<th style="text-align:left">{heading}</th>' for heading in headings)
    body = "".join("<tr>" + "".join(map(_cell, row)) + "</tr>" for row in rows)
    return body and f'<table style="table-layout:auto"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _cell(html: str) -> str:
    """A date or a name is not broken at its hyphens."""
    is_label = len(html) <= _MAX_LABEL_LENGTH and len(html.split()) == 1
    return f'<td style="{_CELL}{";white-space:nowrap" * is_label}">{html}</td>'


def _details(label: str, text: str) -> str:
    return text and f'<details><summary>{label}</summary><pre style="{_CELL}">{escape(text)}</pre></details>'


def _panel(*parts: str) -> str:
    # Without these classes, Jupyter sets what lies between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
