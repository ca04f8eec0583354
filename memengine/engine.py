"""The parts of an open store, wired together."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from memengine.concurrency import generation, in_no_fork
from memengine.config import Settings
from memengine.embed import DEFAULT_MODEL
from memengine.embed.device import cores, resolve_device
from memengine.embed.loading import load_reranker
from memengine.errors import NoLLMError, StoreError
from memengine.facts.judge import Judge
from memengine.facts.known import Known
from memengine.facts.resolver import Resolver
from memengine.index import keywords
from memengine.index.chroma.mirror import ChromaMirror
from memengine.index.embedder import CheckedEmbedder, StoreEmbedder
from memengine.index.fact_table import FactTable
from memengine.index.indexer import Indexer
from memengine.index.search import Index
from memengine.jobs.backlog import Backlog, embedding_ahead
from memengine.jobs.cluster import Cluster
from memengine.jobs.copying import Copier
from memengine.jobs.scheduler import Queue, Scheduler, Steps
from memengine.llm.client import Client, Meter
from memengine.llm.server import Server, find_endpoint
from memengine.maintenance.edit import analyse_migrated_messages
from memengine.model.arguments import Filter
from memengine.model.results import Progress
from memengine.recall.fetch import RecallRequest
from memengine.store import ReadOnlyStore, Snapshot, Store, UnwritableError
from memengine.summarize import compressor
from memengine.summarize.compressor import Compressor
from memengine.summarize.extractive import ExtractiveSummarizer
from memengine.summarize.writer import Writer
from memengine.tagging.question import Question
from memengine.workers import Processes, Workers

if TYPE_CHECKING:
    from memengine.summarize.llm import LLMSummarizer

_MAX_WORKERS = 16  # more would wait for the one process that commits
_SUMMARIZING_THREADS = 4
T = TypeVar("T")
_log = logging.getLogger(__name__)


class Engine:
    """Shared by a `Memory` and its scoped views."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        endpoint = find_endpoint(settings)
        self.settings = settings
        self._cluster = Cluster(settings.ray, settings.device) if settings.ray else None
        workers = settings.workers or min(cores(), _MAX_WORKERS)
        self.processes = Processes(workers if workers > 1 else 0)
        self._workers: Workers = self._cluster or self.processes
        if settings.device not in ("auto", "cpu") and not self._cluster:
            resolve_device(settings.device)
        requested = self._checked(settings.embedder) if "embedder" in settings.model_fields_set else None
        if requested and requested.name != DEFAULT_MODEL and not Store.exists(folder):
            requested.load()  # a wrong name must leave no store behind
        if settings.reranker not in ("auto", "none"):
            load_reranker(settings.reranker, settings.device, settings.precision)
        try:
            ratio = self._open(Store(folder), requested)
        except UnwritableError as error:
            if not Store.exists(folder):
                raise
            ratio = self._open(store := ReadOnlyStore(folder, error), requested)
            store.refuse_writes()
            _log.warning("%s cannot be written to (%s), and is open for reading only.", folder, error.__cause__)
        self._server = Server(endpoint, settings.llm_timeout) if endpoint else None
        self._meter = Meter(self.store, settings.llm_token_cap)
        llm = None
        if endpoint and settings.summarizer == "openai":
            from memengine.summarize.llm import LLMSummarizer  # slow to import

            llm = LLMSummarizer(endpoint.model, self.llm)
        self.compressor = self._compressor(ratio, llm)
        self.indexer = Indexer(self.store, self.embedder)
        self.chroma = ChromaMirror(self.store, settings.chroma_url, on_behind=lambda: self.changed(""))
        self.index = Index(self.store, self.indexer, self.chroma, settings)
        self._judge = Judge(self.store, self.index, self.llm) if llm else None
        self.scheduler = Scheduler()
        in_own_process = workers > 1 and not settings.chroma_url and not self.store.is_read_only
        self.copier = Copier(self.store, self.chroma, self.scheduler, in_own_process=in_own_process)
        # More threads help only a summariser that waits, as for a server.
        threads = 1 if settings.summarizer == "extractive" else _SUMMARIZING_THREADS
        self._summarizing = Queue(self._summarize, threads, batch=1)
        self._embedding = Queue(self._embed, max_threads=1, batch=None)

    def llm(self, namespace: str) -> Client:
        if self._server is None:
            raise NoLLMError(
                "No LLM is configured. Set llm_model (MEMENGINE_LLM_MODEL), with OPENAI_API_KEY for OpenAI "
                "or llm_base_url for another server; or use `recall`, which needs none."
            )
        return Client(self._server, self._meter, namespace, self.settings.llm_context_tokens)

    def search(self, namespace: str, question: Question, filters: Filter, run: Callable[[RecallRequest], T]) -> T:
        """What `run` makes of a question, in one snapshot of a namespace."""
        return self.index.search(namespace, lambda search: run(RecallRequest(search, self.settings, question, filters)))

    def facts(self, namespace: str, session: str | None, run: Callable[[Known], T]) -> T:
        """What `run` makes of what still holds. With a session, what others say does not count."""

        def resolved(db: Snapshot, key: int, table: FactTable) -> T:
            found = db.archive.find_session(namespace, session) if session else None
            scope = None if session is None else table["session"] == (found.key if found else 0)
            return run(Known(db, key, Resolver(table, scope)))

        return self.index.facts(namespace, resolved)

    def changed(self, namespace: str) -> None:
        if self.settings.background and not self.store.is_read_only:
            self.scheduler.schedule(self._summarizing, namespace)
            self.scheduler.schedule(self._embedding, namespace)

    def flush(self, namespaces: Sequence[str], progress: Progress, finish: bool = True) -> Future[None]:
        backlog = replace(self._background(namespaces), finish=finish, is_awaited=True, progress=progress)
        return self.scheduler.submit(backlog.steps(), namespaces)

    def embedding_ahead(self, namespace: str) -> AbstractContextManager[None]:
        """Around the reading of files. A cluster is given its work by the flush."""
        return nullcontext() if self._cluster else embedding_ahead(self.store, self.indexer, namespace)

    def reindex(self, embedder: Any, progress: Progress) -> Future[None]:
        if embedder is None:
            self.embedder.load()
        checked = self.embedder.active if embedder is None else self._checked(embedder)
        return self.scheduler.submit(
            chain(
                self.indexer.reindex(checked, progress),
                self._read_all_facts(),
                self.copier.catch_up(progress, insist=True),
            )
        )

    def close(self) -> None:
        if self.store.is_inherited:
            return
        self.indexer.closing.set()
        self.scheduler.stop(interrupt=self._server.close if self._server else None)
        self.indexer.wait_for_batches()
        self.processes.close()
        self.copier.close()
        self.chroma.close()
        self.store.close()
        if self._cluster:
            self._cluster.close()

    def _open(self, store: Store, requested: CheckedEmbedder | None) -> float:
        """Bring the store up to date with this release and these settings. Returns its summary ratio."""
        self.store = store
        try:
            self.embedder = StoreEmbedder(store, requested, self._checked)
            analyse_migrated_messages(store)
            keywords.refresh(store)
            return self._remembered_ratio()
        except BaseException:
            store.close()
            raise

    def _read_all_facts(self) -> Steps:
        with self.store.read() as db:
            keys = list(map(db.archive.namespace_key, db.archive.namespaces()))
        for key in keys:
            for _ in self.indexer.facts.read_all(key, self._workers, bulk=True):
                yield

    def _checked(self, embedder: Any) -> CheckedEmbedder:
        return CheckedEmbedder(embedder, self.settings.device, self.settings.precision, self._cluster)

    def _background(self, namespaces: Sequence[str]) -> Backlog:
        parts = self.store, self.compressor, self.indexer, self.chroma, self.copier, self._workers
        return Backlog(*parts, namespaces, finish=False, judge=self._judge)

    def _summarize(self, namespaces: list[str]) -> Steps:
        backlog = self._background(namespaces)
        try:
            yield from backlog.steps(embed=False)
        finally:
            for namespace in namespaces if backlog.summarized else ():
                self.scheduler.schedule(self._embedding, namespace)

    def _embed(self, namespaces: list[str]) -> Steps:
        return self._background(namespaces).steps(summarize=False)

    def _compressor(self, ratio: float, llm: "LLMSummarizer | None") -> Compressor:
        settings = self.settings
        is_own = not isinstance(settings.summarizer, str)
        writer = Writer(settings.summarizer if is_own else ExtractiveSummarizer(), ratio, settings.token_counter, llm)
        if llm:
            return Compressor(self.store, writer, compressor.on_threads(settings.llm_concurrency))
        if not is_own:
            return Compressor(
                self.store, writer, compressor.QUICK, compressor.in_bulk(self._workers, ratio, is_quick=True)
            )
        # A summariser of the user's may not survive being copied, unless they say so.
        may_copy = self._cluster or (settings.workers or 1) > 1
        bulk = compressor.in_bulk(self._workers, ratio, is_quick=False) if may_copy else None
        return Compressor(self.store, writer, bulk=bulk)

    def _remembered_ratio(self) -> float:
        with self.store.read() as db:
            remembered: float | None = db.meta.get("summary_ratio")
        if remembered and "summary_ratio" not in self.settings.model_fields_set:
            return remembered
        if remembered != self.settings.summary_ratio and not self.store.is_read_only:
            with self.store.write() as db:
                db.meta.put("summary_ratio", self.settings.summary_ratio)
        return self.settings.summary_ratio


class EnginePerProcess:
    """The engine of a `Memory` and its views. A forked child gets one of its own when it first asks."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self._settings = folder, settings
        self._engines = {generation(): Engine(folder, settings)}
        self._locks: dict[int, threading.Lock] = {}
        self._is_closed = False

    def get(self) -> Engine:
        if generation() not in self._engines:
            with self._locks.setdefault(generation(), threading.Lock()):
                if self._is_closed:
                    raise StoreError(f"The memory at {self.folder} is closed. Open a new Memory.")
                if generation() not in self._engines:
                    self._engines[generation()] = Engine(self.folder, self._settings)
        return self._engines[generation()]

    def close(self) -> None:
        was_closed, self._is_closed = self._is_closed, True
        if not was_closed and (engine := self._engines.get(generation())):
            engine.close()

    def finalize(self) -> None:
        """The garbage collector may call this in a thread that holds a lock which closing needs."""
        if in_no_fork() and not self._is_closed:
            threading.Thread(target=self.close, name="memengine-close").start()
        else:
            self.close()
