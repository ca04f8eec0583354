"""What a sentence is about, and whether it says outright that a task is done. In doubt, a task is still open."""

from functools import lru_cache

from memengine.tagging import cues
from memengine.tagging.cues import any_of
from memengine.text.patterns import lazy_regex
from memengine.text.terms import is_exact, stem, terms

Terms = frozenset[str]


_DONE_WORDS = (
    "done finished complete completed fixed resolved solved closed merged shipped landed implemented added wrote "
    "written built made sent ran bought paid handled cancelled canceled"
)
_DONE = any_of(
    *_DONE_WORDS.split(), "took care of|taken care of|in place|now pass(?:es)?", unspaced="完成了|已完成|完了"
)
_DROPPED = any_of(
    r"no longer (?:needs?|needed|necessary|required|appl(?:y|ies)|holds?)|(?:don't|do not|no) need|lifted"
)
_PAST = lazy_regex(r"(?i)\b\p{L}{2,20}ed\b")
_UNFINISHED = any_of(
    r"will|\w+'ll|shall|should|must|needs?|wants?|once|when|after|before|until|be|being|going to|let me|let's|please",
    r"make sure|half|part(?:ly|ially)?|almost|nearly|mostly|started|began|tried|failed|nothing|none|still|yet|except",
    r"^(?:complete|get|to-?do)|left to|remaining|blocked",
    unspaced="未",
)
_PROMISE = any_of(r"will|\w+'ll|once|going to|let me|need to|almost|nearly|not yet")
_CLAUSE = lazy_regex(r"(?i);|,? \b(?:but|though|however)\b|, (?=(?:and )?(?:so|next|now|then|i|we)\b)")


_FRAMING = cues.SMALL_TALK | frozenset(
    terms(
        f"""{_DONE_WORDS} todo to-do need needed next step left remaining remain open task item pending missing yet work
        follow-up remind progress add write build make send run buy pay use go decide decision goal aim objective want
        constraint longer necessary required apply lifted took taken place already today yesterday actually instead"""
    )
)
_NEARLY_ALL = 0.8


@lru_cache(maxsize=4096)
def topic(text: str) -> Terms:
    """What `text` is about, without the words that only say in which state that is."""
    return frozenset(terms(text)) - _FRAMING


def names(text: str, task: str, *, wholly: bool) -> bool:
    """Whether `text` refers to a task. With `wholly`, naming the most of it is not enough."""
    wanted, named = topic(task), topic(text)
    return bool(wanted) and (wanted <= named or (not wholly and _is_short_for(named, wanted)))


def finishes(report: str, task: str, *, wholly: bool) -> bool | None:
    """Whether it says that a task is done or called off. None if no clause names the task, and none rules that out."""
    if naming := [clause for clause in _CLAUSE.split(report) if names(clause, task, wholly=wholly)]:
        return any(_says_done(clause, task) for clause in naming)
    return False if _PROMISE.search(report) else None


def _says_done(report: str, task: str) -> bool:
    if _DROPPED.search(report):
        return True
    if cues.NEGATION.search(report) or _UNFINISHED.search(report):
        return False
    own_verbs = topic(task) - {stem(word.lower()) for word in _PAST.findall(task)}
    return bool(_DONE.search(report)) or any(stem(word.lower()) in own_verbs for word in _PAST.findall(report))


def _is_short_for(named: Terms, wanted: Terms) -> bool:
    """Leaving words of a task out is a way to refer to it. Putting others in their place names another task."""
    shared = named & wanted
    if len(shared) < 2 or any(map(is_exact, wanted - named)):
        return False
    return len(shared) > (_NEARLY_ALL if named - wanted else 0.5) * len(wanted)
