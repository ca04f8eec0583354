"""The statements of a message, each with its kind: sentences, records, diffs and tool calls."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from memengine.model import recalled, rendering
from memengine.model.fields import fields_of
from memengine.model.message import Message, ToolCall
from memengine.model.results import Kind
from memengine.tagging import cues, labels, progress, speech, wording
from memengine.tagging.speech import Said
from memengine.text.patterns import lazy_regex
from memengine.text.rarity import rarity
from memengine.text.sentences import sentences
from memengine.text.terms import is_exact, tokens
from memengine.text.tokens import clip

MAX_VALUE_LENGTH = 80
_FIELDS_TOGETHER = 120  # characters

_PATH_FIELD = lazy_regex(r"(?i)path|file")
_WRITES_FILE = lazy_regex(r"(?i)write|edit|create|patch|replace|insert|append|delete|remove|move|rename|save")
_EDITS = lazy_regex(r"(?i)edit|patch|insert|replace")
_ACTS = lazy_regex(r"(?i)(?:^|_)(?:update|book|cancel|send|create|delete|set|add|pay|transfer|submit|deploy)")
_PATH = lazy_regex(r"(?:[\w.-]*/)+[\w-]+\.\w+")
_PATCHED_PATH = lazy_regex(r"\*\*\* (?:Add|Update|Delete) File: ([^\s\\\"]+)")
_NUMBERED_LINE = lazy_regex(r"\d++(?::\D|\t|→)")
_REFUSED = lazy_regex(r"(?i)\W{0,3}(?:error\b|tool_use_error|the user (?:doesn't want|rejected|declined|denied))")
_WEIGHED = {
    "none": ("kind", "none"),
    "profile": ("kind", "profile"),
    "fact": ("kind", "fact"),
    "event": ("kind", "event", "done"),
    "preference": ("kind", "preference"),
    "request": ("kind", "request", "goal"),
    "other": ("about", "other"),
    "world": ("about", "world"),
    "change": ("change", "change", "end"),
    "no_attribute": ("attribute", "other"),
}
# A kind takes tokens and earns a place, so it is given only when sure. Friends' talk is seldom a goal or an order.
_MIN_CHANCE_AT_WORK, _MIN_CHANCE_IN_CHAT, _MAX_DOUBT = 0.5, 0.85, 0.15
_REACTION = lazy_regex(
    r"(?<=.{25})(?: ?[-–—] |; |,? and |, )"
    r"((?:it|that|which|they)(?:['’]s|['’]re| is| was| were| has| really| made)\b.*)"
)
_SENTENCE = lazy_regex(r"\p{Lu}[\p{Ll}'’]*(?:,? [\w'’.:-]+){3,}[.!?]")
_PLAIN = 0.65  # the most rarity
_MIN_SHARED_TERMS = 2
_FEW = 3  # a phrase may come this often in a block without being routine


def records(data: object) -> Iterator[str]:
    """JSON as lines of `key=value`. An object that takes several lines begins each with its first field."""
    waiting = [("", data)]
    while waiting:
        name, value = waiting.pop()
        pairs = list(value.items()) if isinstance(value, dict) else [(name, each) for each in _as_list(value)]
        line = subject = ""
        for key, inner in pairs:
            if isinstance(inner, str | bool) and (shown := short(str(inner))):
                field = f"{key}={shown}" if key else shown
                if line and len(line) + len(field) > _FIELDS_TOGETHER:
                    yield line
                    line = subject
                line += f", {field}" if line else field
                subject = subject or field[:MAX_VALUE_LENGTH]
            if isinstance(inner, str) and len(inner) > MAX_VALUE_LENGTH:
                yield from sentences(inner)
        if line:
            yield line
        waiting += [pair for pair in reversed(pairs) if isinstance(pair[1], dict | list)]


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def short(value: str) -> str:
    return clip(" ".join(value[: 4 * MAX_VALUE_LENGTH].split()), lambda text: len(text) <= MAX_VALUE_LENGTH)


class Statement(NamedTuple):
    message: Message
    text: str
    kind: Kind = "fact"
    logged: bool = False
    """A line of a log or a listing."""
    acts: bool = False
    """A call that changes something, the head of its result, or a changed line of a diff."""
    answers: Message | None = None
    """The message that it quotes, because a bare yes or no says nothing."""
    replies: bool = False
    """Its message follows another speaker's question."""
    novelty: float = 1
    """Near 0 if its phrasing is routine in the block, whatever numbers and identifiers fill it."""
    chances: Mapping[str, float] = {}
    """For speech, the tagger's chance of some kinds and subjects."""

    @property
    def is_spoken(self) -> bool:
        return self.message.role != "tool" and not self.logged


