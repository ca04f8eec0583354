"""Summaries, and the results that `Memory` returns."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from memengine.model.message import Role

Tier = Literal["summaries", "archive"]
Mode = Literal["auto", "summaries", "archive"]
Status = Literal["covered", "recalled", "not_found", "uncovered"]
Kind = Literal[
    "goal",
    "fact",
    "decision",
    "rejected",
    "constraint",
    "error",
    "fix",
    "file",
    "open",
    "profile",
    "preference",
    "instruction",
]
Stage = Literal["excerpt", "envelope", "fold", "eviction"]

Progress = Callable[[str, int, int], None]
"""Told a stage's name, how much of it is done, and its total."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, json_schema_serialization_defaults_required=True
    )


class Item(Model):
    """One statement of a summary. A summariser gives the first three fields; the engine adds the rest."""

    kind: Kind = "fact"
    text: str
    message_ids: list[str]
    speaker: str = ""
    timestamp: datetime | None = None


class Summary(Model):
    """The state after a block of messages (generation 1), or a fold of adjacent ones (generation 2)."""

    stamp: str
    session: str
    generation: int
    text: str
    """All of the summary that a model can be shown."""
    items: list[Item]
    message_ids: list[str]
    """The whole block, whether or not an item drew on a message."""
    dropped: list[str]
    """The search terms of the block that no item holds."""
    summarizer: str
    tokens: int
    source_tokens: int
    lineage: list[str] = Field(default_factory=list)
    """The stamps of the first-generation summaries that a fold covers."""

    def _repr_html_(self) -> str:
        from memengine.model.html import summary_html

        return summary_html(self)


class Tombstone(Model):
    """The record that something left a session's window."""

    number: int
    """Its place in the mailbox, from 1. A number is never used twice."""
    stage: Stage
    stamp: str | None
    """None for an excerpt, and for messages that left before their block had a summary."""
    message_ids: list[str]
    text: str
    """What left and how to recall it, as a model is told."""
    read: bool


class MailboxStatus(Model):
    total: int
    unread: int


class Hit(Model):
    """A message, its relevant lines if it is long, or an item of a summary."""

    text: str
    speaker: str
    role: Role
    session: str
    message_ids: list[str]
    tier: Tier
    score: float
    timestamp: datetime | None
    stamp: str | None = None
    """The summary that an item belongs to."""
    kind: Kind | None = None
    file: str | None = None
    """The name of the document that it is from."""
    headings: list[str] = Field(default_factory=list)
    """Those that it stands under there, outermost first. In a PDF, its page."""
    outdated: bool = False
    """Whether a later statement replaced or withdrew it; of a message, the part that bears most on the question."""
    outdated_parts: list[str] = Field(default_factory=list)
    """If some of a message is outdated and some is not, the former."""


class Fact(Model):
    """One statement that memory holds: an item of a summary, or a sentence that was worth keeping."""

    id: str
    text: str
    kind: Kind
    speaker: str
    session: str
    message_ids: list[str]
    timestamp: datetime | None
    outdated: bool = False
    replaced_by: str | None = None
    """The id of the fact that replaced, withdrew or finished it."""
    pinned: bool = False


class Coverage(Model):
    """Whether the summaries answer a question."""

    passed: bool
    score: float = Field(ge=0, le=1)
    missing: list[str]
    """The parts of the question that are not covered."""
    reason: str
    scores: list[float] = Field(default_factory=list)
    """One for each thing that the question asks about. It is 0 where a rule fails it at any threshold."""


class Considered(Model):
    """An entry that a recall ranked."""

    hit: Hit
    """With the beginning of its text."""
    chance: float
    """That it is the one of its tier with the answer."""
    signals: dict[str, float]
    left_out: str | None
    """Why it is not shown, unless it is."""


