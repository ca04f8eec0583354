"""What a person or an assistant said, as sentences that stand alone, each with the kind that the tagger gives it."""

from collections.abc import Iterator
from typing import NamedTuple, cast, get_args

import regex

from memengine.model import recalled
from memengine.model.message import DOCUMENT, Message
from memengine.model.results import Kind
from memengine.tagging import cues, labels, progress
from memengine.tagging.labels import Odds
from memengine.text.patterns import lazy_regex
from memengine.text.sentences import sentences
from memengine.text.terms import terms
from memengine.text.tokens import clip

NOT_KEPT = ("none", "request", "question", "history", "overview")

_LABELS: dict[str, Kind] = {
    "goal": "goal", "decision": "decision", "constraint": "constraint", "to-do": "open", "todo": "open", "done": "fact",
}  # fmt: skip
_OF_AN_ASSISTANT = ("decision", "rejected", "open", "error", "fix")
_MIN_CHANCE = 0.4  # of a kind
_MIN_ASSISTANT_WORTH = 0.9  # an assistant's "must" and "next" mostly explain

_MAX_QUOTED = 120  # characters
_MAX_VERDICT_LENGTH, _MAX_ANSWER_WORDS, _MAX_HEADING_TERMS = 80, 6, 2

_FILLER = lazy_regex(
    r"(?i)^(?:(?:oh|wow|yeah|yep|yup|well|hey|hi|haha|lol|so|anyway|also|by the way|btw|thanks|honestly|sure|you know)"
    r"(?:,? (?-i:\p{Lu}\p{Ll}+)(?=[,!]))?(?:[,!]| -) )+"
)
_MARKUP = lazy_regex(r"^(?:[-*•>#]+|\d{1,2}[.)])\s+|\*\*|^```\w*$")
_LOG_LINE = lazy_regex(
    r"^\W{0,2}(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d|^.{0,40}\b(?:DEBUG|INFO|TRACE)\b|\bPASSED\b|^\d+(?::|\t|→)"
    r"|^File \".*\", line \d|^at \S+ ?\(.*:\d+|^(?:create|delete) mode \d{6}|^[$❯] "
)
_BULLET = lazy_regex(r"(?:[-*•]|\d{1,2}[.)])\s+(?:\[([ xX])\]\s+)?(.*)")
_HEADING = lazy_regex(r"#+\s+(.{1,60}?):?|\**(.{1,40}?):\**|\*\*([^*]{0,39}[^*.!])\*\*:?")
_LIST_TITLES = [
    (cues.any_of(r"to[- ]?dos?|next steps?|remaining|open (?:work|items|tasks|questions)|what's left"), "To-do"),
    (cues.any_of(r"^(?:key )?decisions$"), "Decision"),
    (cues.any_of(r"^(?:constraints|requirements)$"), "Constraint"),
    (cues.any_of(r"^(?:done|completed|finished)$"), "Done"),
]
_THEN_ASKS = lazy_regex(
    r"(?<=.{25}), (?=(?:(?:so|and|but) )?(?:(?:can|could|would|do) you|how (?:can|do|should)|what|any)\b.*\?$)"
)
_PRONOUN = lazy_regex(r"(?i)^(?:\S+ ){0,3}(?:it|they|them|he|she|that's|this one)\b")
_NARRATION = lazy_regex(r"(?i)^(?:\w+,? )?(?:here(?:['’]s| is| are)|let['’]?s|let me|i['’]ll|i will|i need to)\b|:$")
_CHOICE = lazy_regex(r"(?i:\boption) ([A-H1-9])\b|^(?i:(?:i think|go with|let['’]?s do) )?([A-H1-9])(?=[.,)]|$)")


class Said(NamedTuple):
    text: str
    kind: Kind | None = None
    """Where a label or a verdict gives it, and no tagger is needed."""
    logged: bool = False
    """A line of a log, a listing or code."""
    quotes: bool = False
    """Whether it quotes the message before, without which it would say nothing."""


def said_in(message: Message, previous: Message | None) -> list[Said]:
    found = list(lines_of(recalled.own_words(message.content or "", message.role), message.name == DOCUMENT))
    is_reply = previous and previous.role != "tool" and (previous.role, previous.name) != (message.role, message.name)
    if not (found and previous and is_reply and message.role == "user"):
        return found
    before = recalled.own_words(previous.content or "", previous.role)
    if previous.role == "assistant" and (verdict := _verdict(before, message.content or "")):
        return [verdict]
    return (
        [_choice(before, each) or each for each in found[:2]] + found[2:]
        if len(found) > 1
        else [_alone(before, *found)]
    )


