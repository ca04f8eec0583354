"""Text or Markdown in which each turn begins with its speaker: `Ana: text`, `[time] Ana: text` or `## User`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from memengine.formats.conversation import Conversation, Found
from memengine.formats.decoding import TextFile
from memengine.formats.document import SUFFIXES, outside_code
from memengine.formats.records import Record
from memengine.formats.shapes import Fields, filled
from memengine.formats.speakers import role_of, speaker
from memengine.text.times import parse_time

NAME = "dialogue"

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[AaPp](?:\.\s?)?[Mm]\.?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|(?:{_MONTH} \d\d?|\d\d? {_MONTH}),? \d{{4}})"
_DATE = rf"{_DAY}(?:(?:T|,?\s){_CLOCK}(?:Z| ?[+-]\d\d:?\d\d)?)?"
_IN_NAME = r"[\p{L}\p{M}\p{N}_.'’-]"  # marks are vowels in Hindi and Thai, and accents in some text from macOS
_NAME = rf"[\p{{L}}\p{{Nl}}\p{{No}}]{_IN_NAME}{{0,29}}(?:[ \xa0]{_IN_NAME}{{1,30}}){{0,2}}"
_LABEL = regex.compile(
    rf"\u200e?(?:(?:\[(?P<before>[^\]]{{0,40}}\d[^\]]{{0,40}})\]|(?P<bare>{_DATE}|{_CLOCK})(?:\s[-–|])?\s)"
    r"\s{0,4})?"
    rf"(?P<bold>\*\*|__)?(?P<name>{_NAME})(?:\*\*|__)?(?: [(\[](?P<after>[^)\]]{{0,40}}\d[^)\]]{{0,40}})[)\]])?"
    r"(?:\*\*|__)?[ \xa0]?(?::(?(bold)(?:\*\*|__)?)(?:\s|\Z)|：)"
)
_MOMENT = rf"{_DAY},?\s{_CLOCK}"
# In a messenger's export a speaker is whatever the address book says: a telephone number, an emoji, many words.
_CONTACT = re.compile(
    rf"\u200e?(?:\[(?P<before>{_MOMENT})\]\s|(?P<bare>{_MOMENT})\s[-–]\s)"
    r'(?:~\s)?(?P<name>(?:(?! - )[^:"“\[\]=]){1,50}):(?:\s|\Z)'
)
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_HEADING = re.compile(r"(?:#{1,6} +|(?=\*\*))\**(?P<name>\w{1,20})(?: said)?:?\**:?\s*\Z")
_HAS_YEAR = re.compile(r"\d{4}|\d[-/.]\d\d?[-/.]\d")
_HAS_DAY_OR_CLOCK = re.compile(f"{_DAY}|{_CLOCK}")
_OPENING_FENCE = re.compile(r"\s*```(?:te?xt|md|markdown|log)? *\n")
_NOT_PEOPLE = frozenset(
    "action agenda answer attendees author category cause cc context date deadline decision description due error "
    "example examples fix from goal important input link location name next note notes output owner participants "
    "problem ps reason result solution source status step subject summary tags time tip title tldr to todo topic "
    "type update url usage version warning".split()
)
_TITLE_LINES = 6
_TITLE_CHARACTERS = 300


@dataclass(frozen=True)
class _Label:
    line: int
    name: str
    when: str | None
    """What stands in the place of a time. It may be another number, as in `Smith (2020):` or `[1] Smith:`."""
    end: int
    """Where in its line the text begins."""


def recognises(file: TextFile) -> bool:
    return file.suffix in (*SUFFIXES, ".log") and bool(_turns(_lines(file)))


def read(file: TextFile) -> Iterator[Found]:
    lines = _lines(file)
    labels = _turns(lines)
    conversation = Conversation(None)
    above = "\n".join(lines[: labels[0].line]).strip()
    if len(above) > _TITLE_CHARACTERS:
        conversation.prompt = Record("line 1", {"role": "user", "name": "document", "content": above})
    title = above.lstrip("# ") if conversation.prompt is None else None
    for label, end in zip(labels, [label.line for label in labels[1:]] + [len(lines)], strict=True):
        text = "\n".join([lines[label.line][label.end :], *lines[label.line + 1 : end]])
        conversation.records.append(Record(f"line {label.line + 1}", _message(label, text, title)))
    yield conversation


def _lines(file: TextFile) -> list[str]:
    """A fence around a whole dialogue, as copying from a chat leaves it, holds no code. `host: a` in one is code."""
    text = file.whole
    if text.count("```") == 2 and _OPENING_FENCE.match(text) and text.rstrip().endswith("\n```"):
        bare = ["" if "```" in line else line for line in text.split("\n")]
        if _are_surely_turns(_turns(bare)):
            return bare
    return text.split("\n")


def _are_surely_turns(labels: Sequence[_Label]) -> bool:
    names = [label.name for label in labels]
    come_again = len(set(names)) < len(names) and not all(map(str.islower, names))
    return come_again or _has_both_roles(labels) or any(_is_time(label.when) for label in labels)


def _has_both_roles(labels: Sequence[_Label]) -> bool:
    return {"user", "assistant"} <= {role_of(label.name) for label in labels}


def _message(label: _Label, text: str, title: str | None) -> Fields:
    """A time of day with no date cannot place a message, and is kept as metadata."""
    is_dated = bool(label.when and _HAS_YEAR.search(label.when) and _is_time(label.when))
    return speaker(label.name) | {
        "content": text.strip().removesuffix("\n---").strip(),
        "timestamp": label.when if is_dated else None,
        "metadata": filled(title=title, time=None if is_dated else label.when),
    }


def _turns(lines: Sequence[str]) -> list[_Label]:
    """The labels that begin a turn; none if this is not a dialogue. Many other lines have a word and a colon."""
    labels = [label for number, line in outside_code(lines) if (label := _label(number, line))]
    timed = [label for label in labels if label.when]
    is_timed = len(timed) >= max(2, len(labels) / 2)
    roles = [label for label in labels if role_of(label.name)]
    if _has_both_roles(roles) and _opens(roles, lines, 5 * _TITLE_LINES):
        if not is_timed or (not labels[0].when and labels[0] == roles[0]):
            return roles  # any other lines with a time are a log that someone pasted
        return [label for label in labels if label.when or role_of(label.name)]
    if is_timed and not _are_references(timed):
        return timed
    people = [label for label in labels if label.name.lower().split()[0] not in _NOT_PEOPLE]
    if any(not label.name[0].islower() for label in people):
        counts = Counter(label.name for label in people)
        people = [label for label in people if _is_capitalised(label.name) or counts[label.name] > 1]
    return people if _is_exchange(people, lines) else []


def _label(number: int, line: str) -> _Label | None:
    if (heading := _HEADING.match(line[:100])) and role_of(heading["name"]):
        return _Label(number, heading["name"], None, len(line))
    if found := _LABEL.match(line):
        when = found["before"] or found["bare"] or found["after"]
        name = found["name"].rstrip("_")
        return _Label(number, name if not role_of(name.removesuffix(" said")) else name.split()[0], when, found.end())
    if (contact := _CONTACT.match(line)) and (name := _DIRECTION_MARKS.sub("", contact["name"]).strip()):
        return _Label(number, name, contact["before"] or contact["bare"], contact.end())
    return None


def _is_time(text: str | None) -> bool:
    """Whether it is meant as one. What is wrong with a date is reported when its message is checked."""
    if text is None:
        return False
    if _HAS_DAY_OR_CLOCK.search(text):
        return True
    try:
        parse_time(text)
    except ValueError:
        return False
    return True


def _are_references(labels: Sequence[_Label]) -> bool:
    """Each name comes once, with a number that is no time."""
    return len({label.name for label in labels}) == len(labels) and not any(_is_time(label.when) for label in labels)


def _is_capitalised(name: str) -> bool:
    words = name.split()
    return not words[0][0].islower() and not words[-1][0].islower()


def _opens(labels: Sequence[_Label], lines: Sequence[str], within: int) -> bool:
    return bool(labels) and sum(bool(line.strip()) for line in lines[: labels[0].line]) <= within


def _is_exchange(labels: Sequence[_Label], lines: Sequence[str]) -> bool:
    """People take turns, whereas each label of a form comes once."""
    if not _opens(labels, lines, _TITLE_LINES):
        return False
    speakers = {label.name for label in labels}
    written = sum(bool(line.strip()) for line in lines[labels[0].line :])
    if len(speakers) == len(labels):
        is_plausible = 1 < len(labels) <= 3 or all(role_of(name) for name in speakers)
        return is_plausible and written == len(labels)
    return written <= len(labels) * (8 if len(speakers) > 1 else 1)
