"""The statements that may be facts, chosen by their wording. This needs no store or model, so workers can do it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from memengine.model import recalled
from memengine.model.fields import fields_of
from memengine.model.message import Message, is_relayed
from memengine.model.rendering import parse_json
from memengine.store import Origin, Unread
from memengine.tagging import cues, labels, pairs, speech, wording
from memengine.tagging.labels import Odds
from memengine.tagging.network import Array
from memengine.tagging.speech import Said
from memengine.text.sentences import sentences

REMEMBERED = "memengine"
"""The key of metadata under which `remember` says that a message is one fact, and whether it pins or corrects."""
TERM_SLOTS = 8
MIN_PERSONAL_WORTH = 0.15

_MIN_WORTH, _MIN_REPORT = 0.4, 0.6  # the wording's chance that a user's sentence, or an assistant's, is one to keep
_REPORTS = ("decision", "rejected", "open", "done", "fix")
_END_LENGTH = 3_000  # characters that are read at each end of a message
# More prose than this is mostly pasted, or an explanation. Then only its first and last sentences may be facts.
_MAX_OWN_LENGTH, _END_SENTENCES = {"user": 3_000, "assistant": 1_500}, 3
_MAX_JOINED_LENGTH = 240


class Candidate(NamedTuple):
    origin: Origin
    role: str
    said: Said
    is_foreign: bool
    is_given: bool
    """By `remember` or by a summariser, so it is kept whatever the tagger says."""
    pinned: bool
    corrects: str | None
    terms: bytes


class Candidates(NamedTuple):
    kept: list[Candidate]
    logits: Array
    """The wording's, a row for each."""
    english: int
    foreign: int
    """How many of the users' sentences are, whether kept or not."""


@dataclass
class _Statement:
    source: Unread
    said: Said
    is_foreign: bool


def candidates(unread: Sequence[Unread], *, also_foreign: bool) -> Candidates:
    statements = [
        _Statement(source, said, source.message.role == "user" and wording.is_foreign(said.text))
        for source in unread
        for said in _said(source)
    ]
    logits = wording.logits([each.said.text for each in statements])
    kept = _kept(statements, labels.softmax(logits), also_foreign)
    spoken = [each.is_foreign for each in statements if each.source.message.role == "user"]
    return Candidates(
        [_candidate(statements[at]) for at in kept], logits[kept], spoken.count(False), spoken.count(True)
    )


def hashed_terms(text: str) -> dict[int, float]:
    """Its rarest terms, as numbers from 1 that fit in 16 bits, each with its rarity."""
    rarest = sorted(pairs.words(text).topic.items(), key=lambda pair: -pair[1])[:TERM_SLOTS]
    return {zlib.crc32(term.encode()) % 65_535 + 1: weight for term, weight in rarest}


def _said(source: Unread) -> list[Said]:
    """Tools, documents and system prompts state no facts of the user's."""
    message, item = source.message, source.item
    if message.role not in ("user", "assistant") or is_relayed(message):
        return []
    if item:
        return [Said(item.text, None if item.kind == "fact" else item.kind)]
    content = recalled.own_words(message.content or "", message.role).strip()
    if content and is_remembered(message):
        return [Said(content, next(speech.lines_of(content), Said("")).kind)]
    if not content or parse_json(content) is not None:
        return []
    said = speech.said_in(message.model_copy(update={"content": _ends(content)}), source.previous)
    spoken = [each for each in said if not each.logged]
    if sum(len(each.text) for each in spoken) <= _MAX_OWN_LENGTH[message.role]:
        return spoken
    return [
        each
        for index, each in enumerate(spoken)
        if each.kind or not _END_SENTENCES <= index < len(spoken) - _END_SENTENCES
    ]


def _ends(content: str) -> str:
    """Its two ends in whole sentences, with any code block that they cut still marked as one."""
    if len(content) <= 2 * _END_LENGTH:
        return content
    head, tail = sentences(content[:_END_LENGTH]), sentences(content[-_END_LENGTH:])
    fence = "```\n" * (content.count("```", _END_LENGTH, -_END_LENGTH) % 2)
    first, last = content[:_END_LENGTH].rstrip(), content[-_END_LENGTH:].lstrip()
    return f"{first.removesuffix(''.join(head[-1:]))}\n{fence}{last.removeprefix(''.join(tail[:1]))}"


def is_remembered(message: Message) -> bool:
    return isinstance(message.metadata.get(REMEMBERED), dict)


def _kept(statements: Sequence[_Statement], odds: Odds, also_foreign: bool) -> list[int]:
    """Their places. A sentence that points back, as "They moved it to Friday" does, takes the one before it along."""
    worths, reports = speech.worth_keeping(odds).tolist(), labels.chance(odds, "kind", *_REPORTS).tolist()
    kept: list[int] = []
    dropped = None
    for place, (each, worth, report) in enumerate(zip(statements, worths, reports, strict=True)):
        message, text = each.source.message, each.said.text
        if message.role == "user":
            is_likely = worth >= (MIN_PERSONAL_WORTH if speech.is_personal(text) else _MIN_WORTH)
        else:
            is_likely = report >= _MIN_REPORT and not speech.is_narration(text)
        is_given = each.said.kind or each.source.item or is_remembered(message)
        is_likely |= message.role == "user" and cues.MAKE_IT.search(text) is not None
        is_likely &= not cues.TAKEN_BACK.fullmatch(text.rstrip(".!"))  # it goes with what follows
        if each.is_foreign and text[0].isascii():  # the wording's tagger knows a little Chinese and Japanese
            is_likely = False
        if not (is_given or is_likely or (also_foreign and each.is_foreign)):
            dropped = each
            continue
        if dropped and dropped.source is each.source and not is_given and speech.leans_on(text, dropped.said.text):
            joined = f"{dropped.said.text} {text}"
            if len(joined) <= _MAX_JOINED_LENGTH and joined in (message.content or ""):
                each.said = each.said._replace(text=joined)
        kept.append(place)
        dropped = None
    return kept


def _candidate(statement: _Statement) -> Candidate:
    source, message = statement.source, statement.source.message
    asked = {} if source.item else fields_of(message.metadata.get(REMEMBERED))
    hashes = list(hashed_terms(statement.said.text))
    return Candidate(
        origin=source.origin,
        role=message.role,
        said=statement.said,
        is_foreign=statement.is_foreign,
        is_given=bool(source.item) or is_remembered(message),
        pinned=asked.get("pinned") is True,
        corrects=corrected if isinstance(corrected := asked.get("corrects"), str) else None,
        terms=np.array(hashes + [0] * (TERM_SLOTS - len(hashes)), dtype="<u2").tobytes(),
    )
