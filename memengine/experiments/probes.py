"""Fill-in probes, for a history that comes with no questions.

A probe quotes its sentence, so it is easier to search for than a question is. What it shows is whether a rare word
outlasts compression.
"""

import random
import re
from collections import Counter
from collections.abc import Sequence

from memengine import transcript
from memengine.experiments.measures import Question, folded, stems
from memengine.message import Message
from memengine.text.rarity import rarity
from memengine.text.sentences import sentences

KIND = "fill-in probe"

_BLANK = "___"
_WORD = re.compile(r"(?<![\w'’./-])\w{3,}(?![\w'’/-]|\.\w)")  # not a piece of a path or of a longer word
_LEAST_CONTEXT = 4  # terms that are left to find the sentence by
_LEAST_RARITY = 0.4


def make_probes(messages: Sequence[Message], count: int, seed: int) -> list[Question]:
    """At most one a message. Its answer is in no other, so it cannot be recalled by chance."""
    texts = [transcript.body(message) for message in messages]
    uses = Counter(term for each, text in zip(messages, texts, strict=True) for term in stems(f"{each.name} {text}"))
    dice, probes = random.Random(seed), dict[int, Question]()
    spoken = [place for place, message in enumerate(messages) if message.role in ("user", "assistant")]
    for place in dice.sample(spoken, len(spoken)):
        if len(probes) == count:
            break
        if gaps := [gap for sentence in sentences(texts[place]) for gap in _gaps(folded(sentence), uses)]:
            sentence, word = dice.choice(gaps)
            evidence, depth = {messages[place].id: sentence}, place / len(messages)
            probes[place] = Question(_blanked(sentence, word), word, evidence=evidence, kind=KIND, depth=depth)
    return [probes[place] for place in sorted(probes)]


def _gaps(sentence: str, uses: Counter[str]) -> list[tuple[str, str]]:
    if len(stems(sentence)) <= _LEAST_CONTEXT:
        return []
    rare = (word for word in _WORD.findall(sentence) if rarity(word) >= _LEAST_RARITY)
    unique = (word for word in rare if [uses[term] for term in stems(word)] == [1])
    return [(sentence, word) for word in unique if not stems(word) & stems(_blanked(sentence, word))]


def _blanked(sentence: str, word: str) -> str:
    return re.sub(rf"\b{re.escape(word)}\b", _BLANK, sentence)
