"""The parts of an open store, wired together."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from memengine.compress import spread
from memengine.compress.compressor import Compressor
from memengine.compress.extractive import ExtractiveSummarizer
from memengine.compress.writing import Writer
from memengine.config import Settings
from memengine.embed import DEFAULT_MODEL
from memengine.embed.device import cores, resolve_device
from memengine.embed.reranker import load_reranker
from memengine.errors import LLMError
from memengine.index.chroma import ChromaMirror
from memengine.index.encoder import Encoder
from memengine.index.keywords import KeywordGuard
from memengine.index.model import StoreModel
from memengine.index.reindex import reindex
from memengine.index.search import Index
from memengine.index.vectorizer import Vectorizer
from memengine.llm.client import Client
from memengine.llm.endpoint import find_endpoint
from memengine.llm.meter import Meter
from memengine.llm.server import Server
from memengine.llm.summarizer import LLMSummarizer
from memengine.models import Progress, no_progress
from memengine.store import archive
from memengine.store.database import FILE_NAME, Database, get_meta, set_meta
from memengine.store.rebuild import refresh_entries
from memengine.work.ahead import embedding_ahead
from memengine.work.backlog import Backlog
from memengine.work.cluster import Cluster
from memengine.work.worker import Steps, Worker

_MOST_WORKERS = 8  # more would wait for the one process that commits


class Engine:
    """Shared by a `Memory` and its scoped views."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        endpoint = find_endpoint(settings)
        self.settings = settings
        self._cluster = Cluster(settings.ray, settings.device) if settings.ray else None
        if settings.device.startswith("cuda") and not self._cluster:
            resolve_device(settings.device)
        requested = self.encoder(settings.embedder) if "embedder" in settings.model_fields_set else None
        if requested and requested.name != DEFAULT_MODEL and not (folder / FILE_NAME).exists():
            requested.load()  # a wrong name must leave no store behind
        if settings.reranker:
            load_reranker(settings.reranker, settings.device)
        self.database = Database(folder)
        self.keywords = KeywordGuard(self.database)
        try:
            self.model = StoreModel(self.database, requested, self.encoder)
            refresh_entries(self.database)
            ratio = self._remembered_ratio()
        except BaseException:
            self.database.close()
            raise
        self._server = Server(endpoint, settings.llm_timeout) if endpoint else None
        self._meter = Meter(self.database, settings.llm_token_cap)
        llm = LLMSummarizer(endpoint.model, self.llm) if endpoint and settings.summarizer == "openai" else None
        self.compressor = self._compressor(ratio, llm)
        self.vectorizer = Vectorizer(self.database, self.model)
        self.chroma = ChromaMirror(self.database, settings.chroma_url, on_behind=lambda: self.changed(""))
        self.index = Index(self.database, self.model, self.vectorizer, self.chroma, self.keywords, settings)
        self.worker = Worker(lambda namespace: self.work(namespace, finish=False))

    def encoder(self, embedder: Any) -> Encoder:
        return Encoder(embedder, self.settings.device, self.settings.precision, self._cluster)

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
        parts = self.database, self.compressor, self.vectorizer, self.chroma
        return Backlog(*parts, namespace, finish, progress, on_cluster=finish and bool(self._cluster)).steps()

    def embedding_ahead(self, namespace: str) -> AbstractContextManager[None]:
        """Around the reading of files. A cluster is given its work by the flush."""
        return nullcontext() if self._cluster else embedding_ahead(self.database, self.vectorizer, namespace)

    def reindex(self, encoder: Encoder, progress: Progress) -> Steps:
        yield from reindex(self.database, self.model, encoder, self.vectorizer.closing, progress)
        yield from self.chroma.sync(progress)

    def close(self) -> None:
        if self.database.is_inherited:
            return
        self.vectorizer.closing.set()
        self.worker.stop(interrupt=self._server.close if self._server else None)
        self.vectorizer.settle()
        self.chroma.close()
        self.database.close()
        if self._cluster:
            self._cluster.close()

    def _compressor(self, ratio: float, llm: LLMSummarizer | None) -> Compressor:
        settings = self.settings
        is_own = not isinstance(settings.summarizer, str)
        writer = Writer(settings.summarizer if is_own else ExtractiveSummarizer(), ratio, settings.token_counter, llm)
        if llm:
            return Compressor(self.database, writer, spread.threads(settings.llm_concurrency))
        # The model needs cores too. A summariser of the user's may not survive being copied, unless they say so.
        workers = settings.workers or (1 if is_own else min(cores() // 2, _MOST_WORKERS))
        bulk = self._cluster.spread if self._cluster else spread.processes(workers) if workers > 1 else None
        return Compressor(self.database, writer, spread.ONE_BY_ONE if is_own else spread.QUICK, bulk)

    def _remembered_ratio(self) -> float:
        with self.database.read() as db:
            remembered: float | None = get_meta(db, "summary_ratio")
        if remembered and "summary_ratio" not in self.settings.model_fields_set:
            return remembered
        if remembered != self.settings.summary_ratio:
            with self.database.write() as db:
                set_meta(db, "summary_ratio", self.settings.summary_ratio)
        return self.settings.summary_ratio
