"""Forgetting messages with all that was made from them, and purging their bytes from the disk."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING

import regex

from memengine.errors import StoreError
from memengine.index import keywords
from memengine.index.chroma.mirror import ChromaMirror
from memengine.index.saving import save_if_due
from memengine.ingest.forgotten import record
from memengine.model import recalled, rendering
from memengine.model.identity import has_uuid, is_copy
from memengine.model.message import Message, free_fields, map_texts
from memengine.model.results import Progress
from memengine.store import Session, Snapshot, Store, Stored, discard_arrays, empty_log, scrub
from memengine.summarize.compressor import remove_messages, rewrite_message
from memengine.text.sentences import sentences
from memengine.text.terms import UNSPACED, terms

if TYPE_CHECKING:
    from memengine.engine import Engine

_WORD = regex.compile(rf"(?V1)[{UNSPACED}]|[\w--[{UNSPACED}]]++")
_RUN = 4  # words
_MIN_UNIQUE_ID_LENGTH = 6  # characters; a shorter id is likely another session's as well

_log = logging.getLogger(__name__)


class Wording:
    """What forgotten messages said, so that it is known in an excerpt, a summary or a tool's reply."""

    def __init__(self, messages: Iterable[Message], statements: Iterable[str], sessions: Iterable[str]) -> None:
        """`statements` are what summaries made of them. `sessions` are the names of those that are forgotten whole."""
        self._runs: set[int] = set()
        self._terms: set[str] = set()
        self._names = [f"session={rendering.quoted(name)}" for name in sessions]
        for message in messages:
            self._learn_message(message)
        for text in statements:
            self._learn(text)

    def is_quoted(self, block: str, is_still_said: Callable[[str], bool]) -> bool:
        """Whether `block` has a run of these words, or a word that nothing else in the namespace has."""
        words = _words(block)
        return (
            any(not self._runs.isdisjoint(_runs(words, length)) for length in range(1, _RUN + 1))
            or any(name in block for name in self._names)
            or not all(map(is_still_said, self._terms.intersection(terms(block))))
        )

    def _learn_message(self, message: Message) -> None:
        """All of it that a recall, a window or a tool may have shown."""
        for text in _spellings(message):
            self._learn(text)
        if len(message.id) >= _MIN_UNIQUE_ID_LENGTH:
            self._learn(message.id)
        # A speaker or a one-word field is no quotation while other messages have it too.
        self._terms.update(terms(message.name or ""))
        for text in map(recalled.stable_part, _texts(message.model_extra)):
            if _WORD.fullmatch(text):
                self._terms.update(terms(text))
            else:
                self._learn(text)

    def _learn(self, text: str) -> None:
        words = _words(text)
        self._terms.update(terms(text))
        self._runs.update(_runs(words, min(_RUN, len(words))))
        for sentence in map(_words, sentences(text)):
            if 1 < len(sentence) < _RUN:
                self._runs.update(_runs(sentence, len(sentence)))


def blanked(message: Message, is_quoted: Callable[[str], bool]) -> Message:
    """`message` with the recalled blocks emptied that quote something, wherever it holds them."""
    fields = map_texts(lambda text: recalled.blanked(text, is_quoted), free_fields(message))
    return message.model_copy(update=fields)


def _spellings(message: Message) -> list[str]:
    """Its body, and what only a reading in full shows: JSON with its escapes, and calls to memory itself."""
    body = rendering.body(message)
    stored = [message.content or "", *(call["function"]["arguments"] for call in message.tool_calls)]
    return [body, *(text for text in map(recalled.stable_part, stored) if text not in body)]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _runs(words: Sequence[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(words[start:] for start in range(length)), strict=False))


def forget(db: Snapshot, namespace: str, session: str | None, message_ids: Sequence[str] | None) -> int:
    """With no session, the whole namespace."""
    keys: list[int] = []
    named = [db.archive.find_session(namespace, session)] if session else db.archive.sessions(namespace)
    for found in filter(None, named):
        keys += (own := db.archive.keys(found, message_ids))
        # An export restores a fork and its original from one file, and either may be dropped by itself.
        keys += _unlinked_copies(db, found, own, from_other_files=message_ids is None) if session else ()
    going = set(db.copies.with_forks(keys))
    doomed = db.archive.sessions_of(going)
    quoting = set(db.archive.containing(namespace, recalled.CUES)) - going if going and session else set()
    wording = _wording(db, doomed) if quoting else None
    for holder, keys in doomed.items():
        old = {stored.key for stored in db.imports.old_readings(holder)}
        for stored in db.archive.by_keys(keys):
            record(db, namespace, holder.name, stored.message, old_reading=stored.key in old)
        remove_messages(db, holder, keys)
        db.archive.remove_if_empty(holder)
    if doomed:  # what made a fact outdated may be among them
        db.windows.remove_holding(next(iter(doomed)).namespace, rendering.OUTDATED)
    if wording:
        _blank_quotations(db, quoting, wording)
    return len(going)


