"""Text or Markdown in which each turn begins with its speaker: `Ana: text`, `[time] Ana: text` or `## User`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from memengine.ingest import limits
from memengine.ingest.conversation import Conversation, Found, role_of, speaker
from memengine.ingest.formats import chat_log, local_times
from memengine.ingest.formats.document import SUFFIXES, outside_code
from memengine.ingest.formats.labels import ZOOM, Label, Layout, is_dated, is_time, label_of, visible
from memengine.ingest.records import Record
from memengine.ingest.text_file import TextFile
from memengine.model.fields import Fields, filled
from memengine.model.message import DOCUMENT
from memengine.text.rarity import is_common_noun

NAME = "dialogue"

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)")
_OPENING_FENCE = re.compile(r"\s*```(?:te?xt|md|markdown|log)? *\n")
_NOT_PEOPLE = frozenset(
    "action agenda answer attendees author category cause cc context date deadline decision description due error "
    "example examples fix from goal important input link location name next note notes output owner participants "
    "problem ps reason result solution source status step subject summary tags time tip title tldr to todo topic "
    "type update url usage version warning".split()
)
_TITLE_LINES = 6
_TITLE_CHARACTERS = 300

_KEYS = frozenset(
    "action address age agenda amount answer api assignee attendees author birthday branch brand budget category "
    "cause city code color colour command company context cost count country created currency database date "
    "deadline decision department description due duration email error event example file format gender goal id "
    "ingredients input item key kind label language level license limit link location method mobile mode model "
    "name notes number order os output owner password path phone platform port priority problem product project "
    "quantity question rating reason region result role room server size solution source state status step "
    "subject summary tags task time timeout title topic total type updated url username value venue version "
    "website weight year".split()
)
_DATA = re.compile(
    r"""(?ix)
    [-+$€£#v]?\d[\d.,:/ -]*+(?:[a-z%°]{1,3})?\Z  # a number, a date or an amount
    | (?:true|false|null|none|n/a)\Z
    | \S*?\w[_/\\.@]\w\S*(?<![.!?])\Z  # a path, an address or an identifier
    | [\[{].*[\]}]\Z | [|>]-?\n
    """
)
_NESTED = re.compile(r"[ \t]*\n[ ]+(?:[\w-]+:|- )")
_SPEECH = re.compile(
    r"(?i)[?!？！]|[.…。]\Z|\b(?:i|you|we|me|my|your|hi|hello|hey|bye|thanks|ok|okay|sure|please|sorry)\b|(?:\S+\s+){5}\S"
)
_SAMPLE = 200  # characters of a value


def recognises(file: TextFile) -> bool:
    return file.suffix in (*SUFFIXES, ".log") and bool(_turns(local_times.respelled(_lines(file))))


def read(file: TextFile) -> Iterator[Found]:
    lines = local_times.respelled(_lines(file))
    yield _conversation(lines, _turns(lines))


def as_written(file: TextFile) -> Conversation | None:
    """How it reads with no knowledge of other locales' times, as in earlier releases."""
    lines = _lines(file)
    return _conversation(lines, labels) if (labels := _turns(lines)) else None


def _conversation(lines: Sequence[str], labels: Sequence[Label]) -> Conversation:
    limits.check_messages(len(labels), "it")
    conversation = Conversation(None)
    above = "\n".join(lines[: labels[0].line]).strip()
    if len(above) > _TITLE_CHARACTERS:
        conversation.prompt = Record("line 1", {"role": "user", "name": DOCUMENT, "content": above})
    title = above.lstrip("# ") if conversation.prompt is None else None
    for label, text in zip(labels, _texts(labels, lines), strict=True):
        conversation.records.append(Record(f"line {label.line + 1}", _message(label, text, title)))
    return conversation


def _lines(file: TextFile) -> list[str]:
    """A fence around a whole dialogue, as copying from a chat leaves it, holds no code. `host: a` in one is code."""
    text = _TERMINAL_CODE.sub("", file.whole)
    if text.count("```") == 2 and _OPENING_FENCE.match(text) and text.rstrip().endswith("\n```"):
        bare = ["" if "```" in line else line for line in text.split("\n")]
        if _are_surely_turns(_turns(bare)):
            return bare
    return text.split("\n")


def _texts(labels: Sequence[Label], lines: Sequence[str]) -> Iterator[str]:
    for label, end in zip(labels, [label.line for label in labels[1:]] + [len(lines)], strict=True):
        yield "\n".join([lines[label.line][label.end :], *lines[label.line + 1 : end]])


def _are_surely_turns(labels: Sequence[Label]) -> bool:
    names = [label.name for label in labels]
    come_again = len(set(names)) < len(names) and not all(map(str.islower, names))
    return come_again or _has_both_roles(labels) or any(is_time(label.when) for label in labels)


def _has_both_roles(labels: Sequence[Label]) -> bool:
    return {"user", "assistant"} <= {role_of(label.name) for label in labels}


def _message(label: Label, text: str, title: str | None) -> Fields:
    """A time of day with no date cannot place a message, and is kept as metadata. A notice is a program's output."""
    if label.layout and label.layout.mark == ZOOM:
        text = text.replace("\n\t", "\n")
    has_date = is_dated(label.when)
    return (speaker(label.name) if label.name else {"role": "tool"}) | {
        "content": text.strip().removesuffix("\n---").strip() if label.name else visible(text),
        "timestamp": label.when if has_date else None,
        "metadata": filled(title=title, time=None if has_date else label.when, to=label.to, notice=not label.name),
    }


def _turns(lines: Sequence[str]) -> list[Label]:
    """The labels that begin a turn; none if this is not a dialogue. Many other lines have a word and a colon."""
    found = _all_labels(lines)
    labels = [label for label in found if label.name]
    roles = [label for label in labels if role_of(label.name)]
    has_roles = _has_both_roles(roles) and _opens(roles, lines, 5 * _TITLE_LINES) and not _are_settings(labels, lines)
    if has_roles and not labels[0].when and labels[0] == roles[0]:
        return roles  # any other lines with a time are a log that someone pasted
    if layout := chat_log.layout_of([label for label in found if label.when or _may_be_person(label)]):
        return _log_turns(found, lines, layout)
    timed = [label for label in labels if label.when]
    is_timed = len(timed) >= max(2, len(labels) / 2)
    if has_roles:
        return [label for label in labels if role_of(label.name) or (is_timed and label.when)]
    if is_timed and not _are_references(timed):
        with_times = [label for label in timed if is_time(label.when)]
        return with_times if len(with_times) > len(timed) / 2 else timed
    people = list(filter(_may_be_person, labels))
    if any(not label.name[0].islower() for label in people):
        counts = Counter(label.name for label in people)
        people = [label for label in people if _is_capitalised(label.name) or counts[label.name] > 1]
    if not _is_exchange(people, lines):
        return []
    is_one_sided = all(role_of(label.name) for label in people) and not _has_both_roles(people)
    return people if is_one_sided or not _is_form(people, lines) else []


def _all_labels(lines: Sequence[str]) -> list[Label]:
    """Those outside code. But in a chat, a fence that one message leaves open would hide the next messages."""
    labels = _labels(outside_code(lines))
    first = next((label for label in labels if label.name and (label.layout or role_of(label.name))), None)
    if first is None or first.layout is None or not any("```" in line for line in lines):
        return labels
    every, outside = _labels(enumerate(lines)), {label.line for label in labels}
    hidden = chat_log.speakers([label for label in every if label.line not in outside], first.layout)
    return every if first.layout.is_export or hidden & chat_log.speakers(labels, first.layout) else labels


def _labels(lines: Iterable[tuple[int, str]]) -> list[Label]:
    return [label for number, line in lines if line and (label := label_of(number, line))]


def _log_turns(labels: Sequence[Label], lines: Sequence[str], layout: Layout) -> list[Label]:
    turns = chat_log.turns(labels, lines, layout)
    is_timetable = not layout.is_dated and layout.mark in " -" and len({turn.name for turn in turns}) == len(turns)
    return [] if is_timetable and not _has_both_roles(turns) and _is_form(turns, lines) else turns


def _may_be_person(label: Label) -> bool:
    return label.name.lower().split()[0] not in _NOT_PEOPLE


def _is_form(labels: Sequence[Label], lines: Sequence[str]) -> bool:
    return is_form([(label.name, text) for label, text in zip(labels, _texts(labels, lines), strict=True)])


def _are_settings(labels: Sequence[Label], lines: Sequence[str]) -> bool:
    """`user: root` and `model: large` have the names of roles."""
    assistants = {label.name.lower() for label in labels if role_of(label.name) == "assistant"}
    names = [label.name for label in labels]
    return assistants <= {"model", "agent"} and len(set(names)) == len(names) and _is_form(labels, lines)


def _are_references(labels: Sequence[Label]) -> bool:
    """Each name comes once, with a number that is no time."""
    return len({label.name for label in labels}) == len(labels) and not any(is_time(label.when) for label in labels)


def _is_capitalised(name: str) -> bool:
    words = name.partition(" (")[0].split()
    return not words[0][0].islower() and not words[-1][0].islower()


def _opens(labels: Sequence[Label], lines: Sequence[str], within: int) -> bool:
    return bool(labels) and sum(bool(line.strip()) for line in lines[: labels[0].line]) <= within


def _is_exchange(labels: Sequence[Label], lines: Sequence[str]) -> bool:
    """People take turns, whereas each label of a form comes once."""
    if not _opens(labels, lines, _TITLE_LINES):
        return False
    speakers = {label.name for label in labels}
    written = sum(bool(line.strip()) for line in lines[labels[0].line :])
    if len(speakers) == len(labels):
        is_plausible = 1 < len(labels) <= 3 or all(role_of(name) for name in speakers)
        return is_plausible and written == len(labels)
    return written <= len(labels) * (8 if len(speakers) > 1 else 1)


def is_form(entries: Sequence[tuple[str, str]]) -> bool:
    """`entries` has each label with the text that follows it."""
    keys = [key for key, _ in entries]
    fields = speech = 0
    for key, text in entries:
        value = text[:_SAMPLE].strip()
        if _is_key(key) or _DATA.match(value) or _NESTED.match(text):
            fields += 1
        elif _SPEECH.search(value):
            speech += 1
    if fields > speech and fields >= len(entries) / 3:
        return True
    if speech or not (len(set(keys)) == len(keys) or _are_records(entries)):
        return False
    return bool(fields) or 2 * sum(map(is_common_noun, set(keys))) > len(set(keys))


def _is_key(label: str) -> bool:
    return re.split(r"[\s_-]", label.partition(" (")[0].lower())[-1] in _KEYS


def _are_records(entries: Sequence[tuple[str, str]]) -> bool:
    """The same keys come again and again in one order: three or more, or two with a blank line after the pair."""
    keys = [key for key, _ in entries]
    width = len(set(keys))
    are_apart = width == 2 and not entries[0][1].endswith("\n") and entries[1][1].endswith("\n")
    return (width > 2 or are_apart) and keys == keys[:width] * (len(keys) // width)
