"""Giving entries their vectors, a batch at a time, from any number of threads. No text goes through the model twice."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import chain, islice
from typing import get_args

from memengine.errors import EmbedderError, EmbedderMismatchError, StoreError, closed_early
from memengine.index.analysis import to_hit
from memengine.index.embedder import BatchSize, CheckedEmbedder, StoreEmbedder, text_digest
from memengine.index.reading import FactReader
from memengine.model.message import Role
from memengine.model.results import Hit, Progress, Tier
from memengine.store import BusyError, Chunk, Snapshot, Store, encode
from memengine.text.sentences import Span

Batch = dict[int, Hit]
Rejected = dict[int, EmbedderError]
"""Entries that the model fails on. They stay pending, and hold up no others."""
Scope = Mapping[int, int]
"""For each namespace, the newest entry to embed. Later ones are left, so that others' adds cannot prolong the work."""

_MAX_REJECTED = 20  # beyond this, it is the model that fails, not the texts
_READ_STEP = 32  # entries, any of which may be huge
_WAIT_SECONDS = 10  # how long a search waits for other threads' batches
_WRITE_TIMEOUT = 0.1  # how long a quick one waits for its turn to write
_log = logging.getLogger(__name__)


class Indexer:
    """Threads take turns at the model, and read, cut and write meanwhile."""

    def __init__(self, store: Store, embedder: StoreEmbedder) -> None:
        self._store, self.embedder = store, embedder
        self.facts = FactReader(store, embedder)
        self.closing = threading.Event()
        self.batches = 0
        """How many this process has written."""
        self._released = threading.Condition()
        self._claimed: set[int] = set()
        self._model_lock = threading.Lock()
        # The last batch's vectors by their texts' digests, which its thread may not have written yet.
        self._latest: tuple[CheckedEmbedder | None, dict[bytes, bytes]] = None, {}

    def scope(self, namespaces: Iterable[int], tier: Tier) -> Scope:
        """The newest entry without a vector, for each namespace that has one."""
        with self._store.read() as db:
            return {each: newest for each in namespaces for newest in db.chunks.to_embed(each, tier, 1)}

    def embed_batch(
        self, scope: Scope, tier: Tier, rejected: Rejected, *, quick: bool = False, bulk: bool = False
    ) -> int:
        """Embed some of the entries that no other thread has, newest first. Returns how many it took."""
        with self._store.read() as db:
            if next(_waiting(db, scope, tier, 1), None) is None:
                return 0
            embedder, edition = self.embedder.current(db), db.chunks.edition()
        size = embedder.batch_size(bulk=bulk)
        with self._claim(scope, tier, rejected, size) as batch:
            batch = {key: hit for key, hit in batch.items() if not quick or len(hit.text) <= size.characters}
            if batch:
                found = self._chunks(embedder, batch, rejected, bulk=bulk, quick=quick)
                with self._store.write(_WRITE_TIMEOUT if quick else None) as db:
                    # After a reindex these are of no use, and their entries are taken up again.
                    if self.embedder.current(db) is embedder and db.chunks.edition() == edition:
                        self.embedder.remember(db, embedder)
                        db.chunks.put(found)
                        self.batches += 1
            return len(batch)

    def is_waiting(self, scope: Scope, tier: Tier, rejected: Rejected) -> bool:
        with self._store.read() as db:
            return any(key not in rejected for key in _waiting(db, scope, tier, len(rejected) + 1))

    def catch_up(self, namespace: int, tier: Tier, *, all_of_it: bool) -> None:
        """Embed what a search is about to need: all of it, or the newest if that is quick."""
        if not (scope := self.scope([namespace], tier)):
            return
        self.embedder.load()
        rejected: Rejected = {}
        try:
            while self.embed_batch(scope, tier, rejected, quick=not all_of_it) and all_of_it:
                pass
            failure: Exception | None = next(iter(rejected.values()), None)
        except EmbedderMismatchError:
            raise
        except BusyError:
            return  # the background work comes to them, and meanwhile their keywords find them
        except (EmbedderError, StoreError) as error:  # a search needs no room on the disk
            failure = error
        if failure:
            _log.warning("Some text is searched by keyword only. %s", failure)
        if not isinstance(failure, StoreError) and self.is_waiting(scope, tier, rejected):
            self.wait_for_batches(None if all_of_it else _WAIT_SECONDS)

    def wait_for_batches(self, timeout: float | None = None) -> None:
        """Those that other threads have in hand now."""
        with self._released:
            held = set(self._claimed)
            self._released.wait_for(lambda: held.isdisjoint(self._claimed), timeout)

    def reindex(self, embedder: CheckedEmbedder, progress: Progress) -> Iterator[None]:
        """Change the store's model.

        The old vectors serve until the new ones are whole, and an interrupted run resumes.
        """
        embedder.load()
        with ExitStack() as held:
            try:
                held.enter_context(self._store.lock("reindex").take(0))
            except BusyError:
                folder = self._store.folder
                raise StoreError(f"{folder} is being reindexed already. Wait for that run, or stop it.") from None
            with self._store.write() as db:
                if not ((begun := db.meta.get("staged_embedder")) and embedder.is_described(begun)):
                    db.chunks.clear_staged()
                    db.meta.put("staged_embedder", embedder.description)
            yield from self._stage(embedder, progress)
            with self._store.write() as db:
                db.chunks.promote()
                self.embedder.remember(db, embedder)
                self.embedder.adopt(embedder)

    def _stage(self, embedder: CheckedEmbedder, progress: Progress) -> Iterator[None]:
        with self._store.read() as db:
            total = db.chunks.count_to_stage()
        size, done, last = embedder.batch_size(bulk=True), 0, 0
        rejected: Rejected = {}
        while True:
            progress("Embedding", done, max(done, total))
            with self._store.read() as db:
                batch = _read_batch(db, db.chunks.to_stage(last, size.texts), size)
            if not batch:
                break
            found = self._chunks(embedder, batch, rejected, bulk=True, staged=True)
            with self._store.write() as db:
                for key, own in found.items():
                    db.chunks.stage(key, own)
            done, last = done + len(batch), max(batch)
            yield
        if rejected:
            _log.warning(
                "%d texts stay pending, and are found by keyword. %s", len(rejected), next(iter(rejected.values()))
            )

    @contextmanager
    def _claim(self, scope: Scope, tier: Tier, rejected: Rejected, size: BatchSize) -> Iterator[Batch]:
        with self._released, self._store.read() as db:
            if self.closing.is_set():
                raise closed_early()
            taken = self._claimed.union(rejected)
            waiting = _waiting(db, scope, tier, size.texts + len(taken))
            batch = _read_batch(db, (key for key in waiting if key not in taken), size)
            self._claimed.update(batch)
        try:
            yield batch
        finally:
            with self._released:
                self._claimed.difference_update(batch)
                self._released.notify_all()

    def _chunks(
        self, embedder: CheckedEmbedder, batch: Batch, rejected: Rejected, **how: bool
    ) -> dict[int, list[Chunk]]:
        """Of the entries that the model takes. The others are found by halving, and go into `rejected`."""
        try:
            return self._embed(embedder, batch, **how)
        except EmbedderError as error:
            if len(batch) == 1:
                rejected.update(dict.fromkeys(batch, error))
                return {}
            if len(rejected) > _MAX_REJECTED or not embedder.works():
                raise
        halves = (dict(list(batch.items())[start::2]) for start in (0, 1))
        first, second = (self._chunks(embedder, half, rejected, **how) for half in halves)
        return first | second

    def _embed(
        self, embedder: CheckedEmbedder, batch: Batch, *, bulk: bool, quick: bool = False, staged: bool = False
    ) -> dict[int, list[Chunk]]:
        pieces = {key: _pieces(embedder, hit) for key, hit in batch.items()}
        digests = {text: text_digest(text) for own in pieces.values() for _, text in own}
        with nullcontext() if quick or staged else self._model_lock:
            last_embedder, latest = self._latest
            with self._store.read() as db:
                known = db.chunks.known("staged_chunks" if staged else "chunks", digests.values())
            known |= latest if last_embedder is embedder and not staged else {}
            new = sorted((text for text, digest in digests.items() if digest not in known), key=len)
            step = embedder.batch_size(bulk=bulk).texts
            for start in range(0, len(new), step):
                if self.closing.is_set():  # one huge message must not hold up `close`
                    raise closed_early()
                texts = new[start : start + step]
                vectors = encode(embedder.passages(texts, bulk=bulk))
                known.update(zip((digests[text] for text in texts), vectors, strict=True))
            self._latest = embedder, {digest: known[digest] for digest in digests.values()}
        return {
            key: [Chunk(*span, known[digests[text]], digests[text]) for span, text in own]
            for key, own in pieces.items()
        }


def _waiting(db: Snapshot, scope: Scope, tier: Tier, limit: int) -> Iterator[int]:
    return chain.from_iterable(db.chunks.to_embed(each, tier, limit, newest) for each, newest in scope.items())


def _read_batch(db: Snapshot, keys: Iterable[int], size: BatchSize) -> Batch:
    """The first of these entries, up to what the model takes at a time."""
    batch: Batch = {}
    characters, waiting = 0, iter(keys)
    while some := list(islice(waiting, _READ_STEP)):
        entries = db.entries.read(some)
        for key in some:
            batch[key] = to_hit(entries[key])
            characters += len(batch[key].text)
            if characters > size.characters or len(batch) == size.texts:
                return batch
    return batch


def _pieces(embedder: CheckedEmbedder, hit: Hit) -> list[tuple[Span, str]]:
    """What the model reads, and where in the entry's text each piece lies."""
    label = "" if hit.speaker in get_args(Role) else f"{hit.speaker}: "
    text = label + hit.text
    return [
        ((max(0, start - len(label)), max(0, end - len(label))), text[start:end]) for start, end in embedder.split(text)
    ]
