"""Taking blocks through budget, summariser, validation and commit."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, tee
from typing import Protocol

from memengine import transcript
from memengine.compress import blocks
from memengine.compress.blocks import Block, Summarizer
from memengine.compress.validate import validate
from memengine.errors import SummaryError
from memengine.models import Item, Summary
from memengine.store import archive, summaries
from memengine.store.database import Connection, Database, revision
from memengine.store.rows import Session, Stored
from memengine.text.budget import TokenCounter
from memengine.text.terms import terms
from memengine.worker import in_thread

FLOOR_TOKENS = 64
"""What a session's summaries may take together, however short it is."""


class FirstChoice(Protocol):
    """A summariser that is tried before the usual one, and may give up."""

    name: str

    def wants(self, block: Block) -> bool: ...

    def summarize(self, block: Block, namespace: str) -> Sequence[Item] | None: ...


@dataclass(frozen=True)
class _Job:
    session: Session
    stored: list[Stored]
    block: Block
    source_tokens: int
    share: float


@dataclass(frozen=True)
class Compressor:
    database: Database
    summarizer: Summarizer
    ratio: float
    count: TokenCounter
    first_choice: FirstChoice | None = None
    concurrency: int = 1

    def compress_next(self, namespace: str, session: Session, *, finish: bool) -> int:
        """Summarise one block. Returns how many messages it held, or 0 if no block is ready."""
        outcome = self._round(namespace, [session], finish, most=1)[session]
        if isinstance(outcome, SummaryError):
            raise outcome
        return outcome

    def compress_round(
        self, namespace: str, sessions: Iterable[Session], *, finish: bool
    ) -> dict[Session, int | SummaryError]:
        """Summarise the first `concurrency` blocks of these sessions at once.

        Returns, for each session that it came to, how many messages were taken or why a block failed.
        """
        return self._round(namespace, sessions, finish, self.concurrency)

    def _round(
        self, namespace: str, sessions: Iterable[Session], finish: bool, most: int
    ) -> dict[Session, int | SummaryError]:
        taken: dict[Session, int] = {}
        failed: dict[Session, SummaryError] = {}
        jobs: list[_Job] = []
        with self._turn():
            with self.database.read() as db:
                planned_at = revision(db)
                for session in sessions:
                    taken[session] = 0
                    jobs += islice(self._jobs(db, session, finish), most - len(jobs))
                    if len(jobs) == most:
                        break
            calls: list[Callable[[], Summary]] = [partial(self._summary, namespace, job) for job in jobs]
            results = [in_thread(call).result for call in calls] if len(calls) > 1 else calls
            for job, result in zip(jobs, results, strict=True):
                try:
                    summary = result()
                except SummaryError as error:
                    failed.setdefault(job.session, error)
                if job.session not in failed:  # a block's allowance counts on the shares of those before it
                    self._commit(job, summary, planned_at)
                    taken[job.session] += len(job.stored)
        return {**taken, **failed}

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """The sole right to summarise in this store.

        A file lock goes to whoever asks first after its release, which is the one who released it.
        Passing through a second lock lets a caller in between two rounds of a long import.
        """
        with ExitStack() as held:
            with self.database.lock("compress-queue"):
                held.enter_context(self.database.lock("compress"))
            yield

    def _jobs(self, db: Connection, session: Session, finish: bool) -> Iterator[_Job]:
        """The blocks that are ready, each budgeted as if those before it will spend all that they may."""
        run, fenced = archive.first_unsummarized_run(db, session)
        ledger = summaries.ledger(db, [session])
        while True:
            run, ahead = tee(run)
            if not (stored := blocks.next_block(ahead, self.count, finish=finish, fenced=fenced)):
                return
            run = islice(run, len(stored), None)
            messages = [each.message for each in stored]
            source_tokens = blocks.size(messages, self.count)
            share = self.ratio * source_tokens
            block = Block(messages, _allowance(ledger, share), self.count)
            yield _Job(session, stored, block, source_tokens, share)
            ledger = ledger._replace(share=ledger.share + share, tokens=ledger.tokens + block.max_tokens)

    def _summary(self, namespace: str, job: _Job) -> Summary:
        block, messages = job.block, job.block.messages
        written, author = self._write(namespace, job)
        items = block._attributed(written)
        text = transcript.summary_text(items)
        said = (term for message in messages for term in terms(transcript.body(message)))
        return Summary(
            stamp=stamp(namespace, job.session.name, messages[0].id, messages[-1].id, generation=1),
            session=job.session.name,
            generation=1,
            text=text,
            items=items,
            message_ids=[message.id for message in messages],
            dropped=sorted(set(said).difference(terms(text))),
            summarizer=author,
            tokens=block.size(items),
            source_tokens=job.source_tokens,
        )

    def _write(self, namespace: str, job: _Job) -> tuple[Sequence[Item], str]:
        """Checked items, and the name of the summariser that they come from."""
        block, first = job.block, self.first_choice
        name = str(getattr(self.summarizer, "name", type(self.summarizer).__qualname__))
        if first and first.wants(block):
            if (items := first.summarize(block, namespace)) is not None:
                with _blamed_on(first.name, job):
                    return validate(items, block), first.name
            name = f"{name} (fallback from {first.name})"
        with _blamed_on(name, job):
            return validate(self.summarizer.summarize(block), block) if block.max_tokens else [], name

    def _commit(self, job: _Job, summary: Summary, planned_at: int) -> None:
        with self.database.write() as db:
            summaries.commit(db, job.session, job.stored, summary, job.share)
            if revision(db) != planned_at:  # messages whose share it counted on may be forgotten by now
                restore_ratio(db, job.session)


@contextmanager
def _blamed_on(name: str, job: _Job) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"was rejected: {error}" if isinstance(error, SummaryError) else f"failed: {error!r}"
        raise SummaryError(
            f"The summary by {name!r} of messages {job.block.messages[0].id!r} to "
            f"{job.block.messages[-1].id!r} in session {job.session.name!r} {cause}. They stay in the archive; "
            "mend the summariser or use the default one, and flush again."
        ) from error


def stamp(namespace: str, session: str, first_id: str, last_id: str, *, generation: int) -> str:
    boundaries = json.dumps([namespace, session, first_id, last_id, generation])
    return "s" + hashlib.sha256(boundaries.encode()).hexdigest()[:11]


def restore_ratio(db: Connection, session: Session) -> None:
    """After messages were removed, take back the summaries that had spent those messages' share."""
    while (ledger := summaries.ledger(db, [session])).tokens > max(FLOOR_TOKENS, ledger.share):
        summaries.remove_most_overdrawn(db, session)


def _allowance(ledger: summaries.Ledger, share: float) -> int:
    """A block's share, and some of what earlier blocks of its session left unspent."""
    unspent = max(FLOOR_TOKENS, ledger.share + share) - ledger.tokens
    return max(0, int(min(unspent, max(FLOOR_TOKENS, 2 * share))))
