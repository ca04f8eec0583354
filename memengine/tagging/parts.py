"""Questions with many parts: "What are the keys of A, B, C and D?", or several questions in a row."""

from dataclasses import replace
from itertools import groupby, takewhile
from statistics import mode

from memengine.tagging import cues
from memengine.tagging.question import Question, Word, read_question
from memengine.text.patterns import lazy_regex
from memengine.text.terms import terms

_SEPARATOR = lazy_regex(
    r"(?<![ \t]{2})"  # so that a long run of spaces is not scanned from each of them
    r"((?:[ \t]*+(?:[,;\n、，]|:\s|(?<!\S)(?:and|or)\s)\s*+(?:[-*•] |\d{1,3}[.)] )?)++)"
)
_LINK = lazy_regex(r"(?i)[,;、，]|and|or|\n\s*\S")  # a comma, a word, or a line with a bullet
_ENDS_SENTENCE = lazy_regex(r"[.?!。？]$")
_QUESTION = lazy_regex(r"(?<![^?])[^?]++\?")
_STANDS_ALONE = lazy_regex(r"(?is)\s*(?:and )?(?:wh\w+|how)\b(?!.*\b(?:it|that|they|them|he|she|his|her|you)\b)")
_REFERS_BACK = lazy_regex(r"(?i)\b(?:each|all|they|them|their|these|those|one|its)\b")
_CODE = lazy_regex(r"(?=.*[\d_])\p{L}[\w-]+")
_MAX_NAME_LENGTH, _FRAMING = 4, 30  # words
_PLAIN_LIST = 4  # fewer ordinary words than this are one question: "friends, family and mentors"
_AROUND_A_NAME = "\"'`“”‘’()[].?!。？"

Words = list[str]


def split(question: Question) -> list[Question]:
    """One question for each thing that is asked about; the question itself if that is one thing."""
    before, listed, after = _longest_list(question.text)
    # A pasted error is one thing, however many commas it has.
    if listed and (cues.ERROR.search(question.text.rpartition(listed[-1][0])[0]) or _is_aside(listed, after)):
        listed = []
    names = list(dict.fromkeys(" ".join(words).strip(_AROUND_A_NAME) for words in listed))
    if len(names) >= (2 if all(map(_CODE.fullmatch, names)) else _PLAIN_LIST):
        before, after = _ends(before), _ends(after)
        return [_about(name, read_question(" ".join([*before, name, *after]), question.now)) for name in names]
    several = _QUESTION.findall(question.text)
    if len(several) > 1 and all(map(_STANDS_ALONE.match, several)):
        return [read_question(text.strip(), question.now) for text in several]
    return [question]


def _ends(words: Words) -> Words:
    """They are read again for each name. What asks stands beside the list, or at the far end of what was pasted."""
    return words if len(words) <= 2 * _FRAMING else words[:_FRAMING] + words[-_FRAMING:]


def _is_aside(listed: list[Words], after: Words) -> bool:
    """Whether the list ends a statement, and the question that follows does not refer to it."""
    rest = " ".join(after)
    return listed[-1][-1].endswith(".") and "?" in rest and not _REFERS_BACK.search(rest)


def _about(name: str, part: Question) -> Question:
    own = [word.term for word in read_question(name, part.now).words]
    subject = Word(name, own[0] if len(own) == 1 else " ".join(terms(name)), rarity=1, identifier=True)
    return replace(part, words=[subject, *(word for word in part.words if word.term not in own)], subject=subject)


def _longest_list(text: str) -> tuple[Words, list[Words], Words]:
    """The words before a list of names, the names, and the words after it."""
    cut = _SEPARATOR.split(text)
    pieces, separators = [piece.split() for piece in cut[::2]], cut[1::2]
    runs = [list(run) for named, run in groupby(range(len(pieces)), lambda n: n > 0 and _is_name(pieces[n])) if named]
    run = max(runs, key=len, default=[])
    if not run:
        return [], [], []
    names = [pieces[n] for n in run]
    width = mode(map(len, names))
    before = [word for piece in pieces[: run[0]] for word in piece]
    after = [word for piece in pieces[run[-1] + 1 :] for word in piece]
    # The first name may end the words before the list, and the last may begin the words after it.
    opening = separators[run[0] - 1]
    first = list(takewhile(terms, reversed(before[-width:])))[::-1]
    if first and _LINK.search(opening) and ":" not in opening and not _ENDS_SENTENCE.search(first[-1]):
        before, names = before[: -len(first)], [first, *names]
    last = list(takewhile(terms, after[:width]))
    if last and _LINK.search(separators[run[-1]]) and not _ENDS_SENTENCE.search(names[-1][-1]):
        after, names = after[len(last) :], [*names, last]
    return before, names, after


def _is_name(words: Words) -> bool:
    return (
        0 < len(words) <= _MAX_NAME_LENGTH
        and all(map(terms, words))
        and not any(map(_ENDS_SENTENCE.search, words[:-1]))
    )
