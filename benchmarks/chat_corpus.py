"""Any number of chat turns with LoCoMo's words, lengths and speakers, none of which repeats another."""

import gzip
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

SESSION_TURNS = 25

Turn = dict[str, str]


def as_text(turn: Turn) -> str:
    return f"{turn['name']}: {turn['content']}"


class ChatCorpus:
    """Each word is drawn from those that follow the one before it. Repeats would flatter an engine that skips them."""

    def __init__(self, locomo: Path) -> None:
        data = locomo.read_bytes()  # not by `common`, which needs more than a GPU box may have
        samples = json.loads(gzip.decompress(data) if locomo.suffix == ".gz" else data)
        sessions = [turns for each in samples for turns in each["conversation"].values() if isinstance(turns, list)]
        self._speakers = [[each["conversation"][key] for key in ("speaker_a", "speaker_b")] for each in samples]
        self._said = [turn["text"].split() for turns in sessions for turn in turns]
        self._following = defaultdict(list)
        for words in self._said:
            for word, after in pairwise([*words, words[0]]):
                self._following[word].append(after)
        self.words = Counter(word for words in self._said for word in words)
        self.words.update(f"{name}:" for names in self._speakers for name in names)
        self.questions = [asked["question"] for each in samples for asked in each["qa"]]
        random.Random(0).shuffle(self.questions)

    def sessions(self, turns: int) -> Iterator[list[Turn]]:
        dice, seen = random.Random(0), set[int]()
        for number in range(turns // SESSION_TURNS):
            names, start = dice.choice(self._speakers), datetime(2022, 1, 1, tzinfo=UTC) + timedelta(hours=5 * number)
            yield [
                {"role": "user", "name": names[n % 2], "content": self._text(dice, seen), "timestamp": str(start)}
                for n in range(SESSION_TURNS)
            ]

    def _text(self, dice: random.Random, seen: set[int]) -> str:
        while True:
            model = dice.choice(self._said)
            words = model[:1]
            while len(words) < len(model):
                words.append(dice.choice(self._following[words[-1]]))
            if hash(text := " ".join(words)) not in seen:
                seen.add(hash(text))
                return text
