"""Checking a store, and repairing what is damaged."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import partial
from typing import TYPE_CHECKING

from memengine.errors import MemengineError
from memengine.index import keywords
from memengine.index.chroma.mirror import Condition
from memengine.index.reading import READER_VERSION
from memengine.model.results import Diagnosis, Finding, Progress
from memengine.store import Check, CorruptError, Store, checks, damaged_arrays, discard_arrays

if TYPE_CHECKING:
    from memengine.engine import Engine

_UNREADABLE = (CorruptError, ValueError, TypeError, LookupError)  # the last three come from a garbled row


def doctor(engine: "Engine", repair: bool, progress: Progress) -> Diagnosis:
    before = _examine(engine, progress)
    if not repair or not (before.damage or before.pending):
        return before
    failures = _repair(engine, {finding.part for finding in before.damage})
    failures += _attempt([partial(_flush_all, engine, progress)])
    after = _examine(engine, progress)
    repaired = [finding for finding in before.damage if finding not in after.damage]
    return after.model_copy(update={"repaired": repaired, "failures": list(dict.fromkeys(failures))})


def _checks(store: Store) -> list[Check]:
    return [
        *checks(store),
        Check("keywords", partial(_keyword_damage, store), partial(_rebuild_keywords, store)),
        Check("vectors", lambda: next(iter(damaged_arrays(store)), None), partial(discard_arrays, store)),
    ]


def _examine(engine: "Engine", progress: Progress) -> Diagnosis:
    all_checks = _checks(engine.store)
    damage: list[Finding] = []
    pending: list[Finding] = []
    for done, check in enumerate(all_checks):
        progress("Checking", done, len(all_checks) + 1)
        try:
            message = check.find()
        except _UNREADABLE as error:
            message = _unreadable(error)
        damage += [Finding(part=check.part, message=message)] if message else []
    try:
        pending += _pending(engine.store)
        chroma = Condition() if engine.store.is_read_only else engine.chroma.condition()
    except CorruptError as error:
        damage.append(Finding(part="archive", message=_unreadable(error)))
    else:
        if chroma.damage:
            damage.append(Finding(part="chroma", message=chroma.damage))
        elif chroma.to_copy:
            pending.append(Finding(part="chroma", message=f"Vectors to copy or delete: {chroma.to_copy}."))
    progress("Checking", len(all_checks) + 1, len(all_checks) + 1)
    return Diagnosis(damage=list(dict.fromkeys(damage)), pending=pending)


def _unreadable(error: Exception) -> str:
    return f"Some of it cannot be read: {error.__cause__ or error}."


def _keyword_damage(store: Store) -> str | None:
    if not (fault := store.keyword_fault()):
        with store.read() as db:
            fault = f"{wrong} of its rows are missing or wrong" if (wrong := keywords.count_wrong(db)) else None
    return fault and f"The keyword index is damaged: {fault}."


def _rebuild_keywords(store: Store) -> None:
    if _keyword_damage(store):
        store.check_keywords()
        keywords.refresh(store, force=True)


def _pending(store: Store) -> Iterator[Finding]:
    with store.read() as db:
        names = db.archive.namespaces()
        to_summarize = sum(sum(db.archive.unsummarized_counts(name).values()) for name in names)
        to_embed = sum(db.chunks.count_to_embed(db.archive.namespace_key(name)) for name in names)
        to_read = sum(db.facts.count_unread(db.archive.namespace_key(name), READER_VERSION) for name in names)
        is_reindexing = db.chunks.has_staged()
    if to_summarize:
        yield Finding(part="summaries", message=f"Messages to summarise: {to_summarize}.")
    if to_embed:
        yield Finding(part="vectors", message=f"Messages and items to embed: {to_embed}.")
    elif to_read:
        yield Finding(part="summaries", message=f"Messages and items to read for facts: {to_read}.")
    if is_reindexing:
        yield Finding(part="vectors", message="A reindex has begun and not ended. Run it again to finish it.")


def _repair(engine: "Engine", parts: Set[str]) -> list[str]:
    """Returns why steps failed."""
    if "keywords" in parts:  # first, as other steps write to it; what fails now is tried again after them
        _attempt([engine.store.check_keywords])
    needed = [each for each in _checks(engine.store) if each.part != "archive" or "archive" in parts]
    steps = [check.repair for check in needed] if parts - {"chroma"} else []
    return _attempt([*steps, engine.chroma.start_again] if "chroma" in parts else steps)


def _flush_all(engine: "Engine", progress: Progress) -> None:
    with engine.store.read() as db:
        namespaces = db.archive.namespaces()
    engine.flush(namespaces, progress).result()


def _attempt(steps: Iterable[Callable[[], object]]) -> list[str]:
    failures = []
    for step in steps:
        try:
            step()
        except MemengineError as error:
            failures.append(str(error))
        except _UNREADABLE as error:
            failures.append(f"A row of the store is garbled ({error}). Restore the store from a backup.")
    return failures
