"""The parts of an open store, wired together, and the slow work that keeps them in step."""

from collections.abc import Generator
from pathlib import Path
from typing import get_args

from memengine.compress.compressor import Compressor
from memengine.compress.extractive import ExtractiveSummarizer
from memengine.config import Settings
from memengine.embed import DEFAULT_MODEL
from memengine.embed.device import resolve_device
from memengine.embed.reranker import load_reranker
from memengine.errors import LLMError, SummaryError
from memengine.index.chroma import ChromaMirror
from memengine.index.encoder import Encoder
from memengine.index.search import Index
from memengine.index.vectorizer import Vectorizer
from memengine.llm.client import Client
from memengine.llm.endpoint import find_endpoint
from memengine.llm.meter import Meter
from memengine.llm.server import Server
from memengine.llm.summarizer import LLMSummarizer
from memengine.models import Progress, Tier
from memengine.store import archive, chunks
from memengine.store.database import FILE_NAME, Database, get_meta, revision, set_meta
from memengine.store.rebuild import refresh_entries
from memengine.worker import Steps, Worker


def no_progress(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""


class Engine:
    """Shared by a `Memory` and its scoped views."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        endpoint = find_endpoint(settings)
        if settings.device.startswith("cuda"):
            resolve_device(settings.device)
        requested = Encoder(settings.embedder, settings.device) if "embedder" in settings.model_fields_set else None
        if requested and requested.name != DEFAULT_MODEL and not (folder / FILE_NAME).exists():
            requested.load()  # a wrong name must leave no store behind
        if settings.reranker:
            load_reranker(settings.reranker, settings.device)
        self.settings = settings
        self.database = Database(folder)
        try:
            self.vectorizer = Vectorizer(self.database, requested, settings.device)
            refresh_entries(self.database)
            ratio = self._remembered_ratio()
        except BaseException:
            self.database.close()
            raise
        self._server = Server(endpoint, settings.llm_timeout) if endpoint else None
        self._meter = Meter(self.database, settings.llm_token_cap)
        summarizer = ExtractiveSummarizer() if isinstance(settings.summarizer, str) else settings.summarizer
        llm = LLMSummarizer(endpoint.model, self.llm) if endpoint and settings.summarizer == "openai" else None
        concurrency = settings.llm_concurrency if llm else 1
        self.compressor = Compressor(self.database, summarizer, ratio, settings.token_counter, llm, concurrency)
        self.chroma = ChromaMirror(self.database)
        self.index = Index(self.database, self.vectorizer, self.chroma, settings)
        self.worker = Worker(lambda namespace: self.work(namespace, finish=False))

    @property
    def has_llm(self) -> bool:
        return self._server is not None

    def llm(self, namespace: str) -> Client:
        """The configured LLM, charged to `namespace`."""
        if self._server is None:
            raise LLMError(
                "No LLM is configured. Set llm_model (MEMENGINE_LLM_MODEL), with OPENAI_API_KEY for OpenAI "
                "or llm_base_url for another server; or use `recall`, which needs none."
            )
        return Client(self._server, self._meter, namespace, self.settings.llm_context_tokens)

    def changed(self, namespace: str) -> None:
        if self.settings.background:
            self.worker.nudge(namespace)

    def namespace_key(self, namespace: str) -> int:
        with self.database.read() as db:
            return archive.namespace_key(db, namespace)

    def work(self, namespace: str, *, finish: bool, progress: Progress = no_progress) -> Steps:
        """Summarise and embed what is pending. Without `finish`, blocks that may still grow are left."""
        yield
        failures: list[SummaryError] = []
        yield from self._summarize(namespace, finish, progress, failures)
        embedded = yield from self._embed(namespace, progress)
        if finish or embedded:
            self.chroma.sync()
        if failures:
            raise failures[0]

    def reindex(self, encoder: Encoder, progress: Progress) -> Steps:
        self.vectorizer.replace(encoder)
        with self.database.read() as db:
            namespaces = archive.namespaces(db)
        for namespace in namespaces:
            yield from self._embed(namespace, progress)
        self.chroma.sync()

    def close(self) -> None:
        if self.database.is_inherited:
            return
        self.vectorizer.closing.set()
        self.worker.stop(interrupt=self._server.close if self._server else None)
        self.chroma.close()
        self.database.close()

    def _summarize(self, namespace: str, finish: bool, progress: Progress, failures: list[SummaryError]) -> Steps:
        """A block that fails holds up its own session, and nothing else."""
        with self.database.read() as db:
            waiting, started_at = archive.unsummarized_counts(db, namespace), revision(db)
        done, total = 0, sum(waiting.values())
        while waiting:
            for session, outcome in self.compressor.compress_round(namespace, waiting, finish=finish).items():
                if isinstance(outcome, SummaryError):
                    failures.append(outcome)
                elif outcome:
                    done += min(outcome, waiting[session])
                    waiting[session] -= outcome
                    progress("Summarising", done, total)
                    if waiting[session] > 0:
                        continue
                del waiting[session]
            yield
        with self.database.read() as db:
            disturbed = revision(db) != started_at
        if disturbed and not failures:  # forgetting can make blocks pending again
            yield from self._summarize(namespace, finish, progress, failures)

    def _embed(self, namespace: str, progress: Progress) -> Generator[None, None, int]:
        with self.database.read() as db:
            key = archive.namespace_key(db, namespace)
            total = chunks.count_to_embed(db, key)
        done = 0
        if total:
            progress("Embedding", 0, total)
        for tier in get_args(Tier):
            while taken := self.vectorizer.embed_batch(key, tier):
                done += taken
                progress("Embedding", done, max(done, total))
                yield
        return done

    def _remembered_ratio(self) -> float:
        with self.database.read() as db:
            remembered: float | None = get_meta(db, "summary_ratio")
        if remembered and "summary_ratio" not in self.settings.model_fields_set:
            return remembered
        if remembered != self.settings.summary_ratio:
            with self.database.write() as db:
                set_meta(db, "summary_ratio", self.settings.summary_ratio)
        return self.settings.summary_ratio
