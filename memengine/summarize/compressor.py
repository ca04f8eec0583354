"""Finding the blocks that are ready, sharing them out to threads or processes, and committing their summaries."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice, tee
from typing import NamedTuple

from memengine.concurrency import no_fork
from memengine.errors import SummaryError
from memengine.index.analysis import analyse_message
from memengine.store import Session, Snapshot, Store, Stored
from memengine.summarize import blocks
from memengine.summarize.writer import FLOOR_TOKENS, SETTLED, Account, Analysed, Run, Writer, Written
from memengine.text.tokens import TokenCounter
from memengine.workers import HERE, MIN_MESSAGES, Threads, Workers, in_order

Outcomes = dict[Session, int | SummaryError]
"""For each session that a round came to, how many messages were taken, or why a block failed."""

_BULK_RUN_BLOCKS, _BLOCKS_A_WORKER = 16, 64
_TASK_BLOCKS = 8  # short runs go to a worker together, and are committed together
_MIN_RATIO_APART = 0.03  # below it, blocks have to save up for an item over more than a run


@dataclass(frozen=True)
class Spread:
    workers: Workers = HERE
    blocks_a_worker: int = 1
    """In a round. With no workers, a round has as many as a run."""
    run_blocks: int = 1
    """The most in a run. A session's blocks are budgeted one after another, so only whole runs are shared out."""
    runs_a_session: int | None = 1
    """In a round. With more than one, each is budgeted as if those before it will spend all that they may."""
    is_apart: bool = False
    """Instead, a run spends only its own share, so that the result does not depend on the number of workers."""
    is_quick: bool = False
    """A block takes less time than a commit may, and a fork can wait for it."""


ONE_BY_ONE = Spread()
QUICK = Spread(run_blocks=8, is_quick=True)


def on_threads(count: int) -> Spread:
    """For a summariser that waits for a server."""
    return Spread(Threads(count), runs_a_session=count) if count > 1 else ONE_BY_ONE


def in_bulk(workers: Workers, ratio: float, *, is_quick: bool) -> Spread:
    is_apart = is_quick and ratio >= _MIN_RATIO_APART
    return Spread(workers, _BLOCKS_A_WORKER, _BULK_RUN_BLOCKS, None if is_apart else 1, is_apart, is_quick)


class _Job(NamedTuple):
    session: Session
    run: Run