def with_copies(db: Snapshot, session: Session, keys: Sequence[int]) -> set[int]:
    return set(db.copies.with_forks([*keys, *_unlinked_copies(db, session, keys, from_other_files=False)]))


def blank_quotations_of(db: Snapshot, namespace: str, texts: Sequence[str]) -> None:
    """For words that have left a message which itself stays."""
    if texts:
        _blank_quotations(db, set(db.archive.containing(namespace, recalled.CUES)), Wording((), texts, ()))


def _unlinked_copies(db: Snapshot, session: Session, keys: Iterable[int], *, from_other_files: bool) -> Iterator[int]:
    """The same turns in the namespace's other sessions. Nothing says which is the original, so each is a copy.

    A message that `fork` made has none: its original is known, and does not depend on it.
    """
    for message in db.copies.originals(keys):
        if message.timestamp or has_uuid(message):
            time = None if has_uuid(message) else message.timestamp
            others = db.copies.namesakes(session, message.id, time, from_other_files=from_other_files)
            yield from (other.key for other in others if is_copy(message, other.message))


def _wording(db: Snapshot, doomed: dict[Session, list[int]]) -> Wording:
    going = list(chain.from_iterable(doomed.values()))
    emptied = [holder.name for holder, keys in doomed.items() if len(keys) == len(db.archive.keys(holder))]
    return Wording((stored.message for stored in db.archive.by_keys(going)), db.summaries.statements(going), emptied)


def _blank_quotations(db: Snapshot, quoting: Iterable[int], wording: Wording) -> None:
    is_said = cache(db.entries.is_said)
    for holder, keys in db.archive.sessions_of(quoting).items():
        is_quoted = partial(wording.is_quoted, is_still_said=partial(is_said, holder.namespace))
        for key in keys:
            (message,) = (stored.message for stored in db.archive.by_keys([key]))
            if (emptied := blanked(message, is_quoted)) == message:
                continue
            if rendering.body(emptied) == rendering.body(message):
                db.archive.amend(holder, Stored(key, emptied))
            else:
                rewrite_message(db, holder, Stored(key, emptied))


def purge(engine: "Engine", timeout: float, progress: Progress) -> None:
    store = engine.store
    progress("Scrubbing", 0, 1)
    discard_arrays(store)
    scrub(store)
    keywords.refresh(store)
    is_discarded = _discard_vectors(engine)
    empty_log(store, timeout)
    progress("Scrubbing", 1, 1)
    if not is_discarded:
        raise StoreError(
            f"{store.folder} is purged, but the Chroma server cannot be reached and may still hold vectors of "
            "forgotten text. Purge again when it is back."
        )
    with store.read() as db:
        namespaces = db.archive.namespaces()
    for namespace in namespaces:  # with its sketch, a large one is searched quickly while Chroma is empty
        save_if_due(store, namespace, now=True)
    if not engine.copier.has_much:
        engine.scheduler.submit(engine.chroma.sync(progress)).result()
    elif engine.settings.background:
        engine.copier.start()


def _discard_vectors(engine: "Engine") -> bool:
    """Chroma keeps what it deletes, so its copy goes whole. False if its server is down."""
    store, is_served = engine.store, engine.settings.chroma_url is not None
    if is_served:  # the store may have been used without the server, too
        ChromaMirror(store, None, on_behind=lambda: None).start_again()
    before = _served_copies(store)
    engine.chroma.start_again()
    after = _served_copies(store)
    if len(after) > (1 if is_served else 0):
        _log.warning("Another Chroma server has held this store's vectors. To clear it, purge with its `chroma_url`.")
    return not is_served or after != before


def _served_copies(store: Store) -> set[str]:
    with store.read() as db:
        return {db.meta.get(key)["folder"] for key in db.meta.keys("chroma:")}
