"""The slow work that a namespace has pending: summarising, embedding beside it, and copying to Chroma."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Self

from memengine.concurrency import in_thread, no_fork
from memengine.errors import MemengineError, SummaryError
from memengine.facts.judge import Judge
from memengine.index.analysis import has_stale_tags, refresh_tags
from memengine.index.chroma.mirror import ChromaMirror
from memengine.index.indexer import Indexer, Rejected
from memengine.index.saving import save_if_due
from memengine.jobs.copying import Copier
from memengine.jobs.scheduler import Steps, awaiting
from memengine.model.results import Progress, Tier, no_progress
from memengine.store import Store
from memengine.summarize.compressor import Compressor
from memengine.workers import HERE, Workers

_log = logging.getLogger(__name__)

_MIN_WAITING = 1_000  # entries; fewer are left to the flush
_POLL_SECONDS = 0.1


class EmbeddingThreads:
    """Threads that take `step` again and again until it returns 0. Leaving the block stops them after their step."""

    def __init__(self, step: Callable[[], int], count: int) -> None:
        self._step = step
        self._stopped = False
        self._done = [0] * count
        self._threads = [in_thread(partial(self._run, thread)) for thread in range(count)]

    @property
    def done(self) -> int:
        return sum(self._done)

    def finish(self) -> Iterator[None]:
        """Pauses now and then until they have ended. Raises what one of them did."""
        yield from awaiting(self._threads)
        for thread in self._threads:
            thread.result()

    def _run(self, thread: int) -> None:
        try:
            while not self._stopped and (taken := self._step()):
                self._done[thread] += taken
        except BaseException:
            self._stopped = True
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped = True


@dataclass
class Backlog:
    """One pass over the pending work of some namespaces. Without `finish`, blocks that may still grow are left."""

    store: Store
    compressor: Compressor
    indexer: Indexer
    chroma: ChromaMirror
    copier: Copier
    workers: Workers
    namespaces: Sequence[str]
    finish: bool
    is_awaited: bool = False
    progress: Progress = no_progress
    judge: Judge | None = None
    summarized: int = 0
    """How many messages got a summary."""
    _failures: list[MemengineError] = field(default_factory=list)
    _rejected: Rejected = field(default_factory=dict)
    _embedded: int = 0

    def steps(self, *, summarize: bool = True, embed: bool = True) -> Steps:
        yield
        summarizing = chain.from_iterable(map(self._summarize, self.namespaces if summarize else ()))
        if not embed:
            yield from summarizing
        else:
            with self.store.read() as db:
                keys = [db.archive.namespace_key(name) for name in self.namespaces]
                stale = [key for key in keys if has_stale_tags(db, key)]
            yield from chain.from_iterable(refresh_tags(self.store, key) for key in stale)
            yield from self._embed(keys, "archive", meanwhile=summarizing)
            yield from self._embed(keys, "summaries")
            yield from chain.from_iterable(map(self._read_facts, keys))
            for namespace in self.namespaces:
                save_if_due(self.store, namespace, now=self.is_awaited)
                yield
            if (batches := self.indexer.batches) > self.chroma.batches or self.finish or self.chroma.is_behind:
                yield from self.copier.catch_up(self.progress, insist=self.finish, is_awaited=self.is_awaited)
                self.chroma.batches = batches
        if summarize and self.judge:  # it waits for a server, as summarising does
            yield from chain.from_iterable(map(self.judge.steps, self.namespaces))
        if failures := [*self._failures, *self._rejected.values()]:
            raise failures[0]

    def _summarize(self, namespace: str) -> Steps:
        """A block that fails holds up its own session, and nothing else."""
        with self.store.read() as db:
            waiting, started_at = db.archive.unsummarized_counts(namespace), db.meta.version(namespace).revision
        done, total = 0, sum(waiting.values())
        while waiting:
            outcomes = self.compressor.compress_round(namespace, waiting, finish=self.finish, backlog=total)
            for session, outcome in outcomes.items():
                if isinstance(outcome, SummaryError):
                    self._failures.append(outcome)
                elif outcome:
                    done, self.summarized = done + min(outcome, waiting[session]), self.summarized + outcome
                    waiting[session] -= outcome
                    self.progress("Summarising", done, total)
                    if waiting[session] > 0:
                        continue
                del waiting[session]
            yield
        with self.store.read() as db:
            disturbed = db.meta.version(namespace).revision != started_at
        if disturbed and not self._failures:  # forgetting can make blocks pending again
            yield from self._summarize(namespace)

    def _embed(self, namespaces: Sequence[int], tier: Tier, meanwhile: Iterable[None] = ()) -> Steps:
        if not (scope := self.indexer.scope(namespaces, tier)):
            yield from meanwhile
            return
        with self.store.read() as db:
            total = self._embedded + sum(map(db.chunks.count_to_embed, scope))
        step = no_fork()(partial(self.indexer.embed_batch, scope, tier, self._rejected, bulk=self.finish))
        with EmbeddingThreads(step, 2) as threads:
            for _ in chain(meanwhile, threads.finish()):
                self.progress("Embedding", done := self._embedded + threads.done, max(done, total))
                self._copy_meanwhile()
                yield
        self._embedded += threads.done
        while self.finish and self.indexer.is_waiting(scope, tier, self._rejected):  # a search's batch may have failed
            self.indexer.wait_for_batches()
            self._embedded += step()
            yield
        self.progress("Embedding", self._embedded, max(self._embedded, total))

    def _read_facts(self, namespace: int) -> Steps:
        """After the embedding, whose vectors it can use again."""
        workers = self.workers if self.finish else HERE
        for done, total in () if self._rejected else self.indexer.facts.read_all(namespace, workers, bulk=self.finish):
            self.progress("Reading facts", done, total)
            self._copy_meanwhile()
            yield

    def _copy_meanwhile(self) -> None:
        if self.finish:
            self.copier.keep_up()


@contextmanager
def embedding_ahead(store: Store, indexer: Indexer, namespace: str) -> Iterator[None]:
    """Embed whole batches while files are read. Summarising would take the interpreter from the reader."""
    ended = threading.Event()
    rejected: Rejected = {}

    @no_fork()
    def embed_some() -> int:
        with store.read() as db:
            waiting = db.chunks.to_embed(key := db.archive.namespace_key(namespace), "archive", _MIN_WAITING)
        return indexer.embed_batch({key: waiting[0]}, "archive", rejected) if len(waiting) == _MIN_WAITING else 0

    def work() -> None:
        try:
            while not ended.is_set():
                if not embed_some():
                    ended.wait(_POLL_SECONDS)
        except MemengineError as error:
            _log.info("Embedding waits for the flush, which will try again. %s", error)

    thread = in_thread(work)
    try:
        yield
    finally:
        ended.set()
    thread.result()  # not after an interruption, when closing the store cuts its batch short