@dataclass(frozen=True)
class Compressor:
    store: Store
    writer: Writer
    usual: Spread = ONE_BY_ONE
    bulk: Spread | None = None
    """For a flush with a large backlog."""

    @property
    def count(self) -> TokenCounter:
        return self.writer.count

    @property
    def ratio(self) -> float:
        return self.writer.ratio

    def compress_next(self, namespace: str, session: Session, *, finish: bool) -> int:
        """Summarise one block. Returns how many messages it held, or 0 if no block is ready."""
        outcome = self._round(namespace, [session], finish, ONE_BY_ONE)[session]
        if isinstance(outcome, SummaryError):
            raise outcome
        return outcome

    def compress_round(self, namespace: str, sessions: Iterable[Session], *, finish: bool, backlog: int) -> Outcomes:
        """Summarise the first blocks of these sessions, which had `backlog` messages pending when the work began."""
        spread = self.bulk if self.bulk and finish and backlog >= MIN_MESSAGES else self.usual
        return self._round(namespace, list(sessions), finish, spread)

    def _round(self, namespace: str, sessions: Sequence[Session], finish: bool, spread: Spread) -> Outcomes:
        taken: dict[Session, int] = {}
        failed: dict[Session, SummaryError] = {}
        jobs: list[_Job] = []
        available = spread.blocks_a_worker * spread.workers.count or spread.run_blocks
        with summarizing_lock(self.store, sessions[0]):
            with self.store.read() as db:
                planned_at = db.meta.version(namespace).revision
                for session in sessions:
                    taken[session] = 0
                    for job in self._jobs(db, namespace, session, finish, spread):
                        jobs.append(job)
                        if (available := available - len(job.run.blocks)) <= 0:
                            break
                    if available <= 0:
                        break
            for own, results in in_order(spread.workers, self._tasks(jobs, spread)):
                done = []
                for job, (written, error) in zip(own, results, strict=True):
                    if job.session not in failed:  # a block's allowance counts on the shares of those before it
                        done.append((job, written))
                        taken[job.session] += sum(len(summary.message_ids) for summary, _ in written)
                    if error:
                        failed.setdefault(job.session, error)
                self._commit(done, planned_at)
        return {**taken, **failed}

    def _jobs(self, db: Snapshot, namespace: str, session: Session, finish: bool, spread: Spread) -> Iterator[_Job]:
        ready = self._ready(db, session, finish)
        account = None
        for taken in islice(iter(lambda: list(islice(ready, spread.run_blocks)), []), spread.runs_a_session):
            account = account or _account(db, session)
            if spread.is_apart and account.share:
                account = account.without_savings()
            yield _Job(session, Run(namespace, session.name, taken, account))
            if spread.is_apart:
                account = SETTLED
            elif spread.runs_a_session != 1:
                for block in taken:
                    share = self.ratio * blocks.size((stored.message for stored in block), self.count)
                    account = account.after(share, account.allowance(share))

    def _tasks(self, jobs: list[_Job], spread: Spread) -> Iterator[tuple[list[_Job], Callable[[], list[Written]]]]:
        together: list[_Job] = []
        for job in jobs:
            together.append(job)
            if not spread.is_quick or job is jobs[-1] or sum(len(each.run.blocks) for each in together) >= _TASK_BLOCKS:
                yield together, partial(_write, self.writer, [each.run for each in together], spread.is_quick)
                together = []

    def _ready(self, db: Snapshot, session: Session, finish: bool) -> Iterator[list[Stored]]:
        pending, fenced = db.archive.first_unsummarized_run(session)
        while True:
            pending, ahead = tee(pending)
            if not (block := blocks.next_block(ahead, self.count, finish=finish, fenced=fenced)):
                return
            pending = islice(pending, len(block), None)
            yield block

    def _commit(self, done: list[tuple[_Job, Analysed]], planned_at: int) -> None:
        if not any(written for _, written in done):
            return
        with self.store.write() as db:
            for job, written in done:
                for block, (summary, analysis) in zip(job.run.blocks, written, strict=False):
                    db.summaries.commit(job.session, block, summary, self.ratio * summary.source_tokens, *analysis)
                # Messages whose share they counted on may be forgotten by now.
                if db.meta.version(job.run.namespace).revision != planned_at:
                    restore_ratio(db, job.session)


def _write(writer: Writer, runs: Sequence[Run], is_quick: bool) -> list[Written]:
    with no_fork() if is_quick else nullcontext():
        return [writer(run) for run in runs]


def summarizing_lock(store: Store, session: Session) -> AbstractContextManager[None]:
    """One for each namespace, so that no block is summarised twice."""
    return store.lock(f"summarize-{session.namespace}").take()


def remove_messages(db: Snapshot, session: Session, keys: Collection[int]) -> None:
    """Delete messages and all that was derived from them, and leave no mark."""
    db.archive.remove(session, keys)
    restore_ratio(db, session)


def rewrite_message(db: Snapshot, session: Session, stored: Stored) -> None:
    """Change a message where it stands. Its summary is pending again."""
    db.archive.rewrite(session, stored, analyse_message(stored.message, tag=False))
    restore_ratio(db, session)


def restore_ratio(db: Snapshot, session: Session) -> None:
    """After messages were removed, take back the summaries that had spent those messages' share."""
    while (account := _account(db, session)).tokens > max(FLOOR_TOKENS, account.share):
        db.summaries.remove_most_overdrawn(session)


def _account(db: Snapshot, session: Session) -> Account:
    ledger = db.summaries.ledger([session])
    return Account(ledger.share, ledger.tokens)
