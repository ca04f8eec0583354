"""Forking a session's history, and forgetting it wherever it went."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import chain, count

from memengine import echoes
from memengine.compress.compressor import restore_ratio
from memengine.compress.writing import stamp
from memengine.errors import ConflictError, NotFoundError
from memengine.store import archive, forgotten, mailbox, postings, summaries, windows
from memengine.store.database import Connection
from memengine.store.rows import Session, Stored


def fork(db: Connection, namespace: str, session: str, until: str, name: str | None) -> str:
    source = archive.find_session(db, namespace, session)
    if source is None:
        raise NotFoundError(f"Namespace {namespace!r} has no session {session!r}. `sessions()` lists them.")
    last = archive.find_message(db, source, until)
    if last is None:
        raise NotFoundError(f"Session {session!r} has no message with the id {until!r}. `messages()` lists them.")
    if name is None:
        names = (f"{session}-fork-{number}" for number in count(1))
        name = next(each for each in names if not archive.find_session(db, namespace, each))
    elif archive.find_session(db, namespace, name):
        raise ConflictError(f"The session {name!r} exists already. Give the fork another name, or none.")

    originals = list(archive.between(db, source.key, 0, last.key))
    archive.append(db, namespace, name, [stored.message for stored in originals], redact=False)  # a true copy
    target = archive.find_session(db, namespace, name)
    assert target is not None
    copies = {copy.message.id: copy for copy in archive.messages(db, target)}
    for original in originals:
        archive.record_copy(db, copies[original.message.id], original)
    _copy_summaries(db, namespace, source, target, copies, last.key)
    return name


def forget(db: Connection, namespace: str, session: str | None, message_ids: Sequence[str] | None) -> int:
    """With no session, the whole namespace."""
    named = (found for found in archive.sessions(db, namespace) if session in (None, found.name))
    doomed = archive.with_copies(db, [key for found in named for key in archive.keys(db, found, message_ids)])
    quoting = _quoting(db, namespace, doomed) if doomed and session is not None else []
    wording = _wording(db, doomed) if quoting else None
    for holder, keys in doomed.items():
        forgotten.record(db, namespace, holder.name, forgotten.messages(db, keys))
        windows.remove(db, holder)
        mailbox.remove_covering(db, holder, keys)
        archive.remove(db, holder, keys)
        restore_ratio(db, holder)
    if wording:
        _blank_copies(db, quoting, wording)
    return sum(map(len, doomed.values()))


def _quoting(db: Connection, namespace: str, doomed: dict[Session, list[int]]) -> list[tuple[Session, int]]:
    """The messages that stay, and hold recalled text."""
    going = set(chain.from_iterable(doomed.values()))
    return [(holder, key) for holder, key in forgotten.with_recalled_text(db, namespace) if key not in going]


def _wording(db: Connection, doomed: dict[Session, list[int]]) -> echoes.Wording:
    going = list(chain.from_iterable(doomed.values()))
    emptied = [holder.name for holder, keys in doomed.items() if len(keys) == len(archive.keys(db, holder))]
    return echoes.Wording(forgotten.messages(db, going), forgotten.statements(db, going), emptied)


def _blank_copies(db: Connection, quoting: list[tuple[Session, int]], wording: echoes.Wording) -> None:
    is_still_said = cache(partial(postings.is_said, db, quoting[0][0].namespace))
    for holder, key in quoting:
        (message,) = forgotten.messages(db, [key])
        if (blanked := echoes.blanked(message, lambda block: wording.is_quoted(block, is_still_said))) != message:
            forgotten.amend(db, Stored(key, blanked))
            windows.remove(db, holder)  # they may hold an excerpt of it


def _copy_summaries(
    db: Connection, namespace: str, source: Session, target: Session, copies: dict[str, Stored], until: int
) -> None:
    """Those that drew on no later turn. They may have been paid for, and an LLM would not write them alike again."""
    for span in reversed([span for span in summaries.backwards(db, source, 1, until + 1) if span.last <= until]):
        summary = summaries.load(db, source, span)
        ids = summary.message_ids
        own = {"session": target.name, "stamp": stamp(namespace, target.name, ids[0], ids[-1], generation=1)}
        block = [copies[each] for each in ids]
        summaries.commit(db, target, block, summary.model_copy(update=own), summaries.share_of(db, span))
    restore_ratio(db, target)
