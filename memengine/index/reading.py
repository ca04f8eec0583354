"""Reading facts: the statements of each entry that are worth keeping, tagged by their wording and their vectors."""

import hashlib
import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from memengine.concurrency import no_fork
from memengine.embed import MULTILINGUAL_MODEL, Vectors
from memengine.errors import EmbedderError
from memengine.index.candidates import MIN_PERSONAL_WORTH, Candidates, candidates
from memengine.index.embedder import CheckedEmbedder, StoreEmbedder, text_digest
from memengine.model.message import Message
from memengine.store import END, BusyError, Origin, Reading, Snapshot, Store, Unread, UnwritableError, decode
from memengine.tagging import labels, speech
from memengine.tagging.heads import Heads
from memengine.tagging.labels import COLUMNS, HEADS, Odds
from memengine.workers import HERE, MIN_MESSAGES, Workers, in_order

READER_VERSION = 1
"""Raise it when the fitted taggers, the analyser or the cutting of statements change.

Facts are read again, and keep their vectors.
"""

_BATCH, _QUICK_BATCH = 1_024, 64  # entries
_WRITE_TIMEOUT = 0.1  # how long a quick batch waits for its turn to write
_MIN_SENTENCES_COUNTED = 50
_log = logging.getLogger(__name__)


class _Batch(NamedTuple):
    entries: list[int]
    size: int
    """With the entries that others have read meanwhile."""
    embedder: CheckedEmbedder
    edition: int
    previous: dict[int, Message | None]
    """By each entry, the message that its facts may quote."""


class FactReader:
    def __init__(self, store: Store, embedder: StoreEmbedder) -> None:
        self._store, self._embedder = store, embedder

    def catch_up(self, namespace: int, *, all_of_it: bool) -> None:
        """For a search: all that is unread, or the newest if that is quick. Their wording stands in for the rest."""
        try:
            if all_of_it:
                deque(self.read_all(namespace, HERE, bulk=False), maxlen=0)
            else:
                with self._store.read() as db:
                    newest = db.facts.unread(namespace, READER_VERSION, _QUICK_BATCH)
                for batch, found in in_order(HERE, self._tasks(newest)):
                    self._put(namespace, batch, found, bulk=False, timeout=_WRITE_TIMEOUT)
        except (BusyError, EmbedderError, UnwritableError) as error:
            _log.info("Some facts are known by their wording only. %s", error)

    def read_all(self, namespace: int, workers: Workers, *, bulk: bool) -> Iterator[tuple[int, int]]:
        """Read what is unread now, newest first. After each batch it tells how many entries of all are done."""
        with self._store.read() as db:
            waiting = db.facts.unread(namespace, READER_VERSION, END)
        done, total = 0, len(waiting)
        while waiting:
            tasks, waiting = self._tasks(waiting), []
            for batch, found in in_order(workers if total >= MIN_MESSAGES else HERE, tasks):
                with no_fork():
                    waiting += (outdated := self._put(namespace, batch, found, bulk=bulk))
                yield (done := done + batch.size - len(outdated)), total

    def _tasks(self, entries: list[int]) -> Iterator[tuple[_Batch, Callable[[], Candidates]]]:
        for some in (entries[start : start + _BATCH] for start in range(0, len(entries), _BATCH)):
            with self._store.read() as db:
                left = db.facts.still_unread(some, READER_VERSION)
                embedder, edition, unread = self._embedder.current(db), db.chunks.edition(), [*db.facts.sources(left)]
            with no_fork():
                task = partial(candidates, unread, also_foreign=_is_multilingual(embedder))
            yield (
                _Batch(left, len(some), embedder, edition, {each.origin.entry: each.previous for each in unread}),
                task,
            )

    def _put(
        self, namespace: int, batch: _Batch, found: Candidates, *, bulk: bool, timeout: float | None = None
    ) -> list[int]:
        """Tag and store a batch's facts. Returns the entries that have to be read again."""
        embedder, quoting = batch.embedder, {each.origin for each in found.kept if each.said.quotes}
        facts: dict[int, list[Reading]] = {entry: [] for entry in batch.entries}
        heads = embedder.heads if found.kept else None
        for origin, reading in _readings(found, *(self._by_vector(found, embedder, heads, bulk) if heads else ())):
            facts[origin.entry].append(reading)
        with self._store.write(timeout) as db:
            if db.chunks.edition() != batch.edition:  # there was a reindex
                return batch.entries
            outdated = [  # what they quote was forgotten or changed meanwhile
                origin.entry
                for origin in quoting
                if db.facts.previous(origin.session, origin.message) != batch.previous[origin.entry]
            ]
            db.facts.put(namespace, READER_VERSION, {key: own for key, own in facts.items() if key not in outdated})
            if not _is_multilingual(embedder) and not embedder.is_object:
                _note_languages(db, found, embedder.name)
        return outdated

    def _by_vector(
        self, found: Candidates, embedder: CheckedEmbedder, heads: Heads, bulk: bool
    ) -> tuple[Odds, list[bytes]]:
        """Their odds and their vectors. Most were embedded before, as a whole message or as an item."""
        digests = [digest(each.said.text) for each in found.kept]
        texts = {own: each.said.text for own, each in zip(digests, found.kept, strict=True)}
        with self._store.read() as db:
            known = db.facts.known(texts)
            wanted = {text_digest(text): own for own, text in texts.items() if own not in known}
            chunks = db.chunks.known("chunks", wanted)
        new = sorted(
            (own for of_chunk, own in wanted.items() if of_chunk not in chunks), key=lambda own: len(texts[own])
        )
        if chunks:
            known |= zip(
                map(wanted.__getitem__, chunks), _encoded(heads.centred(decode([*chunks.values()]))), strict=True
            )
        if new:
            vectors = embedder.passages([texts[own] for own in new], bulk=bulk)
            known |= zip(new, _encoded(heads.centred(vectors)), strict=True)
        stored = [known[own] for own in digests]
        centred = unit(np.frombuffer(b"".join(stored), dtype=np.int8).reshape(len(stored), -1))
        are_foreign = [each.is_foreign and heads.is_multilingual for each in found.kept]
        return heads.odds(centred, found.logits, are_foreign), stored


