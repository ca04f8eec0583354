"""Reading a question: its terms, the time that it names, and the kind of answer that it wants."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from memengine.tagging import cues
from memengine.text.dates import Period, named_periods, without_periods, without_relative
from memengine.text.patterns import lazy_regex
from memengine.text.rarity import rarity
from memengine.text.sentences import sentences
from memengine.text.terms import is_exact, is_opaque, is_unspaced, terms, token_terms, tokens

AnswerType = Literal["wording", "open work", "overview", "list", "time", "number", "code", "anything"]

_ANSWER_CUES: dict[AnswerType, str] = {
    "wording": r"verbatim|word[- ]for[- ]word|quote|exact(?:ly)? (?:word|phras|text|message|error|output|command)\w*"
    r"|(?:say|said|write|wrote|typed?) exactly|exactly what|(?:what|how) exactly did"
    r"|(?:original|full|precise) (?:text|wording|message)",
    "open work": r"(?:what|anything)(?:['’]?s| is| else| else is| work is)? (?:still )?"
    r"(?:left|remain\w*|outstanding|pending)(?= to\b| on\b| for\b|\W*$)"
    r"|(?:left|remains?|still(?: needs?| ha(?:ve|s))?) to (?:do|be done|finish)"
    r"|what(?:['’]?s| is) (?:still (?:open|missing|unfinished)|next(?=\W*$))|next steps"
    r"|to-?dos?(?=\W*$| (?:list|items?|for|on|in|are|is|do|did|have)\b)"
    r"|(?:open|remaining|outstanding|pending|unfinished) (?:tasks?|work|items?)",
    "overview": r"(?:a|an|the|me) (?:\w+ ){0,3}(?:summary|overview|recap|timeline)(?: of| on| about|(?=\W*$))"
    r"|summari[sz]e|^recap|^what (?:have|did) we (?:talk(?:ed)? about|discuss(?:ed)?)(?: so far)?(?=\W*$)"
    r"|walk me through|in (?:what|which) order|order in which|catch me up"
    r"|how (?:has|have|did) (?:\S+ ){1,8}(?:progress|evolv|develop)(?:ed|e)?",
    "time": r"^when|what (?:time|day|date|year|month)|which (?:day|date|year|month)|how long",
    "number": r"how (?:many|much|old|often|far|big)|what (?:is|was) the (?:price|cost|number|amount|total)",
    "code": r"(?:key|code|id|identifier|token|hash|serial|version|port|number|password)s?",
    "list": r"list|all (?:the|of|my|our)|both|every|in common|what are|which (?:\w+ )?\w+[^s\W]s"
    r"|what (?!is|was|does|has|\w+ (?:is|was)\b)(?:\w+ ){0,2}\w+[^s\W]s (?:do|does|did|has|have|are|were)"
    r"|^(?:what|where|which|who) (?:\w+ ){0,3}(?:has|have)",
}
_UNSPACED_CUES = {"wording": "|原话|原文|一字不差|そのまま", "time": "|什么时候|几点|いつ", "number": "|多少|いくつ"}
_PATTERNS = {
    kind: lazy_regex(rf"(?i)\b(?:{pattern})\b{_UNSPACED_CUES.get(kind, '')}") for kind, pattern in _ANSWER_CUES.items()
}
_COUNT = cues.any_of(r"how many|total|altogether|in all|so far")
_ORDINARY_NUMBER = lazy_regex(r"(?i)\d{1,2}(?:st|nd|rd|th|am|pm)?|(?:19|20)\d\d(?:-\d\d){0,2}")
_FILE = lazy_regex(r"(?:[\w.-]+/)*[\w-]{2,}(?:\.[\w-]+)*\.[a-z][a-z0-9]{1,4}")
_ASKS_FOR_FIX = lazy_regex(r"(?i)\b(?:how|what)\b.{0,40}\b(?:fix|solve|resolve)")
# Words that frame a question without being its subject.
_FRAME = frozenset(
    terms("kind type sort mention say said tell told remind remember recall please talk discuss happen choose chose")
)
_OVERVIEW_FRAME = _FRAME.union(
    terms(
        """
        summarise summarize summary overview recap timeline walk catch give provide list include order bring brought
        comprehensive complete detailed clear brief thorough key different various aspect item progress evolve develop
        throughout across conversation discussion session chat
        """
    )
)
_WHAT_I_SAID = cues.any_of(r"i (?:\w+ )?(?:brought|mentioned|raised|asked|said|told|wrote|talked|spoke)")
_OF_ME = cues.any_of(r"(?:about|of|on|summari[sz]e) (?:me|myself)|who i am")
_WORK = frozenset(
    terms("left remain outstanding pending open missing unfinished next step todo list item task work need done finish")
)
_TIME_WORDS = frozenset(terms("last past day night week weekend month year morning afternoon evening early late mid"))
# What is left of "What did I get done early last week?" or "Give me a recap of May" names no topic.
_NO_TOPIC = _FRAME.union(
    _TIME_WORDS,
    terms(
        """
        earlier onwards back around far
        anything something everything thing stuff else new news go went get got done work come came occur take took
        place speak spoke spoken chat conversation discussion session message note topic subject cover ask bring brought
        summarise summarize summary recap overview review catch show give list know us let main important interesting
        """
    ),
)
_ASKS_FOR_ONE_THING = cues.any_of(r"where|who|when|why|how (?:many|much)")  # "Where did I work in 2019?" has a topic
_UNITS = r"(?:days|weeks|months|years)"
_RECKONING = lazy_regex(
    rf"(?i)\bhow (?:many {_UNITS}|long|much time) (?:ago|(?:ha(?:s|d|ve) |did )?(?:it been|pass(?:ed)?|elapsed?))\b"
    rf"|\bhow many {_UNITS}(?= (?:before|after|between|since|apart)\b)|\b(?:a couple of|a few) {_UNITS}\b"
    r"|\bin total\b|\b(?:from )?(?:earliest|first|oldest) to (?:latest|last|newest)\b|\b(?:what is|in) the order of\b"
)
_NAME_RARITY = 0.25
_MAX_REQUEST_LENGTH = 10_000  # characters
_OPEN_QUESTION = lazy_regex(r"(?i)\b(?:what|which|when|where|who|why|how|remember|remind)\b")


@dataclass(frozen=True)
class Word:
    text: str
    term: str
    rarity: float
    identifier: bool
    """It cannot be paraphrased: an answer holds it as it stands."""
    narrows: bool = False
    """It tells one thing from another: "bank" in "bank password", or the last thing of a list."""

    @property
    def weight(self) -> float:
        """How much of its question it carries."""
        return 0.2 + self.rarity

    @property
    def code(self) -> bool:
        return self.identifier and is_opaque(self.text) and sum(map(str.isdigit, self.text)) > 2

    @property
    def file(self) -> bool:
        return _FILE.fullmatch(self.text) is not None

    @property
    def name(self) -> bool:
        """Capitalised like a person or a place, and not a month or a weekday."""
        return self.text[0].isupper() and self.rarity > _NAME_RARITY and not cues.TIME.fullmatch(self.text)


@dataclass(frozen=True)
class Question:
    text: str
    words: list[Word]
    """Its content words, each once."""
    terms: list[str]
    """Their terms and those of their parts. Empty if the text has to be looked for as it stands."""
    periods: list[Period]
    answer_type: AnswerType
    now: datetime
    has_topic: bool = True
    """False for "What did we talk about yesterday?"."""
    subject: Word | None = None
    """If it is one part of a question about many things, its thing."""

    @property
    def is_only_a_period(self) -> bool:
        """Whether it asks for whatever was said in a time. For a bare "Give me a recap", that is all time."""
        is_a_recap = self.answer_type == "overview" and not _OF_ME.search(self.text)
        return (bool(self.periods) or is_a_recap) and not self.has_topic and not self.subject

    @property
    def time_words(self) -> list[Word]:
        """Those of its dates, as "June" and "12". None of "yesterday", which is another day in a message."""
        is_relative = without_relative(self.text) != self.text
        return [] if is_relative else [word for word in self.words if word.term not in _NO_TOPIC]

    @cached_property
    def is_about_the_user(self) -> bool:
        """An overview of "my project" takes in what the assistant said of it."""
        if self.answer_type == "overview":
            return _WHAT_I_SAID.search(self.text) is not None
        return bool(cues.FIRST_PERSON.search(self.text) and not cues.ABOUT_ASSISTANT.search(self.text))

    @cached_property
    def wants_many(self) -> bool:
        """Whether its answer is spread over any number of messages, as a list, a count or an overview is."""
        is_spread = self.answer_type in ("list", "overview", "open work") or self.is_only_a_period
        return is_spread or _COUNT.search(self.text) is not None

    @property
    def work_topic(self) -> set[str]:
        """In a question about open work, the terms that say which work."""
        return {word.term for word in self.words} - _WORK - cues.SMALL_TALK

    @cached_property
    def is_about_error(self) -> bool:
        """A pasted error asks for its fix."""
        return bool(cues.ERROR.search(self.text) or _ASKS_FOR_FIX.search(self.text))

    @property
    def lookups(self) -> list[str]:
        """All that the keyword index is asked for."""
        return list(dict.fromkeys([*self.terms, *(word.term for word in self.words)]))

    def is_all_of(self, request: str) -> bool:
        """Whether a request asks this and adds nothing: no statement, and no value as in "How about 10:30?"."""
        if request.strip() == self.text:
            return True
        if len(request) > _MAX_REQUEST_LENGTH or not _OPEN_QUESTION.search(self.text):
            return False
        said = set(terms(request))
        if sum(word.term in said for word in self.words) < 2 / 3 * len(self.words):
            return False
        for sentence in sentences(request):
            new = set(terms(sentence)) - cues.SMALL_TALK - set(self.terms)
            asks = sentence.endswith(("?", "？")) and _OPEN_QUESTION.search(sentence)
            if any(map(is_exact, new)) or (new and not asks):
                return False
        return True


def read_question(text: str, now: datetime | None = None) -> Question:
    now = now or datetime.now(UTC)
    words: dict[str, Word] = {}
    found: list[str] = []
    said = [] if len(text) == 1 and is_unspaced(text) else tokens(text)
    for index, token in enumerate(said):
        own = token_terms(token)
        found += own
        if is_unspaced(token):
            words |= {pair: Word(pair, pair, 0.5, False) for pair in own}
        elif own:
            identifier = is_exact(token) and not _ORDINARY_NUMBER.fullmatch(token)
            before, after = said[index - 1].lower() if index else "", said[index + 1 : index + 2]
            narrows = before == "and" or (before in ("my", "our", "the") and any(map(token_terms, after)))
            words.setdefault(own[0], Word(token, own[0], rarity(token), identifier, narrows))
    answer_type: AnswerType = next((kind for kind, pattern in _PATTERNS.items() if pattern.search(text)), "anything")
    frame = _OVERVIEW_FRAME if answer_type == "overview" else _FRAME
    frame |= {"list"} if text.casefold().startswith("list ") else set()
    framing = {term for term in words if term in frame or cues.GRAMMAR_PAIR.search(term)}
    if words.keys() - framing:
        words = {term: word for term, word in words.items() if term not in framing}
        found = [term for term in found if term not in frame]
    # In a message, "a week ago" is another week than in the question; and nobody said how many days would pass.
    subject = set(terms(_RECKONING.sub(" ", without_relative(text))))
    found = [term for term in found if term in subject] or found
    rest = set(terms(without_periods(text, now)))
    rest -= _FRAME | _TIME_WORDS if _ASKS_FOR_ONE_THING.search(text) else _NO_TOPIC
    has_topic = any(term in rest and not _is_vague(word) for term, word in words.items())
    return Question(
        text=text,
        words=list(words.values()),
        terms=list(dict.fromkeys(found)),
        periods=named_periods(text, now, loose=not has_topic),
        answer_type=answer_type,
        now=now,
        has_topic=has_topic,
    )


def _is_vague(word: Word) -> bool:
    """Whether it tells a time but names no period, like "recently" or "10am"."""
    return bool(cues.TIME.search(word.text) or _ORDINARY_NUMBER.fullmatch(word.text))
