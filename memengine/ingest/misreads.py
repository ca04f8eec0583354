"""Lining up what an earlier release made of a file with how the file reads now.

A session may also hold live turns, other files and earlier versions of this one. So a stored message counts as misread
only on evidence: a message of the file, at the same place, is made of its words.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

from memengine.ingest.formats import locomo, native, openai_chat, sharegpt
from memengine.model.identity import difference
from memengine.model.message import Message
from memengine.store import Stored
from memengine.text.credentials import PLACEHOLDER_PATTERN, redacted

_MADE_ID = re.compile("[0-9a-f]{12}")  # as an import makes them, from what was said
_NO_WORDS = re.compile(rf"{PLACEHOLDER_PATTERN.pattern}|\x1b\[[0-9;?]*[A-Za-z]")


@dataclass
class Misreads:
    successors: dict[int, str | None] = field(default_factory=dict)
    """For the key of each misread message, the id of the first that takes its place, if any does."""
    confirmed: list[int] = field(default_factory=list)
    """The keys of those that were read rightly."""
    known: set[str] = field(default_factory=set)
    """The ids of the file's messages whose words the session holds, rightly read or not."""
    fragments: int = 0
    """How many stored messages are part of a message of the file whose other words the session lacks."""
    contradicted: bool = False
    """Whether the session and the file say different things at some place."""


def are_possible(file_format: str | None, messages: Sequence[Message]) -> bool:
    """In plain JSON only times were misread."""
    if file_format in (openai_chat.NAME, sharegpt.NAME):
        return any(message.timestamp for message in messages)
    return file_format not in (native.NAME, locomo.NAME)


def find(old: Sequence[Stored], messages: Sequence[Message], held: Container[str], injected: Sequence[str]) -> Misreads:
    """`old` is what earlier releases stored in the session, and `held` has the ids of all that it holds."""
    found, by_id = Misreads(), {message.id: message for message in messages}
    # An afternoon that was written in another language was read as the morning.
    said_at = [message.timestamp for message in messages if message.timestamp]
    times = {None, *said_at, *(time - timedelta(hours=12) for time in said_at if time.year > 1)}
    stored = [
        _Turn(each.message, each.key)
        for each in old
        if each.message.id in by_id or (_MADE_ID.fullmatch(each.message.id) and each.message.timestamp in times)
    ]
    not_said = set(map(words, injected)) - {frozenset()}
    for each in old if not_said else ():
        if each.message.role == "user" and each.message.id not in by_id and words(each.message.content) in not_said:
            found.successors[each.key] = None
    stored = [turn for turn in stored if turn.key not in found.successors]
    for turn in stored:
        if given := by_id.get(turn.message.id):
            _compare(turn, _Turn(given), found)
    for before, now in _stretches(stored, [_Turn(message) for message in messages]):
        _explain([t for t in before if t.message.id not in by_id], [t for t in now if t.message.id not in held], found)
    return found


@dataclass(frozen=True)
class _Turn:
    message: Message
    key: int = 0

    @cached_property
    def words(self) -> frozenset[str]:
        return words_of(self.message)

    @cached_property
    def all_words(self) -> frozenset[str]:
        """A misread moves words between the text, the speaker and the metadata."""
        return self.words | words(self.message.role, self.message.name, *map(str, self.message.metadata.values()))


def words_of(message: Message) -> frozenset[str]:
    return words(message.content, *(call["function"]["arguments"] for call in message.tool_calls))


def words(*texts: str | None) -> frozenset[str]:
    plain = redacted(_NO_WORDS.sub("", "\n".join(filter(None, texts))))
    return frozenset(re.findall(r"[^\W_]+", _NO_WORDS.sub("", plain).casefold()))


def _compare(before: _Turn, now: _Turn, found: Misreads) -> None:
    """Two with one id. If they have neither words nor a time in common, the id is taken by another message."""
    old, new = before.message, now.message
    if difference(old, new) is None and new.timestamp in (None, old.timestamp):
        found.confirmed.append(before.key)
    elif (old.timestamp and old.timestamp == new.timestamp) or now.words <= before.all_words:
        found.successors[before.key] = new.id
    else:
        found.contradicted = True
        return
    found.known.add(new.id)


def _stretches(before: Sequence[_Turn], now: Sequence[_Turn]) -> Iterator[tuple[Sequence[_Turn], Sequence[_Turn]]]:
    """Both readings, cut at the turns that they share: those with one id, or with words that no other turn has."""
    places: dict[object, int] = {turn.message.id: index for index, turn in enumerate(now)}
    if not all(turn.message.id in places for turn in before):
        old_counts, new_counts = Counter(turn.words for turn in before), Counter(turn.words for turn in now)
        places |= {t.words: index for index, t in enumerate(now) if old_counts[t.words] == new_counts[t.words] == 1}
    old_start = new_start = 0
    for old_place, turn in enumerate(before):
        new_place = places[turn.message.id] if turn.message.id in places else places.get(turn.words, -1)
        if new_place >= new_start:
            yield before[old_start:old_place], now[new_start:new_place]
            yield [turn], [now[new_place]]
            old_start, new_start = old_place + 1, new_place + 1
    yield before[old_start:], now[new_start:]


def _explain(before: Sequence[_Turn], now: Sequence[_Turn], found: Misreads) -> None:
    """Within one stretch: which stored turns were split, joined, trimmed or given to another speaker."""
    if not before:
        return
    old_words = frozenset().union(*(turn.all_words for turn in before))
    known = [turn for turn in now if turn.words <= old_words]
    found.known.update(turn.message.id for turn in known)
    new_words = frozenset().union(*(turn.all_words for turn in known))
    file_words = frozenset().union(*(turn.all_words for turn in now))
    by_longest_word = defaultdict(list)
    for index, turn in enumerate(known):
        by_longest_word[max(turn.words, key=len, default="")].append(index)
    for turn in before:
        parts = sorted(at for word in turn.words for at in by_longest_word[word] if known[at].words <= turn.words)
        # Anyone may cut words from an undated file by hand, and the store keeps what a file has lost.
        is_no_edit = len(parts) > 1 or turn.message.timestamp or "</" in (turn.message.content or "")
        if (known and turn.words <= new_words) or (parts and is_no_edit):
            found.successors[turn.key] = known[parts[0] if parts else 0].message.id
        elif _is_rule_line(turn.message):
            found.successors[turn.key] = None
        elif turn.words <= file_words:
            found.fragments += 1
        elif len(known) < len(now):
            found.contradicted = True


def _is_rule_line(message: Message) -> bool:
    return re.fullmatch(r":?-+:?", message.content or "") is not None and "-" in (message.name or "")