def read_by_wording(unread: Sequence[Unread]) -> Iterator[tuple[Origin, Reading]]:
    """The facts of entries that wait to be read, as far as they can be known with no model."""
    return _readings(candidates(unread, also_foreign=False))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def unit(vectors: np.ndarray) -> Vectors:
    """From the stored form. A row of zeros stands for no vector, and becomes NaN."""
    wide = vectors.astype(np.float32)
    lengths = np.sqrt(np.vecdot(wide, wide))[..., None]
    return np.asarray(wide / np.where(lengths > 0, lengths, np.nan))


def _encoded(vectors: Vectors) -> list[bytes]:
    scaled = vectors * 127 / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    return [row.tobytes() for row in scaled.round().astype(np.int8)]


def _is_multilingual(embedder: CheckedEmbedder) -> bool:
    return embedder.heads is not None and embedder.heads.is_multilingual


def _readings(
    found: Candidates, odds: Odds | None = None, vectors: Sequence[bytes] = ()
) -> Iterator[tuple[Origin, Reading]]:
    odds = labels.softmax(found.logits) if odds is None else odds
    for each, own, worth, vector in zip_longest(found.kept, odds, speech.worth_keeping(odds).tolist(), vectors):
        said = each.said
        if said.kind:
            is_done = said.kind == "fact"  # the one label that gives no kind of its own
            own[COLUMNS["kind"]] = np.isin(HEADS["kind"], "done" if is_done else said.kind)
        elif worth < MIN_PERSONAL_WORTH and not each.is_given:
            continue
        yield (
            each.origin,
            Reading(
                text=said.text,
                digest=digest(said.text),
                kind=said.kind or speech.kind_of(said.text, own, each.role),
                is_users=each.role == "user",
                quotes=said.quotes,
                pinned=each.pinned,
                corrects=each.corrects,
                odds=(255 * np.sqrt(own)).round().astype(np.uint8).tobytes(),
                terms=each.terms,
                vector=vector,
            ),
        )


def _note_languages(db: Snapshot, found: Candidates, model: str) -> None:
    """Warn once if most of what users said is not English."""
    english, foreign, is_told = db.meta.get("languages", [0, 0, False])
    if is_told or not found.english + found.foreign:
        return
    english, foreign = english + found.english, foreign + found.foreign
    if is_told := foreign > max(english, _MIN_SENTENCES_COUNTED / 2):
        _log.warning(
            "Most of this store is not in English, the language of %r, so it is found mainly by keyword and its "
            "changed facts go unmarked. Run `memengine reindex --embedder %s`, as in the recipe "
            "indexes/multilingual.toml.",
            model,
            MULTILINGUAL_MODEL,
        )
    db.meta.put("languages", [english, foreign, is_told])
