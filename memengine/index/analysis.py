"""From a message or a summary's item to its entry: terms to find it by, and tags to rank it by.

Tags have a version of their own. An entry that is untagged, or was tagged by an earlier version, is tagged before the
next search, outside the write lock, and keeps its terms and vectors.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from memengine.model import rendering
from memengine.model.message import Message, Role, ToolCall
from memengine.model.results import Hit, Item
from memengine.model.section import Section
from memengine.store import Analysis, BusyError, EntryText, Snapshot, Store, Stored, Tags, UnwritableError
from memengine.tagging import traits
from memengine.text.dates import anchors
from memengine.text.sentences import sentences
from memengine.text.terms import terms

_TAG_BATCH = 2_000  # entries
_WRITE_TIMEOUT = 0.1  # seconds
_log = logging.getLogger(__name__)


class SummaryAnalysis(NamedTuple):
    items: list[Analysis]
    dropped: dict[int, list[str]]
    """By each message's key, the terms of its sentences that no item carries whole."""


def analyse_message(message: Message, *, tag: bool) -> Analysis | None:
    """None if it has no text to find."""
    if not (text := rendering.body(message)):
        return None
    speaker, section = rendering.speaker(message), Section.of(message)
    tags = _tags(text, message.role, message.timestamp, message.tool_calls, section) if tag else Tags()
    return Analysis(speaker, terms(text), terms(" ".join([speaker, *section.headings])), tags)


def analyse_summary(items: Sequence[Item], block: Sequence[Stored], *, tag: bool) -> SummaryAnalysis:
    by_id = {stored.message.id: stored.message for stored in block}
    analyses = [_analyse_item(item, by_id[item.message_ids[-1]], tag) for item in items]
    return SummaryAnalysis(analyses, dict(_dropped(block, items)))


def to_hit(entry: EntryText, score: float = 0) -> Hit:
    return Hit(
        text=_text(entry),
        speaker=entry.speaker,
        role=entry.role,
        session=entry.session,
        message_ids=entry.message_ids,
        tier="summaries" if entry.stamp else "archive",
        score=score,
        timestamp=entry.timestamp,
        stamp=entry.stamp,
        kind=entry.kind,
        file=entry.section.file,
        headings=list(entry.section.headings),
        outdated=entry.section.outdated,
    )


def has_stale_tags(db: Snapshot, namespace: int) -> bool:
    return bool(db.entries.to_tag(namespace, traits.TAGGER_VERSION, 1))


def catch_up_tags(store: Store, namespace: int, *, wait: bool) -> None:
    """For a reader, which goes on with the tags that there are if it cannot write, or unless it may `wait` its turn."""
    try:
        for _ in refresh_tags(store, namespace, None if wait else _WRITE_TIMEOUT):
            pass
    except BusyError:
        return  # the background work comes to them
    except UnwritableError as error:
        _log.warning("Some text is searched without its tags. %s", error)


def refresh_tags(store: Store, namespace: int, timeout: float | None = None) -> Iterator[None]:
    """It pauses after each batch."""
    while True:
        with store.read() as db:
            stale = db.entries.read(db.entries.to_tag(namespace, traits.TAGGER_VERSION, _TAG_BATCH))
        if not stale:
            return
        tags = {
            key: _tags(_text(each), each.role, each.timestamp, each.tool_calls, each.section)
            for key, each in stale.items()
        }
        with store.write(timeout) as db:
            db.entries.put_tags(namespace, tags)
        yield


def _text(entry: EntryText) -> str:
    return (entry.content or "") if entry.stamp else rendering.body_of(entry.role, entry.content, entry.tool_calls)


def _analyse_item(item: Item, last_source: Message, tag: bool) -> Analysis:
    label = item.speaker if item.kind == "fact" else f"{item.speaker} {item.kind}"
    tags = _tags(item.text, last_source.role, last_source.timestamp, [], Section.of(last_source)) if tag else Tags()
    return Analysis(item.speaker, terms(item.text), terms(label), tags)


def _tags(text: str, role: Role, said_at: datetime | None, calls: Iterable[ToolCall], section: Section) -> Tags:
    found = traits.traits(text, role)
    if section.outdated:
        found |= traits.Trait.SUPERSEDED
    for call in calls:
        found |= traits.call_traits(call["function"]["name"], call["function"]["arguments"])
    about = next(iter(anchors(text, said_at).values()), None) if said_at else None
    period = (about.start.timestamp(), about.end.timestamp()) if about else (None, None)
    return Tags(traits.TAGGER_VERSION, int(found), *period)


def _dropped(block: Iterable[Stored], items: Sequence[Item]) -> Iterator[tuple[int, list[str]]]:
    # Terms that the summary holds elsewhere count too: "stand-up" may survive in the old time while the sentence with
    # the new time is lost.
    for stored in block:
        kept = {term for item in items if stored.message.id in item.message_ids for term in terms(item.text)}
        said = map(terms, sentences(rendering.body(stored.message)))
        if lost := [term for sentence in said if not kept.issuperset(sentence) for term in sentence]:
            yield stored.key, lost + terms(rendering.speaker(stored.message))