def lines_of(content: str, with_headings: bool = False) -> Iterator[Said]:
    """An entry of a list says what its title or check box said, and `with_headings` a line says its heading."""
    label, heading, is_code = "", "", False
    for line in filter(None, map(str.strip, content.splitlines())):
        is_code ^= line.startswith("```")
        if is_code or _LOG_LINE.search(line):
            yield from (Said(text, logged=True) for text in plain_sentences(line))
        elif bullet := _BULLET.fullmatch(line):
            own = label if bullet[1] is None else "To-do" if bullet[1] == " " else "Done"
            yield from _labelled(own or heading, bullet[2])
        elif title := next(filter(None, ((found := _HEADING.fullmatch(line)) and found.groups()) or ()), ""):
            label = _list_label(title)
            heading = title.strip("*# ") if with_headings and line.startswith("#") else heading
            yield from (Said(text, logged=True) for text in plain_sentences(line) if not (label or with_headings))
        else:
            label = ""
            yield from _labelled(heading, line)


def kind_of(text: str, odds: Odds, role: str, least: float = _MIN_CHANCE) -> Kind:
    if (text.endswith("?") or text[:3].lower() == "if ") and not is_personal(text):  # asked or supposed, not stated
        return "fact"
    name = labels.likeliest(odds, "kind")
    if labels.chance(odds, "kind", name) < least or name not in get_args(Kind):
        return "fact"
    is_sure = role != "assistant" or (name in _OF_AN_ASSISTANT and worth_keeping(odds) >= _MIN_ASSISTANT_WORTH)
    return cast(Kind, name) if is_sure else "fact"


def worth_keeping(odds: Odds) -> Odds:
    return 1 - labels.chance(odds, "kind", *NOT_KEPT)


def is_personal(sentence: str) -> bool:
    return cues.FIRST_PERSON.search(sentence) is not None


def is_narration(sentence: str) -> bool:
    """Of an assistant's: what it is about to do."""
    return _NARRATION.search(sentence) is not None


def leans_on(sentence: str, before: str) -> bool:
    return bool(_PRONOUN.search(sentence) or cues.TAKEN_BACK.search(before))


def plain_sentences(line: str) -> Iterator[str]:
    """Without markup and fillers. A statement that goes on to ask something makes two."""
    for sentence in sentences(line):
        for part in _THEN_ASKS.split(sentence, maxsplit=1) if sentence.endswith("?") else [sentence]:
            if text := _FILLER.sub("", " ".join(_MARKUP.sub("", part).split())):
                yield text


def _labelled(label: str, line: str) -> Iterator[Said]:
    for text in plain_sentences(line):
        whole = f"{label}: {text}" if label else text
        yield Said(whole, _LABELS.get(whole[:12].lower().partition(":")[0]) if ":" in whole else None)


def _list_label(title: str) -> str:
    found = next((label for pattern, label in _LIST_TITLES if pattern.search(title)), "")
    return found if found and len(progress.topic(title)) <= _MAX_HEADING_TERMS else ""


def _verdict(proposal: str, answer: str) -> Said | None:
    """The user's short yes or no, with what it answers."""
    said = " ".join(answer[: 2 * _MAX_VERDICT_LENGTH].split())
    if len(said) > _MAX_VERDICT_LENGTH or not cues.ASSENT.match(said) or _choice(proposal, Said(said)):
        return None
    proposed = next((text for text in sentences(proposal[-600:])[-2:] if cues.PROPOSAL.search(text)), None)
    kind: Kind = "rejected" if cues.REFUSAL.match(said) else "decision"
    return Said(f'{said} (to "{_quoted(proposed)}")', kind, quotes=True) if proposed else None


def _choice(offer: str, said: Said) -> Said | None:
    """One that names an option, with the line that defines it."""
    if said.logged or not (named := _CHOICE.search(said.text)):
        return None
    option = (named[1] or named[2]).upper()
    for start in (rf"(?i:option) {option}(?=\**(?:[.):]| [|–-]))", rf"{option}(?=\**(?:[.):]| \|))"):
        if defined := regex.search(rf"(?m)^[ |*#-]{{0,8}}{start}[ |*.):–-]{{0,8}}(.{{3,}})", offer[-6000:]):
            kind: Kind = "rejected" if cues.NEGATION.search(said.text[: named.end() + 12]) else "decision"
            text = f'{said.text} ({option} = "{_quoted(defined[1].replace(" | ", ": ").strip(" |"))}")'
            return Said(text, None if said.text.endswith("?") else kind, quotes=True)
    return None


def _alone(before: str, said: Said) -> Said:
    """A bare answer, such as "Lisbon", with its question."""
    if choice := _choice(before, said):
        return choice
    words = said.text.split()
    is_bare = len(words) <= _MAX_ANSWER_WORDS and not (cues.FIRST_PERSON.search(said.text) or said.text.endswith("?"))
    if is_bare and not said.kind and before.rstrip().endswith("?") and set(terms(said.text)) - cues.SMALL_TALK:
        return Said(f'{said.text} (to "{_quoted(sentences(before[-300:])[-1])}")', quotes=True)
    return said


def _quoted(text: str) -> str:
    return clip(" ".join(_MARKUP.sub("", text).split()), lambda text: len(text) <= _MAX_QUOTED)
