"""Forgetting one fact, and keeping the rest of the messages that it came from."""

from collections.abc import Sequence

import regex

from memengine.errors import InvalidInputError
from memengine.index.candidates import is_remembered
from memengine.ingest.versions import note_forgotten
from memengine.maintenance.edit import replace_everywhere
from memengine.maintenance.forget import blank_quotations_of, forget
from memengine.model.message import DOCUMENT, Message, map_texts
from memengine.model.results import Fact
from memengine.store import Session, Snapshot, Store
from memengine.tagging import progress, speech
from memengine.text.sentences import sentence_spans, sentences

_MIN_SHARE = 0.5  # of a sentence's terms or of the fact's, for the sentence to be a source of it
_QUOTATION = regex.compile(r' \((?:to|for|\w =) ".*"\)$')
_BARE_MARKUP = regex.compile(r"[ \t]*(?:[-*•>#]+|\d{1,2}[.)])?(?: \[.\])?[ \t*\r]*")


def forget_fact(store: Store, namespace: str, statements: Sequence[Fact]) -> int:
    """Pinning states a fact again, and the earlier statement must not take its place. Returns the messages changed."""
    changed = 0
    with store.write() as db:
        for fact in statements:
            session = db.archive.find_session(namespace, fact.session)
            changed += _forget(db, namespace, session, fact) if session else 0
    return changed


def _forget(db: Snapshot, namespace: str, session: Session, fact: Fact) -> int:
    statement = _QUOTATION.sub("", fact.text)
    # What a fact only quotes, such as the question that it answers, is no part of it.
    ids = fact.message_ids if statement == fact.text else fact.message_ids[-1:]
    sources = [stored for each in ids if (stored := db.archive.find_message(session, each))]
    changes = [(stored, new) for stored in sources if (new := _without(stored.message, statement)) != stored.message]
    if not changes:
        raise InvalidInputError(
            f"The fact {fact.id} is not worded as its messages are, so it cannot be cut out of them. Forget "
            f"those whole: session={fact.session!r}, message_ids={fact.message_ids!r}."
        )
    for stored, new in changes:
        if stored.message.name == DOCUMENT:
            lost = (each for each in sentences(stored.message.content or "") if each not in (new.content or ""))
            note_forgotten(db, namespace, session.name, lost)
        if new.content or new.tool_calls or new.role == "tool":
            replace_everywhere(db, namespace, session, stored, new)
        else:
            forget(db, namespace, session.name, [new.id])
    blank_quotations_of(db, namespace, [statement])
    return len(changes)


def _without(message: Message, statement: str) -> Message:
    content = "" if is_remembered(message) else _cut(message.content or "", statement)
    if content == (message.content or ""):
        return message
    others = map_texts(
        lambda text: _cut(text, statement), {**(message.model_extra or {}), "metadata": message.metadata}
    )
    return message.model_copy(update={**others, "content": content})


def _cut(text: str, statement: str) -> str:
    spans = {(start, end): [*speech.plain_sentences(text[start:end])] for start, end in sentence_spans(text)}
    doomed = _sources([sentence for own in spans.values() for sentence in own], statement)
    left = text
    for (start, end), own in reversed(spans.items()):
        if doomed.isdisjoint(own):
            continue
        rest = " ".join(sentence for sentence in own if sentence not in doomed)  # a question that followed it
        before, after = left[:start] + rest, left[end:] if rest else left[end:].lstrip(" \t")
        earlier, newline, line = before.rpartition("\n")
        is_emptied = _BARE_MARKUP.fullmatch(line + after.partition("\n")[0])
        left = earlier + newline + after.partition("\n")[2] if is_emptied else before + after
    return left.strip() if doomed else text


def _sources(said: Sequence[str], statement: str) -> set[str]:
    """The sentences that are the statement; failing that, those that hold it, or those that it is most like."""
    if (parts := set(speech.plain_sentences(statement))) <= set(said):
        return parts
    topics, wanted = {sentence: progress.topic(sentence) for sentence in said}, progress.topic(statement)
    holding = {sentence for sentence, own in topics.items() if statement in sentence or (own and sentence in statement)}
    return holding or {
        sentence
        for sentence, own in topics.items()
        if len(own & wanted) >= max(1, _MIN_SHARE * min(len(own), len(wanted)))
    }