class Explanation(Model):
    features: list[dict[str, float]]
    """What the coverage check weighed, for each thing that is asked about. Empty where a rule decided."""
    candidates: list[Considered]
    """The best of each tier that was searched, and last, with no signals, those that are shown for their facts."""

    def why(self, message_id: str, *, session: str | None = None) -> str:
        """Why a message is shown or left out."""
        own = [c for c in self.candidates if message_id in c.hit.message_ids and session in (None, c.hit.session)]
        if own:
            return "It is shown." if any(not each.left_out for each in own) else str(own[0].left_out)
        if any(each.hit.tier == "archive" for each in self.candidates):
            return "It is not among the best matches, or a filter left it out."
        return "The archive was not ranked, and no item of it is among the best of the summaries."


class Recall(Model):
    text: str
    """Ready for a prompt, and never over `max_tokens`. Empty when there are no hits."""
    status: Status
    fallback: bool
    """Whether the archive was searched."""
    reason: str
    """Why it was or was not."""
    coverage: Coverage
    hits: list[Hit]
    """What `text` holds, best first."""
    order: list[int] = Field(default_factory=list)
    """The indexes of `hits` in the order of `text`: by days, and within a day as it was said."""
    tokens: int
    explanation: Explanation | None = None
    """With `explain=True`."""

    def _repr_html_(self) -> str:
        from memengine.model.html import recall_html

        return recall_html(self)


class Answer(Model):
    text: str
    known: bool
    """False only after both the summaries and the archive were searched."""
    citations: list[Hit]
    """The hits that the answer rests on, each with its session and message ids. Never empty if `known`."""
    recall: Recall
    """The last one made."""


class AddResult(Model):
    ids: list[str]
    added: int
    skipped: int
    redacted: int = 0
    """Credentials that were replaced in the added messages. One counts once in each message."""


class Problem(Model):
    """Something that `ingest` could not take. The rest was taken."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


PASSED_OVER = "passed over"


class FileReport(Model):
    """What `ingest` made of one file."""

    path: str
    format: str | None
    """None if it was not recognised; "passed over" for the pictures and account files of an export."""
    sessions: list[str]
    added: int
    skipped: int
    unchanged: bool
    """Whether it was known from an earlier import, and so not parsed."""


class IngestResult(Model):
    sessions: list[str]
    added: int
    skipped: int
    problems: list[Problem]
    files: list[FileReport] = Field(default_factory=list)
    redacted: int = 0
    """Credentials that were replaced in the added messages. One counts once in each message."""
    forgotten: int = 0
    """Messages that were left out because they had been forgotten. They count as skipped, too."""
    corrected: int = 0
    """Stored messages that were removed or replaced: the file has undone them, or an earlier release misread them."""
    outdated: int = 0
    """Stored sections that their document no longer has."""
    namespaces: list[str] = Field(default_factory=list)
    """Those that the sessions are in: the caller's, those of mem0's users, and with `by_project` the projects'."""


class SessionInfo(Model):
    name: str
    messages: int
    first: datetime | None
    """The earliest time of its messages. None if all are undated."""
    last: datetime | None
    source: str | None
    """The file that it was first read from."""
    title: str | None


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


class Pending(Model):
    summary: int
    """Messages that no summary covers yet. A session's last block waits until it is full, or for a `flush`."""
    embedding: int
    """Messages and items that have no vector yet."""


class Stats(Model):
    """The size and state of one namespace."""

    store: str
    namespace: str
    embedder: str
    summary_ratio: float
    sessions: int
    messages: int
    summaries: int
    vectors: int
    summarized_tokens: int
    """The size of the messages that have a summary."""
    summary_tokens: int
    pending_summary: int
    """Messages that no summary covers yet."""
    pending_embedding: int
    """Messages and items that have no vector yet."""
    llm_usage: Usage


class Finding(Model):
    part: Literal["archive", "summaries", "tombstones", "keywords", "vectors", "chroma"]
    message: str

    def __str__(self) -> str:
        return f"{self.part}: {self.message}"


class Diagnosis(Model):
    """The state of a whole store; after a repair, the state that it left."""

    damage: list[Finding]
    pending: list[Finding]
    """Work that is not done yet, as after any `add` or kill. It is not damage."""
    repaired: list[Finding] = Field(default_factory=list)
    failures: list[str] = Field(default_factory=list)
    """Why some of a repair could not be done."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.damage and not self.failures
