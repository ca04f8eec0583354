"""Wording that tells what a sentence does: mostly English, with the plainest Chinese and Japanese."""

import regex

from memengine.text.patterns import lazy_regex
from memengine.text.terms import terms


def any_of(*phrases: str, unspaced: str = "") -> regex.Pattern[str]:
    words = "|".join(phrases).replace("'", "['’]?")
    return lazy_regex(rf"(?i)\b(?:{words})\b" + (f"|{unspaced}" if unspaced else ""))


ERROR = lazy_regex(
    r"E(?<=\b\w{2,61})(?:rror|xception)\b|\b(?:ERROR|FATAL|FAILED|FAIL|CRITICAL)\b|报错|エラー"
    r"|(?i:\b(?:error|fatal|panic)(?:\[\w+\]| \w+\d)?\"?[:=](?! ?(?:null|none|false|0)\b)"
    r"|\b(?:permission denied|not found|no such file|timed out|segmentation fault|connection refused)\b"
    r"|\b[1-9]\d{0,6} (?:failed|errors?)\b|\b(?:fails|failed|failing|crashe[sd]) (?:with|on|because)\b)"
)
FIX = any_of(
    r"fix(?:ed|es)(?! (?:price|rate|cost|income|term))|(?:the|a|^to) fix|root cause|caused by",
    r"work-?around",
    r"(?:re)?solved (?:by|it|the)|the (?:cause|problem|bug|issue) (?:is|was)|tests? (?:now )?pass(?:es)?",
    unspaced="修复了|解决了|修正しました",
)
REJECTED = any_of(
    r"(?<!(?:got|was|were|been|being|feel|felt) )rejected|reject|ruled? out|decided (?:against|not)",
    r"(?:won't|will not|don't|do not|not going to|let's not) (?:use|go with|adopt)|not (?:using|going with)",
    unspaced="不采用|否决|却下",
)
DECISION = any_of(
    r"decided|decision(?: is|(?=:))|chose|(?:let's|we'll|i'll|we will) (?:use|go with|stick with|switch)",
    r"going with|^go with|settled on|agreed (?:on|to)|opted (?:for|to)|went with|switch(?:ed|ing) to",
    unspaced="决定|決定|決めまし|決めた",
)
ASSENT = any_of(
    r"^\W{0,3}(?:yes|yep|no|nope|ok|okay|agreed|approved|sounds good|go ahead|do (?:it|that)|let's|use|option \w+)"
)
TAKEN_BACK = any_of(r"scratch that|on second thoughts?|changed my mind")
MAKE_IT = any_of(r"^(?:\w+,? ){0,2}(?:make (?:it|that)|i meant|correction)")
REFUSAL = any_of(r"^\W{0,3}(?:no|nope)")
PROPOSAL = any_of(
    r"(?:shall|should|can) (?:i|we)|i (?:propose|suggest|recommend)|how about|we could|want me to|like me to"
)
NEGATION = any_of(
    r"not|no|never|cannot|(?:do|does|did|is|was|are|wo|ca|has|have|should)n't", unspaced="不|没|ない|ません"
)
CORRECTION = any_of(
    r"^\W{0,3}(?:actually|wait|oops|sorry(?=,)|no(?=,)|update(?=:))",
    r"^\W{0,3}(?:no|nope|(?:it|that)(?:'s| is| will be))(?=.{0,24}\d)|^\d+(?=[\d:.,]*\W*(?:then|instead|now)?\W*$)",
    r"correction|scratch that|i meant|make (?:it|that)(?= \d)|make that|my mistake|never ?mind",
    r"on second thoughts?|chang(?:e of plans?|ed my mind)|no longer|is now|from now on",
    r"(?:moved?s?|changed?s?|switch(?:ed)?|pushed|rescheduled) (?:it |that |back )?to",
    unspaced="改为|改到|改成|変更",
)

FIRST_PERSON = any_of(r"i|my|we|our|me|im|ive", unspaced="我|私|僕")
PERSONAL = any_of(r"i|my|me|im|ive", unspaced="私|僕")
SECOND_PERSON = any_of(r"you|your|u|ur|yours")
ABOUT_ASSISTANT = any_of(r"(?<!(?:can|could|would|will|do) )you|your|our (?:\w+ )?(?:chat|conversation|discussion)")
PAST = any_of(r"\w{3,20}ed|went|got|had|was|were|made|took|saw|bought|met|won|ran|found|gave|began|came|lost|wrote")
TIME = any_of(
    r"yesterday|today|tonight|tomorrow|ago|recently|(?:mon|tues|wednes|thurs|fri|satur|sun)days?",
    r"(?:last|next|this) (?:night|week|weekend|month|year|summer|winter|spring|autumn|fall)",
    r"january|february|march|april|(?<=(?:in|of|\d) )may|june|july|august|september|october|november|december",
    r"hours|days|weeks|months|years|\d\d?(?::\d\d| ?[ap]m)|(?:19|20)\d\d",
    unspaced=r"[昨今明][天日年]|[上下本][周月]|\d[年月日点時]",
)
NUMBER = any_of(r"\d\w*|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|twice|hundred|thousand")

GRAMMAR_PAIR = lazy_regex(r"\p{Hiragana}|[的了是我你他她吗呢吧啊很也都就什么]")
SMALL_TALK = frozenset(
    terms(
        """
        hi hey hello bye goodbye thanks thank thx ty please welcome sorry ok okay yes yeah yep yup nope sure right
        oh ah wow woah whoa haha hahaha lol lmao omg hmm ugh yay aww congrats congratulations cheers alright
        good great nice cool awesome amazing wonderful fantastic lovely glad happy fine perfect excellent super
        incredible sounds really totally definitely absolutely pretty quite lot lots gonna wanna gotta kinda
        well anyway btw let know hear see talk soon later hope appreciate help assist assistance else anything
        something everything thing things stuff way bit always ever still even going get got like feel free
        keep morning day care worries problem course certainly further understood noted
        你好 您好 谢谢 好的 哈哈 再见 不客气 没问题 太好了 สวัสดี ขอบคุณ ครับ ค่ะ
        """
    )
)
