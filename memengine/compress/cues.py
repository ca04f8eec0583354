"""English wording that tells what kind of state a sentence carries."""

import regex

from memengine.models import Kind
from memengine.text.terms import terms


def _any(*patterns: str) -> regex.Pattern[str]:
    return regex.compile(rf"(?i)\b(?:{'|'.join(patterns)})\b".replace("'", "['’]"))


ERROR = regex.compile(
    r"\b\w+(?:Error|Exception)\b|\b(?:ERROR|FATAL|FAILED|FAIL|CRITICAL)\b"
    r"|(?i:\b(?:error|fatal|panic)(?:\[\w+\]| \w+\d+)?\"?[:=](?! ?(?:null|none|false|0)\b)"
    r"|\b(?:permission denied|not found|no such file|timed out|segmentation fault|connection refused)\b"
    r"|\b[1-9]\d* (?:failed|errors?)\b|\b(?:fails|failed|failing|crashe[sd]) (?:with|on|because)\b)"
)
FIX = _any(
    r"fix(?:ed|es)(?! (?:price|rate|cost|income|term))|(?:the|a|to) fix|root cause|caused by|work-?around",
    r"(?:re)?solved (?:by|it|the)|the (?:cause|problem|bug|issue) (?:is|was)|tests? (?:now )?pass(?:es)?",
)
_REJECTED = _any(
    r"reject(?:ed|ing)?(?= \S)(?<!(?:got|was|were|been|being|feel|felt) reject\w*)|ruled? out|decided (?:against|not)",
    r"(?:won't|will not|don't|do not|not going to|let's not) (?:use|go with|adopt)|not (?:using|going with)",
)
_DECISION = _any(
    r"decided|decision(?: is|:)|chose|(?:let's|we'll|i'll|we will) (?:use|go with|stick with|switch)|going with",
    r"settled on|agreed (?:on|to)|opted (?:for|to)|went with|switch(?:ed|ing) to",
)
_CONSTRAINT = _any(
    r"must(?! (?:have|'ve|be (?:so|really|very|such)|feel))|mustn't|required to|not allowed",
    r"at most|no more than|no later than|deadline|allergic|budget (?:is|of)",
    r"(?:^|please )(?:never|always|do not|don't)(?! (?:worry|forget|hesitate|give up))",
)
_OPEN = _any(
    r"to-?do(?=:)|todo|still (?:needs?|have|has) to|still (?:open|missing|pending|to do)|left to do|not yet",
    r"next steps?",
    r"remaining (?:work|tasks?)|follow[- ]up(?=:)|blocked (?:on|by)|open (?:question|item|task)s?|remind me",
)
_GOAL = _any(r"(?:my|our|the) (?:goal|aim|task|objective) is|goal(?=:)")
REQUEST = _any(
    r"i(?: need|'d like| would like| want|'m looking|'m trying| am trying)|we (?:need|want)|help me|(?:can|could) you",
    r"^(?:please|fix|add|write|build|implement|create|migrate|refactor|make|find)",
)
_KINDS: list[tuple[regex.Pattern[str], Kind]] = [
    (_GOAL, "goal"),
    (_OPEN, "open"),
    (FIX, "fix"),
    (ERROR, "error"),
    (_DECISION, "decision"),
    (_REJECTED, "rejected"),
    (_CONSTRAINT, "constraint"),
]

FIRST_PERSON = _any(r"i|my|we|our|me|im|ive")
SECOND_PERSON = _any(r"you|your|u|ur|yours")
PAST = _any(
    r"\w{3,}ed|went|got|had|was|were|made|took|saw|bought|met|won|ran|found|gave|began|did|came|lost|wrote|read"
)
TIME = _any(
    r"yesterday|today|tonight|tomorrow|ago|recently",
    r"(?:last|next|this) (?:night|week|weekend|month|year|summer|winter|spring|fall)",
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july|august|september|october",
    r"november|december|(?:days|weeks|months|years)",
)
NUMBER = _any(r"\d[\w.:]*|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|twice|hundred|thousand")
WRITES_FILE = regex.compile(r"(?i)write|edit|create|patch|replace|insert|append|delete|remove|move|rename|save")

SMALL_TALK = frozenset(
    terms(
        """
        hi hey hello bye goodbye thanks thank thx ty please welcome sorry ok okay yes yeah yep yup nope sure right
        oh ah wow woah whoa haha hahaha lol lmao omg hmm ugh yay aww congrats congratulations cheers alright
        good great nice cool awesome amazing wonderful fantastic lovely glad happy fine perfect excellent super
        incredible sounds really totally definitely absolutely pretty quite lot lots gonna wanna gotta kinda
        well anyway btw let know hear see talk soon later hope appreciate help assist assistance else anything
        something everything thing things stuff way bit always ever still even going get got like feel free
        keep morning day care worries problem course certainly further
        """
    )
)


def kind_of(sentence: str) -> Kind:
    return next((kind for pattern, kind in _KINDS if pattern.search(sentence)), "fact")