def statements(messages: Sequence[Message]) -> list[Statement]:
    """In the order in which they were said."""
    found = []
    asker, replier = None, None
    failed = {message.tool_call_id for message in messages if message.role == "tool" and has_failed(message)}
    for previous, message in zip([None, *messages], messages, strict=False):
        who = rendering.speaker(message)
        replier = who if asker not in (None, who) else replier if replier == who else None
        own = list(_of_content(message, previous))
        calls = (call for call in rendering.own_calls(message.tool_calls) if call["id"] not in failed)
        own += (statement for call in calls for statement in _of_call(message, call))
        if previous and message.role == "tool":
            if own and any(_ACTS.search(call["function"]["name"]) for call in previous.tool_calls):
                own[0] = own[0]._replace(acts=True)
            own += _edited_file(previous, message)
        found += [statement._replace(replies=True) for statement in own] if replier == who else own
        asker = who if "?" in (message.content or "")[-120:] else None
    return _with_errors(
        _tagged(_with_novelty(_without_reactions(found)), is_agent_run=any(message.tool_calls for message in messages))
    )


def changed_files(call: ToolCall) -> list[str]:
    """The paths that a call would write to."""
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    fields = fields_of(rendering.parse_json(arguments))
    paths = [value for key, value in fields.items() if _PATH_FIELD.search(key) and isinstance(value, str)]
    writes = _WRITES_FILE.search(f"{name} {str(fields.get('command', ''))[:20]}")
    return list(dict.fromkeys(paths + _PATCHED_PATH.findall(arguments))) if writes else []


def has_failed(result: Message) -> bool:
    """Whether a tool's result says that the call was refused or had no effect."""
    return bool(result.metadata.get("is_error") or _REFUSED.match(result.content or ""))


def _without_reactions(found: list[Statement]) -> list[Statement]:
    """Without endings such as "and it was so inspiring": no rare word, no value, and no word of a change."""
    endings = {
        index: ending
        for index, each in enumerate(found)
        if each.is_spoken and not each.answers and (ending := _REACTION.search(each.text)) and _is_plain(ending[1])
    }
    changes = labels.chance(wording.odds([ending[1] for ending in endings.values()]), "change", "change", "end")
    for (index, ending), change in zip(endings.items(), changes, strict=True):
        if change < _MAX_DOUBT:
            found[index] = found[index]._replace(text=found[index].text[: ending.start()])
    return found


def _is_plain(clause: str) -> bool:
    is_plain = all(rarity(word) < _PLAIN and (word.islower() or word == "I") for word in tokens(clause))
    return is_plain and not any(cue.search(clause) for cue in (cues.NEGATION, cues.TIME, cues.NUMBER))


def _tagged(found: list[Statement], *, is_agent_run: bool) -> list[Statement]:
    """In an agent's run, the user's first request is the goal."""
    is_at_work = any(each.message.role != "user" for each in found)
    spoken = [index for index, each in enumerate(found) if each.is_spoken and not each.acts]
    odds = wording.odds([found[index].text for index in spoken])
    chances = np.stack([labels.chance(odds, *label) for label in _WEIGHED.values()], axis=1).tolist()
    for index, own, weighed in zip(spoken, odds, chances, strict=True):
        role, kind, known = found[index].message.role, found[index].kind, dict(zip(_WEIGHED, weighed, strict=True))
        if is_agent_run and role == "user" and kind == "fact" and known["request"] > 1 / 2:
            kind, is_agent_run = "goal", False
        if kind == "fact" and known["none"] < _MAX_DOUBT:
            kind = speech.kind_of(
                found[index].text, own, role, _MIN_CHANCE_AT_WORK if is_at_work else _MIN_CHANCE_IN_CHAT
            )
        found[index] = found[index]._replace(kind=kind, chances=known)
    return found


def _with_errors(found: list[Statement]) -> list[Statement]:
    """The first fix after an error names that error, unless it does so already."""
    error = None
    for index, each in enumerate(found):
        if each.kind == "error" and not each.answers:
            error = each
        elif each.kind == "fix" and error and error.message is not each.message and not each.answers:
            if len(progress.topic(error.text) & progress.topic(each.text)) < _MIN_SHARED_TERMS:
                found[index] = each._replace(text=f'{each.text} (for "{short(error.text)}")', answers=error.message)
            error = None
    return found


def _of_content(message: Message, previous: Message | None) -> Iterator[Statement]:
    content = recalled.own_words(message.content or "", message.role)
    if (data := rendering.parse_json(content)) is not None:
        for text in records(data):
            yield Statement(message, text, "error" if cues.ERROR.search(text) else "fact")
    elif content.startswith("@@ ") or "\n@@ " in content:
        for line in content.splitlines():
            yield from _of_diff(message, line) if line[:1] in "+- @" else _of_output(message, speech.lines_of(line))
    elif message.role == "tool":
        yield from _of_output(message, speech.lines_of(content))
    else:
        for said in speech.said_in(message, previous):
            if said.logged:
                yield from _of_output(message, [said])
            else:
                yield Statement(message, said.text, said.kind or "fact", answers=previous if said.quotes else None)


def _of_output(message: Message, lines: Iterable[Said]) -> Iterator[Statement]:
    for said in lines:
        failed = cues.ERROR.search(said.text) is not None and not _NUMBERED_LINE.match(said.text)
        is_prose = said.logged and message.role != "tool" and _SENTENCE.fullmatch(said.text)  # a fence may be unpaired
        yield Statement(message, said.text, "error" if failed else "fact", said.logged and not (failed or is_prose))


def _of_call(message: Message, call: ToolCall) -> Iterator[Statement]:
    """Only a call that changes something. What a look-up or a command found is in its result."""
    name, arguments = call["function"]["name"], recalled.own_words(call["function"]["arguments"], message.role)
    if paths := changed_files(call):
        yield Statement(message, f"changed {' '.join(map(short, paths))}", "file", acts=True)
    elif _ACTS.search(name):
        data = rendering.parse_json(arguments)
        for index, text in enumerate(records(data) if data is not None else [short(arguments)]):
            yield Statement(message, f"{name}({text})", acts=index == 0)


def _edited_file(asked: Message, answer: Message) -> Iterator[Statement]:
    """An editor that works on its open file names it only in the result."""
    for call in asked.tool_calls[:1]:
        said = (answer.content or "")[:500]
        unnamed = _EDITS.search(call["function"]["name"]) and not changed_files(call) and not has_failed(answer)
        if unnamed and not cues.ERROR.search(said) and (path := _PATH.search(said)):
            yield Statement(answer, f"changed {path[0]}", "file")


def _with_novelty(found: list[Statement]) -> list[Statement]:
    shapes = [["#" if is_exact(token) else token.lower() for token in tokens(each.text)] for each in found]
    phrases = [set(pairwise(["", *shape, ""])) for shape in shapes]
    uses = Counter(phrase for own in phrases for phrase in own)
    # The commoner half of its phrases decides, so that new fillings do not make an old template new.
    routine = [sorted(uses[phrase] for phrase in own)[len(own) // 2] for own in phrases]
    return [
        each._replace(novelty=_FEW / count) if count > _FEW else each
        for each, count in zip(found, routine, strict=True)
    ]


def _of_diff(message: Message, line: str) -> Iterator[Statement]:
    if line.startswith("+++ "):
        yield Statement(message, f"changed {short(line[4:])}", "file")
    elif line.startswith(("+", "-")) and not line.startswith("--- ") and line[1:].strip():
        yield Statement(message, short(line), acts=True)
